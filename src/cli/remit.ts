#!/usr/bin/env node
// The `remit` command. This file must run on any Node, so that an old one gets a sentence and not a stack trace.
const argv = process.argv.slice(2);

if (Number.parseInt(process.versions.node, 10) < 24) {
  console.error(
    `remit needs Node 24 or later, and this is ${process.version}: run \`npm install node@24\` in your project, or upgrade Node.`,
  );
  process.exitCode = 2;
} else {
  const module = process.getBuiltinModule("node:module");
  if (argv[0] === "hook" && !argv.includes("--help") && !argv.includes("-h")) {
    try {
      module.createRequire(import.meta.url)("./hook.cjs");
    } catch (error) {
      console.error(`Remit blocks this, because its hook cannot start: ${error}\nAsk the user to install Remit again.`);
      process.exitCode = 2;
    }
  } else {
    // Node's own choice is the temporary folder, where an agent could replace the code that approves its calls.
    const home = (await import("../config/home.ts")).findHome();
    if (process.getBuiltinModule("node:fs").existsSync(home)) module.enableCompileCache(`${home}/compile-cache`);
    process.exitCode = await (await import("./main.ts")).main(argv);
  }
}

export {};
