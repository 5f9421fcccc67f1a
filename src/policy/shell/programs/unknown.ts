import type { Call } from "../call.ts";
import { couldBeAnything, FETCHED, wordsOf } from "../values.ts";
import {
  COMMON_TOOLS,
  NOT_SHIPPING,
  OFTEN_STARTED,
  OUTPUT_OPTIONS,
  REWRITE_OPTIONS,
  SHIPPING_NAME,
} from "./catalogue.ts";

const CODE_FILE = /\.(?:jar|java|go|rs|c|cs|dll|wasm|ps1|sh|[cm]?[jt]s|py|rb|pl|php)$/;

/** A program that we know nothing of may be one more way to start another. */
export function judgeStarted(call: Call): void {
  const { args } = call;
  const starts = wordsOf(OFTEN_STARTED);
  const at = args.findIndex((arg) => starts.includes(arg.replace(/^\/.*bin\//, "")));
  if (at >= 0 && at < args.length - 1) call.run(args.slice(at));
  for (const [index, arg] of args.entries()) {
    const isCommand = /^--?(?:c|x|exec|cmd|command|run)$/.test(args[index - 1] ?? "");
    if (isCommand && starts.includes(arg.split(" ")[0] ?? "")) call.script(arg);
  }
}

export function unlistedProgram(call: Call): void {
  judgeStarted(call);
  for (const arg of call.args) if (/^(?:https?|wss?|s?ftp|rtmps?|mqtts?|docker|s3):\/\//.test(arg)) call.contact(arg);
  judgeVerbs(call);
  unknownProgram(call);
}

/** An installed tool's subcommand is taken at its word. A test runner's operands are the names of tests. */
function judgeVerbs(call: Call): void {
  const { program, name, args } = call;
  if (program.includes("/") || /test|spec|^ava$|^tap$/.test(name) || wordsOf(COMMON_TOOLS).includes(name)) return;
  for (const word of args.slice(0, 2)) {
    if (!/^[a-z-]+$/.test(word) || word[0] === "-") return;
    if (/^(?:push|upload|gh-deploy)$/.test(word)) call.tag("publish");
    if (/^(?:destroy|delete|del|undefine)$/.test(word)) call.tag("remote");
  }
}

export function judgeTaskName(call: Call, name: string): void {
  if (name.length < 200 && SHIPPING_NAME.test(name) && !NOT_SHIPPING.test(name))
    call.tag(/deploy/i.test(name) ? "deploy" : "publish");
}

/** A reversible change in its folder, and whatever its arguments give away. With `byName`, its subcommand counts too. */
export function unknownProgram(call: Call, byName = true): void {
  const { args } = call;
  const outputs = wordsOf(OUTPUT_OPTIONS);
  const rewrites =
    wordsOf(REWRITE_OPTIONS).some((option) => args.includes(option)) &&
    /fmt|format|lint|prettier|biome|ruff|rubocop|yq|sd/.test(call.name);
  if (call.content(".") === FETCHED) call.tag("downloaded-code");
  call.changesFolder();
  if (byName && /^[a-z]+$/.test(args[0] ?? "")) judgeTaskName(call, args[0] ?? "");
  if (/^(?:turbo|nx|deno|bazel|bazelisk|composer|hatch|rake|mise|moon|invoke|gulp|grunt)$/.test(call.name))
    judgeTaskName(call, args[/^(?:run|run-script|task)$/.test(args[0] ?? "") ? 1 : 0] ?? "");
  for (const [at, arg] of args.entries()) {
    const [option = "", value] = arg.startsWith("-") && arg.includes("=") ? arg.split("=") : [args[at - 1], arg];
    // The program loads such a file for itself, and does not print it.
    if (/^--env-?file/.test(option) || value === undefined) continue;
    if (outputs.includes(option) && !value.startsWith("-") && !couldBeAnything(value)) call.write(value);
    else if (rewrites && /^(?:\/|\.\.)/.test(arg) && call.shell.disk.stat(call.locate(arg) ?? "")) call.write(arg);
    else call.mention(arg);
    if (CODE_FILE.test(arg) && call.content(arg)?.includes(FETCHED)) call.tag("downloaded-code");
  }
}
