// Signature checks as one block of bytes, which moves to a thread without being copied.
import type { Check } from "../verify/signatures.ts";

/** Each check is its key, its signature, the length of its text, and its text. */
const HEAD_BYTES = 32 + 64 + 4;

export function pack(checks: Check[]): ArrayBuffer {
  const length = checks.reduce((sum, { signed }) => sum + HEAD_BYTES + Buffer.byteLength(signed), 0);
  const block = Buffer.allocUnsafeSlow(length);
  let at = 0;
  for (const { key, signature, signed } of checks) {
    block.set(key, at);
    block.set(signature, at + 32);
    const written = block.write(signed, at + HEAD_BYTES);
    block.writeUInt32LE(written, at + 96);
    at += HEAD_BYTES + written;
  }
  return block.buffer as ArrayBuffer;
}

export function checkPacked(
  packed: ArrayBuffer,
  verify: (signature: Buffer, text: Buffer, key: Buffer) => boolean,
): boolean[] {
  const block = Buffer.from(packed);
  const answers: boolean[] = [];
  for (let at = 0; at < block.length; ) {
    const end = at + HEAD_BYTES + block.readUInt32LE(at + 96);
    answers.push(
      verify(block.subarray(at + 32, at + 96), block.subarray(at + HEAD_BYTES, end), block.subarray(at, at + 32)),
    );
    at = end;
  }
  return answers;
}
