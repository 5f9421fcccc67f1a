// What a root key says about other keys. Only a root does: a certified key cannot certify another.
import { jwkOf, keyOfJwk, type PublicKey } from "./public-key.ts";
import { type Jwt, readJwt, type Signs, signJwt } from "./signed.ts";

const TYPE = "remit-key+jwt";
const FORMAT = 1;

export interface Statement {
  key: PublicKey;
  issuedAt: string;
  /** A certificate may name the node that holds the key, and the key that it succeeds. */
  name?: string | undefined;
  succeeds?: string | undefined;
  /**
   * Makes it a revocation: the key counts only for receipts before this position of the log. It is not a time, because
   * whoever holds a key can write any time into a receipt.
   */
  revokedFrom?: number | undefined;
}

export function signStatement(root: Signs, rootKey: PublicKey, { key, ...rest }: Statement): string {
  return signJwt(root, { typ: TYPE }, { format: FORMAT, root: jwkOf(rootKey), key: jwkOf(key), ...rest });
}

/** A statement, and the root that it claims to be from. Its signature is not checked. */
export function readStatement(token: string): (Statement & { root: PublicKey; jwt: Jwt }) | undefined {
  const jwt = readJwt(token);
  if (jwt?.header.typ !== TYPE || jwt.header.alg !== "EdDSA" || jwt.payload.format !== FORMAT) return undefined;
  const key = keyOfJwk(jwt.payload.key);
  const root = keyOfJwk(jwt.payload.root);
  const { issuedAt, name, succeeds, revokedFrom } = jwt.payload as unknown as Statement;
  return key && root && { key, root, issuedAt, name, succeeds, revokedFrom, jwt };
}
