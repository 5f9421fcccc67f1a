import { hash, randomFillSync } from "node:crypto";

export function sha256Hex(data: string | Uint8Array): string {
  return hash("sha256", data, "hex");
}

const pool = Buffer.allocUnsafeSlow(4096);
let used = pool.length;

/** Random bytes as hex. They are drawn in bulk, because each draw from the system costs more than a signature's hash. */
export function randomHex(bytes: number): string {
  if (used + bytes > pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  used += bytes;
  return pool.toString("hex", used - bytes, used);
}
