import { createPublicKey, hash, type KeyObject, sign } from "node:crypto";
import { createRequire } from "node:module";
import { canonicalJson } from "../formats/json.ts";

interface Sodium {
  crypto_sign_detached(signature: Uint8Array, message: Uint8Array, secretKey: Uint8Array): void;
}

/** libsodium signs twice as fast as OpenSSL but is slow to load, so a process that signs a few times never loads it. */
const SIGNATURES_BEFORE_SODIUM = 50;

/** An Ed25519 private key at work. */
export class Signer {
  /** The RFC 7638 thumbprint of the public key. */
  readonly kid: string;
  readonly publicKey: KeyObject;
  readonly #privateKey: KeyObject;
  readonly #jwtHeader: string;
  #signatures = 0;
  #fast: ((message: Uint8Array) => Buffer) | undefined;

  constructor(privateKey: KeyObject) {
    this.#privateKey = privateKey;
    this.publicKey = createPublicKey(privateKey);
    const { crv, kty, x } = this.publicKey.export({ format: "jwk" });
    this.kid = hash("sha256", canonicalJson({ crv, kty, x }), "base64url");
    this.#jwtHeader = Buffer.from(JSON.stringify({ alg: "EdDSA", typ: "JWT", kid: this.kid })).toString("base64url");
  }

  sign(message: Uint8Array): Buffer {
    if (++this.#signatures === SIGNATURES_BEFORE_SODIUM) this.#fast = sodiumSigner(this.#privateKey);
    return this.#fast ? this.#fast(message) : sign(null, message, this.#privateKey);
  }

  /** A compact JWT of `payload`, which is JSON text. */
  jwt(payload: string): string {
    const signed = `${this.#jwtHeader}.${Buffer.from(payload).toString("base64url")}`;
    return `${signed}.${this.sign(Buffer.from(signed, "latin1")).toString("base64url")}`;
  }
}

/** Ed25519 is deterministic, so both libraries give the same bytes. Undefined where libsodium has no build. */
function sodiumSigner(privateKey: KeyObject): ((message: Uint8Array) => Buffer) | undefined {
  let sodium: Sodium;
  try {
    sodium = createRequire(import.meta.url)("sodium-native");
  } catch {
    return undefined;
  }
  const { d = "", x = "" } = privateKey.export({ format: "jwk" });
  const secretKey = Buffer.alloc(64);
  secretKey.write(d, 0, "base64url");
  secretKey.write(x, 32, "base64url");
  return (message) => {
    const signature = Buffer.allocUnsafe(64);
    sodium.crypto_sign_detached(signature, message, secretKey);
    return signature;
  };
}
