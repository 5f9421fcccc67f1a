// The OpenAI Agents SDK's `tool()` catches what a tool throws and returns its error function's answer as a result,
// though the tool may have had its effect. The one public sign of that is the error that it sets on the current span.
import { getCurrentSpan, getCurrentTrace, NoopSpan, NoopTrace, type Span, withTraceContext } from "@openai/agents";

const CAUGHT = "Error running tool";
const DEFAULT_ANSWER = "An error occurred while running the tool. Please try again.";

/** Calls `invoke`, and throws if the SDK caught a throw in it. The error's message is the error function's answer. */
export async function rethrowing<Value>(invoke: () => Promise<Value>): Promise<Value> {
  let caught = false;
  // With tracing off a span keeps no error, and parallel calls share one, so each call watches a stand-in of its own.
  const current = getCurrentSpan() ?? new NoopSpan({ type: "custom", name: "tool", data: {} }, undefined as never);
  const setError: Span<never>["setError"] = (error) => {
    caught ||= error.message.startsWith(CAUGHT);
    current.setError(error);
  };
  const span = new Proxy(current, {
    get(target, key) {
      const member = key === "setError" ? setError : Reflect.get(target, key);
      return typeof member === "function" ? member.bind(target) : member;
    },
    set: (target, key, value) => Reflect.set(target, key, value),
  });
  const value = await withTraceContext({ trace: getCurrentTrace() ?? new NoopTrace(), span }, invoke);
  if (typeof value === "string" && value.startsWith(DEFAULT_ANSWER)) throw new Error("The tool threw an error.");
  if (caught) throw new Error(typeof value === "string" ? value : JSON.stringify(value));
  return value;
}
