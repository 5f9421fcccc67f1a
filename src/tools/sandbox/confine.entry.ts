// Runs one command under @anthropic-ai/sandbox-runtime. That library keeps one configuration, its proxies and its exit
// handlers in the process, and protects files below the working folder, so each command gets a process of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { isIP } from "node:net";
import { constants } from "node:os";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { messageOf } from "../../formats/errors.ts";
import { listsHost } from "../../policy/egress.ts";
import { isPublicAddress } from "../fetch/address-guard.ts";
import { namedHosts } from "../fetch/named-hosts.ts";
import type { Confinement, Job, Report } from "./confine.ts";
import { besideWritable, gitVariables, trackedMarks } from "./mounts.ts";

const UNMARK_MS_MAX = 20_000;
const LOOPBACK = ["localhost", "127.0.0.1", "::1"];
const literally = (paths: readonly string[]) => paths.map((path) => ({ path, literal: true as const }));
const stopped = new AbortController();
for (const event of ["disconnect", "SIGINT", "SIGTERM", "SIGHUP"]) process.on(event, () => stopped.abort());

async function start({ egress, hidden, readable, writable, frozen }: Confinement): Promise<string[]> {
  if (process.platform !== "linux" && process.platform !== "darwin") throw new Error("it needs Linux or macOS");
  const { errors, warnings } = await SandboxManager.checkDependenciesAsync();
  // A warning means that Unix sockets would stay open, and with them the store and the user's other programs.
  if (errors.length + warnings.length > 0) throw new Error([...errors, ...warnings].join("; "));
  const allows = (host: string) => egress.every((list) => listsHost(list, host));
  const named = namedHosts(egress);
  // Opening a path wins over hiding that very path.
  const isOpen = (path: string) => !hidden.includes(path);
  await SandboxManager.initialize(
    {
      network: {
        allowedDomains: named.map(({ host, port }) => (port ? `${host}:${port}` : host)),
        deniedDomains: [],
      },
      filesystem: {
        denyRead: literally(hidden),
        allowRead: literally(readable.flatMap((folder) => besideWritable(folder, writable)).filter(isOpen)),
        allowWrite: literally(writable.filter(isOpen)),
        denyWrite: literally(frozen),
      },
      allowPty: true,
    },
    async ({ host }) => {
      // As a URL spells it, so that 0x7f.1 is seen as the address that it is.
      const name = URL.parse(`http://${isIP(host) === 6 ? `[${host}]` : host}`)?.hostname.replace(/\.$/, "");
      if (!name || !allows(name)) return { allow: false, reason: `${host} is not in the contract's allowedEgress` };
      const address = name.replace(/^\[|\]$/g, "");
      return isIP(address) ? isPublicAddress(address) : !/(^|\.)localhost$/.test(name);
    },
  );
  return LOOPBACK.filter((host) => !named.some((one) => one.host.replace(/^\[|\]$/g, "") === host));
}

async function run({ confinement, command, env }: Job): Promise<Report> {
  // A loopback name that the contract lists means the machine's own, through the proxy; any other is the sandbox's.
  const direct = (await start(confinement)).join(",");
  const git = gitVariables(confinement, env.TMPDIR ?? "");
  const marks = trackedMarks(confinement, env.TMPDIR ?? "");
  const inside = async (script: string) => ["-c", `exec ${await SandboxManager.wrapWithSandbox(script)}`];
  const options = { env: { ...env, ...git }, stdio: "inherit" } as const;
  const prelude = `export NO_PROXY=${direct} no_proxy=${direct}\nmkdir -p "$HOME" 2>/dev/null\n${marks?.mark ?? ""}`;
  const child = spawn("bash", await inside(`${prelude}\n${command}`), options);
  const kill = () => child.kill("SIGKILL");
  if (stopped.signal.aborted) kill();
  stopped.signal.addEventListener("abort", kill);
  const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
  if (marks && existsSync(marks.list) && statSync(marks.list).size > 0) {
    SandboxManager.cleanupAfterCommand();
    await once(
      spawn("bash", await inside(marks.unmark), { ...options, timeout: UNMARK_MS_MAX, killSignal: "SIGKILL" }),
      "exit",
    );
  }
  return { exitCode: code ?? 128 + constants.signals[signal] };
}

const [job] = (await once(process, "message")) as [Job];
const report = await run(job).catch((error): Report => ({ error: messageOf(error) }));
SandboxManager.cleanupAfterCommand();
await SandboxManager.reset();
if (process.connected) process.send?.(report, () => process.exit());
else process.exit();
