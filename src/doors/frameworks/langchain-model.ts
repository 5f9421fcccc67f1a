// LangChain has no common way to read a chat model's name or to cap its output for one call.

type Members = Record<string, unknown>;

/** The classes whose cap is a plain field, so that a shallow copy with another value works as the original does. */
const COPYABLE = ["openai", "azure_openai", "anthropic"];

export interface ChatModel {
  name: string | undefined;
  /** Its own cap. */
  maxOutputTokens: number | undefined;
  /** The model with this cap, or as it is if it cannot be given one. */
  capped(maxTokens: number | undefined): object;
}

const copyWith = (original: unknown, changes: Members): Members =>
  Object.assign(Object.create(Object.getPrototypeOf(original)), original, changes);

const ask = (owner: Members, method: string): unknown =>
  typeof owner[method] === "function" ? owner[method]() : undefined;

export async function chatModelOf(given: object): Promise<ChatModel> {
  // A model that was named as text is built on first use.
  const model = ((await ask(given as Members, "_getModelInstance")) ?? given) as Members;
  const inner = (model.bound ?? model) as Members;
  const name = [inner.model, inner.modelName].find((value) => typeof value === "string" && value !== "");
  const own = [inner.maxTokens, inner.maxOutputTokens, inner.numPredict].find(
    (value) => typeof value === "number" && value > 0,
  );
  return {
    name: name as string | undefined,
    maxOutputTokens: own as number | undefined,
    capped(maxTokens) {
      if (maxTokens === own || !COPYABLE.includes(String(ask(model, "_llmType")))) return given;
      // ChatOpenAI hands its calls to two inner models, and rebuilds itself from `fields` when tools are bound.
      const parts = ["completions", "responses", "fields"].filter((part) => model[part]);
      const capped = parts.map((part) => [part, copyWith(model[part], { maxTokens, maxCompletionTokens: undefined })]);
      return copyWith(model, { maxTokens, ...Object.fromEntries(capped) });
    },
  };
}
