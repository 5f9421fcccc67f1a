import { command } from "../command.ts";

export default command({
  usage: "HOST [--deadline SECONDS]",
  args: [1, 1],
  options: { deadline: { value: "SECONDS", help: "Block the call if there is no answer by then. Default: 45" } },
  details:
    "Reads one event of claude-code, codex, gemini, cursor or openclaw on stdin, and answers it in that host's terms.\n`remit install HOST` makes the host run it. After any failure it exits 2, which blocks the call.",
  async run({ options: { config, home, deadline }, args }) {
    const given = Object.entries({ config, home, deadline }).flatMap(([name, value]) =>
      value ? [`--${name}`, value] : [],
    );
    return (await import("../../doors/hooks/process.ts")).runHook([...args, ...given]);
  },
});
