#!/usr/bin/env node
// The `remit` command. This file must run on any Node, so that an old one gets a sentence and not a stack trace.
import module from "node:module";

if (Number.parseInt(process.versions.node, 10) < 24) {
  console.error(
    `remit needs Node 24 or later, and this is ${process.version}: run \`npm install node@24\` in your project, or upgrade Node.`,
  );
  process.exitCode = 2;
} else {
  module.enableCompileCache();
  process.exitCode = await (await import("./main.ts")).main(process.argv.slice(2));
}
