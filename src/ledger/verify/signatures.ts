// Checking Ed25519 signatures. Libraries differ at the edges, so the edges are settled here, before any is asked.
import { RemitError } from "../../formats/errors.ts";
import { utf8 } from "../bytes.ts";
import type { Signed } from "../signed.ts";

export interface Check extends Signed {
  key: Uint8Array;
}

/** Says of each check whether the cofactorless equation of RFC 8032, section 5.1.7, holds. */
export type Engine = (checks: Check[]) => Promise<boolean[]>;

const littleEndian = (value: bigint) =>
  Uint8Array.from({ length: 32 }, (_, at) => Number((value >> BigInt(8 * at)) & 255n));

const P = 2n ** 255n - 19n;
const FIELD_ORDER = littleEndian(P);
const GROUP_ORDER = littleEndian(2n ** 252n + 27742317777372353535851937790883648493n);
const ORDER_8_Y = 0x05fc536d880238b13933c6d305acdfd5f098eff289f4c345b027b2c28f95e826n;
/** The y coordinates of the eight points of small order. */
const SMALL_ORDER = [0n, 1n, P - 1n, ORDER_8_Y, P - ORDER_8_Y].map(littleEndian);

/** Compares the 32 bytes at `offset` with a number. `topMask` drops the sign bit of a point. */
function compare(bytes: Uint8Array, offset: number, topMask: number, other: Uint8Array): number {
  for (let at = 31; at >= 0; at--) {
    const difference = ((bytes[offset + at] as number) & (at === 31 ? topMask : 255)) - (other[at] as number);
    if (difference !== 0) return difference;
  }
  return 0;
}

const isSoundPoint = (bytes: Uint8Array) =>
  compare(bytes, 0, 127, FIELD_ORDER) < 0 && SMALL_ORDER.every((y) => compare(bytes, 0, 127, y) !== 0);

/** libsodium's rules, which are the strictest: canonical encodings, and no point of small order. */
const isWellFormed = ({ key, signature }: Check) =>
  signature.length === 64 &&
  isSoundPoint(key) &&
  isSoundPoint(signature) &&
  compare(signature, 32, 255, GROUP_ORDER) < 0;

export async function checkSignatures(engine: Engine, checks: Check[]): Promise<boolean[]> {
  const fit = checks.map(isWellFormed);
  const answers = await engine(checks.filter((_, index) => fit[index]));
  let next = 0;
  return fit.map((isFit) => isFit && answers[next++] === true);
}

const imported = new WeakMap<Uint8Array, ReturnType<typeof importKey>>();
const own = (bytes: Uint8Array) => bytes as Uint8Array<ArrayBuffer>;

async function importKey(key: Uint8Array) {
  try {
    return await crypto.subtle.importKey("raw", own(key), "Ed25519", false, ["verify"]);
  } catch (cause) {
    const hint = "use a current browser, on an https page or on localhost";
    throw new RemitError("UNAVAILABLE", "Ed25519 signatures cannot be checked here", { hint, cause });
  }
}

export const webCrypto: Engine = (checks) =>
  Promise.all(
    checks.map(async ({ key, signature, signed }) => {
      const handle = imported.get(key) ?? importKey(key);
      imported.set(key, handle);
      return crypto.subtle.verify("Ed25519", await handle, own(signature), own(utf8(signed)));
    }),
  );
