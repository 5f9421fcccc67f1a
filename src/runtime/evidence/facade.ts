// Evidence in the library. Every hook process loads this file, so the workings load with the first call.
import type { VerifyPathOptions } from "../../ledger/node/verify-path.ts";
import type { TreeHead } from "../../ledger/tree-head.ts";
import type { Verification } from "../../ledger/verify/verify.ts";
import type { Core } from "../core.ts";
import type { Certified, PublicKeys, RevokeOptions, RootOption, RotateOptions } from "./keys.ts";

export type { VerifyPathOptions } from "../../ledger/node/verify-path.ts";
export type { TreeHead } from "../../ledger/tree-head.ts";
export type { Verification } from "../../ledger/verify/verify.ts";
export type { Erased } from "./erase.ts";
export type { Exported, ExportOptions } from "./export.ts";
export type { KeyInfo, PublicKeys } from "./keys.ts";
export type { Replay, ReplayedCall, ReplayOptions } from "./replay.ts";

/** Verifies an export's folder or a file of receipts, on every core. It needs no store. */
export async function verifyPath(path: string, options: VerifyPathOptions): Promise<Verification> {
  return (await import("../../ledger/node/verify-path.ts")).verifyPath(path, options);
}

/** The log over all receipts. */
export class Log {
  readonly #core: Core;

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  /** Signs the head of the log as it stands. Keep its `text` where whoever runs the store cannot change it. */
  async treeHead(): Promise<TreeHead> {
    return (await import("./tree-heads.ts")).signTreeHead(this.#core);
  }

  /** Appends the tree head to a file, or POSTs it to a URL. */
  async publish(to: string): Promise<TreeHead> {
    return (await import("./publish.ts")).publishTreeHead(this.#core, to);
  }

  /** The C2SP proof that a receipt is in the log. */
  async proof(jti: string): Promise<string> {
    return (await import("./tree-heads.ts")).inclusionProof(this.#core, jti);
  }

  /** The C2SP proof that the log extends the tree heads in this text. Throws `CONFLICT` if it does not. */
  async check(treeHeads: string): Promise<string> {
    return (await import("./tree-heads.ts")).consistencyProof(this.#core, treeHeads);
  }
}

/** The keys that sign. */
export class Keys {
  readonly #core: Core;

  /** @internal */
  constructor(core: Core) {
    this.#core = core;
  }

  async export(): Promise<PublicKeys> {
    return (await import("./keys.ts")).publicKeys(this.#core);
  }

  /** Has a new key, certified by the root, sign from now on in every process that uses this home. */
  async rotate(options?: RotateOptions): Promise<{ kid: string; succeeds: string }> {
    return (await import("./keys.ts")).rotateKey(this.#core, options);
  }

  /** Writes a key for another node to the file `out`, with its certificate. */
  async certify(out: string, options: RootOption & { name?: string } = {}): Promise<Certified> {
    return (await import("./keys.ts")).certifyKey(this.#core, out, options);
  }

  async revoke(kid: string, options?: RevokeOptions): Promise<{ revokedFrom: number }> {
    return (await import("./keys.ts")).revokeKey(this.#core, kid, options);
  }
}
