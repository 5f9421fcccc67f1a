import { createPrivateKey, generateKeyPairSync } from "node:crypto";
import {
  closeSync,
  existsSync,
  fsyncSync,
  linkSync,
  mkdirSync,
  openSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { codeOf, messageOf, RemitError } from "../formats/errors.ts";
import { randomHex } from "../ledger/hash.ts";
import { Signer } from "../ledger/signer.ts";
import type { Store } from "../store/store.ts";

/** The key appears whole or not at all, and of processes that start together the first one wins. */
function createKey(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const draft = `${path}.${randomHex(6)}`;
  const pem = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  try {
    writeFileSync(draft, pem, { mode: 0o600, flush: true });
    linkSync(draft, path);
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  if (process.platform === "win32") return;
  const folder = openSync(dirname(path), "r");
  fsyncSync(folder);
  closeSync(folder);
}

/** The key that this process signs with: `REMIT_SIGNING_KEY` (a PEM, or a path to one), else the root key in its home. */
export async function loadSigner(home: string, store: Store): Promise<Signer> {
  const given = process.env.REMIT_SIGNING_KEY;
  if (!given && store.kind === "postgres") {
    throw new RemitError("KEY_UNAVAILABLE", "a node on PostgreSQL needs a signing key", {
      hint: "set REMIT_SIGNING_KEY",
    });
  }
  const path = given || join(home, "keys", "root.pem");
  try {
    if (!given && !existsSync(path)) createKey(path);
    return new Signer(createPrivateKey(given?.includes("-----BEGIN") ? given : readFileSync(path)));
  } catch (error) {
    throw new RemitError("KEY_UNAVAILABLE", `the signing key cannot be used: ${messageOf(error)}`);
  }
}
