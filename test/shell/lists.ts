import { readFileSync } from "node:fs";

/** The commands of a list beside this file, each with the heading above it. */
export function commandsIn(name) {
  let heading = "";
  return readFileSync(new URL(name, import.meta.url), "utf8")
    .split("\n")
    .flatMap((line) => {
      if (line.startsWith("## ")) heading = line.slice(3);
      return line === "" || line.startsWith("#") ? [] : [{ command: line.replaceAll("⏎", "\n"), heading }];
    });
}
