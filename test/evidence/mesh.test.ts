import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { verifyPath } from "remit-runtime";
import { verifyReceipt, verifyReceipts } from "remit-runtime/verify";
import { claimsOf, makeSite } from "../support/site.ts";
import { chainOf, claimsAfter, issuer, sha256 } from "./issuer.ts";
import { problemCodes } from "./support.ts";

const a = issuer("platform:a");
const b = issuer("platform:b");
const both = { keys: [a.jwk, b.jwk] };
const check = (receipts, keys = both, more = {}) => verifyReceipts(receipts.join("\n"), { keys, ...more });
const first = ({ problems: [problem] }) => [problem?.code, problem?.receipt];

test("a chain of several issuers verifies only when each issuer's key is given", async () => {
  const chain = chainOf([a, a, b, a]);
  const verified = await check(chain);
  assert.deepEqual([verified.ok, verified.receipts, verified.complete], [true, 4, false]);
  assert.match(verified.summary.join(" "), /Completeness unchecked/);
  assert.equal((await check(chain, [a.pem, b.pem])).ok, true);
  assert.deepEqual(first(await check(chain, a.pem)), ["INVALID_SIGNATURE", 3]);
  assert.deepEqual(first(await check(chain, { keys: [a.jwk] })), ["INVALID_SIGNATURE", 3]);
});

test("a key is found by kid, else by iss, and one issuer cannot sign under another's name", async () => {
  const claims = claimsAfter();
  const unnamed = { kid: undefined };
  assert.equal((await check([b.jwt({ ...claims, iss: "platform:b", aud: "x", exp: 1 }, unnamed)])).ok, true);
  assert.equal((await check([b.jwt(claims, unnamed)])).ok, true);
  assert.deepEqual(first(await check([b.jwt({ ...claims, iss: "platform:a" }, unnamed)])), ["INVALID_SIGNATURE", 1]);
  assert.deepEqual(first(await check([b.jwt(claims, { kid: "platform:a" })])), ["INVALID_SIGNATURE", 1]);
});

test("each fault has the reference's code", async () => {
  const start = claimsAfter();
  const next = claimsAfter(start);
  const faults = [
    ["INVALID_SIGNATURE", "not a token"],
    ["INVALID_SIGNATURE", a.jwt(next, { alg: "none" })],
    ["INVALID_SIGNATURE", a.jwt(next, { crit: ["b64"] })],
    ["INVALID_SIGNATURE", issuer("platform:c").jwt(next, { jwk: a.jwk })],
    ["MISSING_JTI", a.jwt({ ...next, jti: undefined })],
    ["INVALID_SCHEMA", a.jwt({ ...next, extra: 1 })],
    ["INVALID_SCHEMA", a.jwt(claimsAfter(start, { result: { decision: "maybe", reason_codes: [] } }))],
    ["CHAIN_ENTRY_HASH_MISMATCH", a.jwt({ ...next, action: "other" })],
    ["CHAIN_LINK_MISMATCH", a.jwt(claimsAfter(next))],
    ["REPEATED_JTI", b.jwt(claimsAfter(start, { jti: start.jti }))],
  ];
  for (const [code, token] of faults) assert.deepEqual(first(await check([a.jwt(start), token])), [code, 2]);
  assert.deepEqual(first(await check([a.jwt(next)])), ["CHAIN_GENESIS_PREV_HASH_INVALID", 1]);
  assert.deepEqual(problemCodes(await check([a.jwt(start), a.jwt(start)])), ["CHAIN_LINK_MISMATCH", "REPEATED_JTI"]);
  assert.deepEqual(problemCodes(await check([])), ["RECEIPTS_MISSING"]);
});

test("one receipt is held against its input and output", async () => {
  const token = a.jwt(claimsAfter(claimsAfter()));
  const given = { keys: a.pem, input: { order: 1 }, output: "paid" };
  assert.equal((await verifyReceipt(token, given)).claims.action, "checkout.purchase");
  assert.deepEqual(problemCodes(await verifyReceipt(token, { ...given, input: { order: 2 } })), [
    "INPUT_HASH_MISMATCH",
  ]);
  assert.deepEqual(problemCodes(await verifyReceipt(token, { ...given, output: null })), ["OUTPUT_HASH_MISMATCH"]);
});

test("an upstream_proof is followed when the upstream is given, and trust does not pass along it", async () => {
  const upstream = chainOf([a, a, a]);
  const chain = [b.jwt({ ...claimsAfter(), protocol_refs: { upstream_proof: sha256(upstream[1]) } })];
  assert.match((await check(chain)).summary.at(-1), /1 upstream link not followed/);
  assert.match((await check(chain, both, { upstream: [upstream.join("\n")] })).summary.at(-1), /Followed 1/);
  assert.deepEqual(first(await check(chain, both, { upstream: [upstream[0]] })), ["UPSTREAM_NOT_FOUND", 1]);
  const untrusted = await check(chain, { keys: [b.jwk] }, { upstream: [upstream.join("\n")] });
  assert.match(untrusted.problems[0].message, /^the upstream of receipt 1 is not signed/);
});

test("a key that cannot be used is an error, not an answer", async () => {
  for (const keys of ["", "{", "hello", { keys: [{ kty: "RSA" }] }, []]) {
    await assert.rejects(check(chainOf([a]), keys), { code: "INVALID_INPUT" });
  }
});

test("threads and WebCrypto accept exactly the same signatures", async (t) => {
  const site = await makeSite(t);
  const chain = chainOf(Array(1400).fill(a));
  const next = claimsAfter(claimsOf(chain.at(-1)));
  const [head, body, signature] = a.jwt(next).split(".");
  const bytes = Buffer.from(signature, "base64url");
  const number = (little) => BigInt(`0x${Buffer.from(little).reverse().toString("hex")}`);
  const little = (value) => Buffer.from(value.toString(16).padStart(64, "0"), "hex").reverse();
  const order = 2n ** 252n + 27742317777372353535851937790883648493n;
  const signedAs = (r, s, signed = `${head}.${body}`) => `${signed}.${Buffer.concat([r, s]).toString("base64url")}`;

  // OpenSSL accepts both of these, and libsodium neither: any text under the neutral key, and a neutral R.
  const neutral = little(1n);
  const base = Buffer.from(`58${"66".repeat(31)}`, "hex");
  const weak = (kid, key) => ({ kty: "OKP", crv: "Ed25519", kid, x: key.toString("base64url") });
  const under = (kid) => a.jwt(next, { kid }).split(".", 2).join(".");
  const challenge = number(createHash("sha512").update(neutral).update(base).update(under("base")).digest()) % order;
  const keys = { keys: [a.jwk, weak("neutral", neutral), weak("base", base)] };
  const lastCharacter = String.fromCharCode(signature.charCodeAt(85) + 1);
  const cases = [
    [true, signedAs(bytes.subarray(0, 32), bytes.subarray(32))],
    [false, signedAs(bytes.subarray(0, 32), little(number(bytes.subarray(32)) + order))],
    [false, signedAs(bytes.subarray(0, 32), little(number(bytes.subarray(32)) ^ 1n))],
    [false, signedAs(base, little(1n), under("neutral"))],
    [false, signedAs(neutral, little(challenge), under("base"))],
    [false, `${head}.${body}.${signature.slice(0, -1)}${lastCharacter}`],
    [false, `${head}.${body}.`],
  ];
  for (const [index, [ok, token]] of cases.entries()) {
    const path = site.write("chain.jwt", [...chain, token].join("\n"));
    assert.ok(site.read(path).length > 1024 * 1024, "the file is large enough for threads");
    const threaded = await verifyPath(path, { keys });
    assert.deepEqual([threaded.ok, threaded.receipts], [ok, ok ? 1401 : 1400], `case ${index}`);
    assert.equal((await verifyReceipt(token, { keys })).ok, ok, `case ${index}`);
  }
  const repeated = a.jwt(claimsAfter(claimsOf(chain.at(-1)), { jti: claimsOf(chain[3]).jti }));
  assert.deepEqual(first(await verifyPath(site.write("chain.jwt", [...chain, repeated].join("\n")), { keys })), [
    "REPEATED_JTI",
    1401,
  ]);
});
