// A question for someone with no terminal: a system notification, and the inbox in their browser.
import { spawn } from "node:child_process";
import { rm, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../formats/errors.ts";
import { visible } from "../../formats/text.ts";
import { randomHex } from "../../ledger/hash.ts";
import { Recent } from "../../runtime/recent.ts";
import type { Remit } from "../../runtime/remit.ts";
import type { Service } from "./service.ts";

const LINK_LIFE_MS = 10 * 60_000;
/** How long a browser gets to show the inbox before another question opens it again. */
const OPENING_MS = 20_000;

const TOAST = `$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]
$xml = $manager::GetTemplateContent('ToastText01')
$xml.GetElementsByTagName('text').Item(0).InnerText = $env:REMIT_NOTICE
$manager::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe').Show([Windows.UI.Notifications.ToastNotification]::new($xml))`;

/** The text is always an argument or a variable, and never part of a script. */
function programs(text: string, page: string): Record<"notify" | "open", [string, ...string[]]> {
  if (process.platform === "darwin") {
    const script = ["on run argv", 'display notification (item 1 of argv) with title "Remit"', "end run"];
    return { notify: ["osascript", ...script.flatMap((line) => ["-e", line]), "--", text], open: ["open", page] };
  }
  if (process.platform === "win32") {
    return { notify: ["powershell", "-NoProfile", "-Command", TOAST], open: ["explorer", page] };
  }
  const markup = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return { notify: ["notify-send", "--app-name=Remit", "--", "Remit", markup], open: ["xdg-open", page] };
}

/** An MCP client may start its servers with few variables, and then a Linux desktop cannot be found. */
function hasDesktop({ REMIT_DESKTOP, DISPLAY, WAYLAND_DISPLAY, CI, SSH_CONNECTION }: NodeJS.ProcessEnv): boolean {
  if (REMIT_DESKTOP === "off" || CI) return false;
  return process.platform === "linux" ? Boolean(DISPLAY || WAYLAND_DISPLAY) : !SSH_CONNECTION;
}

/** Its output goes nowhere: this process's stdout leads to the model. */
function launch([program, ...args]: [string, ...string[]], text: string): void {
  const env = { ...process.env, REMIT_NOTICE: text };
  spawn(program, args, { stdio: "ignore", detached: process.platform !== "win32", windowsHide: true, env })
    .on("error", (error) => console.error(`remit: ${program} could not be run: ${error.message}`))
    .unref();
}

export interface DesktopInbox {
  /** Tells the person of a question, once. It never rejects, and nothing that it gives back holds the link. */
  announce(approvalId: string): Promise<void>;
  close(): Promise<void>;
}

export function desktopInbox(remit: Remit): DesktopInbox {
  // Every process can read another's arguments, so the link goes in a file in Remit's home, where no agent may read.
  const page = join(remit.core.home, `inbox-${randomHex(6)}.html`);
  const announced = new Recent<true>(1000);
  let service: Service | undefined;
  let openedMs = Number.NEGATIVE_INFINITY;
  let work = Promise.resolve();
  let closed = false;

  async function tell(approvalId: string): Promise<void> {
    if (closed) return;
    const { subject, tool } = await remit.approvals.get(approvalId);
    const text = visible(`${subject} asks to run ${tool}`.slice(0, 200));
    const { notify, open } = programs(text, page);
    launch(notify, text);
    service ??= await (await import("./service.ts")).serve(remit, { port: 0, consoleOnly: true });
    if (service.listeners > 0 || performance.now() - openedMs < OPENING_MS) return;
    openedMs = performance.now();
    const { username } = userInfo();
    const person = { name: username, role: "approver", via: `os-user:${username}` } as const;
    const link = await service.link({ ...person, page: `inbox/${approvalId}`, lifeMs: LINK_LIFE_MS });
    const html = `<!doctype html><title>Remit</title><meta http-equiv="refresh" content="0;url=${link}"><a href="${link}">Open Remit's inbox</a>`;
    await writeFile(page, html, { mode: 0o600 });
    launch(open, text);
  }

  return {
    announce(approvalId) {
      if (!hasDesktop(process.env) || announced.get(approvalId)) return work;
      announced.set(approvalId, true);
      work = work
        .then(() => tell(approvalId))
        .catch((error) => console.error(visible(`remit: the inbox could not be opened: ${messageOf(error)}`)));
      return work;
    },
    async close() {
      closed = true;
      await work;
      await service?.close();
      await rm(page, { force: true });
    },
  };
}
