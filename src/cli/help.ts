import { CATALOGUE, SUMMARIES } from "./catalogue.ts";
import { COMMON_OPTIONS, type Command, type Option } from "./command.ts";

function columns(rows: [string, string][], width = Math.max(...rows.map(([left]) => left.length))): string {
  return rows.map(([left, right]) => `  ${left.padEnd(width)}  ${right}`).join("\n");
}

export function overview(): string {
  const topics = Object.entries(CATALOGUE).map(
    ([topic, commands]) => `${topic}\n${columns(Object.entries(commands), 10)}`,
  );
  return [
    "Remit holds an AI agent to a contract.\n\nUsage: remit COMMAND [OPTIONS]",
    ...topics,
    "`remit COMMAND --help` says more.",
  ].join("\n\n");
}

export function helpFor(name: string, { usage, options, details }: Command): string {
  const forms = [usage]
    .flat()
    .map((form, index) => `${index === 0 ? "Usage:" : "      "} remit ${name} ${form}`.trimEnd());
  const rows = Object.entries<Option>({ ...options, ...COMMON_OPTIONS }).map(
    ([option, { value, help }]): [string, string] => [`--${option}${value ? ` ${value}` : ""}`, help],
  );
  return [`${SUMMARIES.get(name)}.`, forms.join("\n"), columns(rows), details].filter(Boolean).join("\n\n");
}
