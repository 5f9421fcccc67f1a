// What holds between receipts: each follows the one before it in its chain, none comes twice, and links lead somewhere.
import { plural } from "../../formats/text.ts";
import { digestOf } from "../bytes.ts";
import { GENESIS_HASH } from "../chain.ts";
import { type Problem, Refuted } from "./problem.ts";
import { problemOf, type Receipt, readReceipts } from "./receipts.ts";
import { Seen } from "./seen.ts";
import type { Trust } from "./trust.ts";

export const refOf = ({ claims }: Receipt, name: `remit_${string}`): string | undefined => {
  const value = claims.protocol_refs?.[name];
  return typeof value === "string" ? value : undefined;
};

/** A revoked key still counts for what the log shows it to have signed before. */
export function checkNotRevoked(receipt: Receipt, position: number | undefined): void {
  const { kid, revokedFrom } = receipt.signer;
  if (revokedFrom === undefined || (position !== undefined && position < revokedFrom)) return;
  const hint = position === undefined ? "only an export can show that it was signed before the revocation" : undefined;
  throw new Refuted(problemOf(receipt, "KEY_REVOKED", `is signed by the revoked key ${kid}`, hint));
}

export class Chains {
  readonly signers = new Set<string>();
  last: Receipt | undefined;
  readonly #heads = new Map<string, string>();
  readonly #jtis = new Seen();
  /** The first receipt that names each `upstream_proof`, as the problem that it has until that is found. */
  readonly #links = new Map<string, Problem>();
  readonly #mayBeginEarlier: boolean;

  /** In a period, a chain may have begun before the first receipt. */
  constructor(mayBeginEarlier = false) {
    this.#mayBeginEarlier = mayBeginEarlier;
  }

  get count(): number {
    return this.#heads.size;
  }

  #linkProblem(receipt: Receipt, head: string | undefined): Problem | undefined {
    const previous = receipt.claims.chain.prev_hash.toLowerCase();
    if (previous === (head ?? GENESIS_HASH) || (head === undefined && this.#mayBeginEarlier)) return undefined;
    if (head === undefined) {
      const what = "is not the first of its chain: the receipts before it are missing";
      return problemOf(receipt, "CHAIN_GENESIS_PREV_HASH_INVALID", what);
    }
    const isOtherRun = this.last && refOf(this.last, "remit_run") !== refOf(receipt, "remit_run");
    const hint = isOtherRun ? "it is of another run; to verify the export of a period, name its folder" : undefined;
    const what = "does not follow the one before it in its chain: a receipt was removed, added or moved";
    return problemOf(receipt, "CHAIN_LINK_MISMATCH", what, hint);
  }

  add(receipt: Receipt, chain = ""): void {
    const { jti, chain: hashes, protocol_refs } = receipt.claims;
    const broken = this.#linkProblem(receipt, this.#heads.get(chain));
    const repeated =
      !this.#jtis.add(jti) && problemOf(receipt, "REPEATED_JTI", "has the jti of an earlier one: a replay");
    if (broken || repeated) throw new Refuted(...[broken, repeated].filter((problem) => !!problem));
    this.#heads.set(chain, hashes.entry_hash.toLowerCase());
    this.signers.add(receipt.signer.kid);
    this.last = receipt;
    const link = protocol_refs?.upstream_proof?.toLowerCase();
    if (link === undefined || this.#links.has(link)) return;
    const what = "names an upstream_proof that is none of the upstream receipts";
    this.#links.set(link, problemOf(receipt, "UPSTREAM_NOT_FOUND", what, "give every upstream, each with --upstream"));
  }

  /**
   * Looks for the receipts that links name: among these themselves, then among the upstream's, where each must verify
   * under the auditor's own keys. With an upstream given, a link that leads nowhere is a problem. Returns what to say.
   */
  async followLinks(
    own: AsyncIterable<string[]>,
    upstreams: AsyncIterable<string[]>[],
    trust: Trust,
  ): Promise<string[]> {
    const links = this.#links;
    const total = links.size;
    if (total === 0) return [];
    for (const source of [own, ...upstreams]) {
      for await (const tokens of source) {
        for (const token of tokens) {
          const hash = digestOf(token);
          const link = links.get(hash);
          if (link && source !== own) await checkUpstream(token, link, trust);
          links.delete(hash);
        }
        if (links.size === 0) return [`Followed ${plural(total, "upstream link")}.`];
      }
    }
    if (upstreams.length > 0) throw new Refuted(links.values().next().value as Problem);
    return [`${plural(links.size, "upstream link")} not followed, as the upstream receipts were not given.`];
  }
}

async function checkUpstream(token: string, link: Problem, trust: Trust): Promise<void> {
  try {
    await readReceipts([[token]], trust, (receipt) => checkNotRevoked(receipt, undefined));
  } catch (error) {
    const [problem] = error instanceof Refuted ? error.problems : [];
    if (!problem) throw error;
    const message = problem.message.replace("receipt 1", `the upstream of receipt ${link.receipt}`);
    throw new Refuted({ ...problem, message, receipt: link.receipt, jti: link.jti });
  }
}
