// What a model's tokens cost: the config's prices, else the table that @pydantic/genai-prices keeps.
import { globMatches } from "../../config/glob.ts";
import type { Policy } from "../../config/policy.ts";
import { Recent } from "../recent.ts";

export interface ModelName {
  /** As the provider names it, such as `claude-sonnet-4-5`. */
  model?: string | undefined;
  /** Such as `anthropic` or `openai`. */
  provider?: string | undefined;
}

export interface Tokens {
  /** All of the input, its cached parts included. */
  inputTokens: number;
  /** All of the output, reasoning included. */
  outputTokens: number;
  cacheReadTokens?: number | undefined;
  cacheWriteTokens?: number | undefined;
}

/** Gives US dollars. */
export type Price = (tokens: Tokens) => number;

export const fullName = ({ model = "", provider }: ModelName): string => (provider ? `${provider}:${model}` : model);

function configured(policy: Policy, name: ModelName): Price | undefined {
  const [fitting] = Object.entries(policy.document.prices ?? {})
    .filter(([pattern]) => globMatches(pattern, fullName(name)) || globMatches(pattern, name.model ?? ""))
    .sort(([a], [b]) => Number(a.includes("*")) - Number(b.includes("*")) || b.length - a.length);
  if (!fitting) return undefined;
  const { input, output, cacheRead = input, cacheWrite = input } = fitting[1];
  return ({ inputTokens, outputTokens, cacheReadTokens: read = 0, cacheWriteTokens: written = 0 }) =>
    ((inputTokens - read - written) * input + read * cacheRead + written * cacheWrite + outputTokens * output) / 1e6;
}

async function listed({ model, provider }: ModelName, nowMs: number): Promise<Price | undefined> {
  if (!model) return undefined;
  const { calcPrice } = await import("@pydantic/genai-prices");
  const timestamp = new Date(nowMs);
  // A proxy or a framework may name its provider freely, so the model's own name is tried as well.
  const found =
    (provider ? calcPrice({}, model, { providerId: provider, timestamp }) : null) ??
    calcPrice({}, model, { timestamp });
  if (!found || Object.keys(found.model_price).length === 0) return undefined;
  const options = { provider: { ...found.provider, models: [found.model] }, timestamp };
  return ({ inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }) => {
    const usage = {
      input_tokens: inputTokens,
      output_tokens: outputTokens,
      cache_read_tokens: cacheReadTokens,
      cache_write_tokens: cacheWriteTokens,
    };
    return (calcPrice(usage, model, options) ?? found).total_price;
  };
}

/** A look-up tries every pattern of the table. Some prices depend on the time of day, so each is kept for a minute. */
const lookUps = new Recent<Promise<Price | undefined>>(200);

function listedNow(name: ModelName, nowMs: number): Promise<Price | undefined> {
  const key = `${Math.floor(nowMs / 60_000)} ${fullName(name)}`;
  return lookUps.get(key) ?? lookUps.set(key, listed(name, nowMs));
}

/** The highest price that any of the policies gives, so that a changed config cannot make a run's calls cheaper. */
export async function priceOf(policies: readonly Policy[], name: ModelName, nowMs: number): Promise<Price | undefined> {
  const own = policies.map((policy) => configured(policy, name));
  const prices = [...own, own.includes(undefined) ? await listedNow(name, nowMs) : undefined].filter(
    (price) => !!price,
  );
  return prices.length === 0 ? undefined : (tokens) => Math.max(...prices.map((price) => price(tokens)));
}
