// did:key for Ed25519: the multicodec prefix ed 01 and the key, in base58btc.
const BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
const PREFIX = 0xed01n;

export function didOf(key: Uint8Array): string {
  let digits = "";
  let value = key.reduce((sum, byte) => sum * 256n + BigInt(byte), PREFIX);
  for (; value > 0n; value /= 58n) digits = BASE58[Number(value % 58n)] + digits;
  return `did:key:z${digits}`;
}

/** The key that the part after `did:key:` spells. */
export function readMultikey(text: unknown): Uint8Array | undefined {
  if (typeof text !== "string" || !/^z[1-9A-HJ-NP-Za-km-z]{47}$/.test(text)) return undefined;
  const value = [...text.slice(1)].reduce((sum, digit) => sum * 58n + BigInt(BASE58.indexOf(digit)), 0n);
  if (value >> 256n !== PREFIX) return undefined;
  return Uint8Array.from({ length: 32 }, (_, index) => Number((value >> BigInt(248 - 8 * index)) & 255n));
}
