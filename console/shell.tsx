// The frame around every page: navigation, who is signed in, and notices.
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { signOut } from "./api.ts";
import { words } from "./format.ts";
import { linkTo, NOTICE, PersonContext, useEvent, useLive, useQuery, useRoute } from "./hooks.ts";
import { Decisions } from "./pages/decisions.tsx";
import { Evidence } from "./pages/evidence.tsx";
import { Inbox } from "./pages/inbox.tsx";
import { MemoryPage } from "./pages/memory.tsx";
import { RunPage } from "./pages/run.tsx";
import { Runs } from "./pages/runs.tsx";
import { Empty, Heading } from "./parts/common.tsx";
import { Icon } from "./parts/icon.tsx";
import { Text } from "./parts/text.tsx";

const PAGES = ["inbox", "runs", "decisions", "evidence", "memory"] as const;
const THEME_KEY = "remit.theme";

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";
}

/** Switching back to what the system has follows the system again. */
function switchTheme(): void {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(THEME_KEY) === other) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, other);
  applyTheme();
}

function Notices() {
  const [notice, setNotice] = useState<{ text: string; tone: string }>();
  useEvent<CustomEvent>(NOTICE, ({ detail }) => setNotice(detail));
  useEffect(() => {
    const timer = setTimeout(() => setNotice(undefined), notice?.tone === "warn" ? 15_000 : 4000);
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <div class="notices" role="status">
      {notice && (
        <p class={notice.tone}>
          <Icon name={notice.tone === "warn" ? "warn" : "check"} />
          <Text value={notice.text} />
        </p>
      )}
    </div>
  );
}

export function Shell() {
  const { name, role } = useContext(PersonContext);
  const [first, id] = useRoute();
  const page = first || "inbox";
  const connected = useLive();
  const questions = useQuery("getInbox", {}, 5000);
  const waiting = questions.value?.questions.length ?? 0;
  const count = `${waiting}${questions.value?.more ? "+" : ""}`;
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${count}) ` : ""}${words(page)} · Remit`;
  }, [page, count]);
  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page, id]);

  const views = new Map([
    ["inbox", () => <Inbox questions={questions} id={id} />],
    ["runs", () => (id ? <RunPage key={id} runId={id} /> : <Runs />)],
    ["decisions", () => <Decisions />],
    ["evidence", () => <Evidence />],
    ["memory", () => <MemoryPage />],
  ]);
  return (
    <div class="shell">
      <header class="side">
        <a class="brand" href={linkTo("inbox")}>
          <img src="/icon.svg" alt="" width="26" height="26" />
          Remit
        </a>
        <nav aria-label="Pages">
          {PAGES.map((one) => (
            <a key={one} href={linkTo(one)} aria-current={one === page ? "page" : undefined}>
              <Icon name={one} />
              {words(one)}
              {one === "inbox" && waiting > 0 && <span class="count">{count}</span>}
            </a>
          ))}
        </nav>
        <p class={connected ? "live" : "live lost"} role="status">
          {connected ? "Live" : "Reconnecting…"}
        </p>
        <div class="me">
          <p>
            <Text value={name} />
            <small>{words(role)}</small>
          </p>
          <button type="button" class="quiet" aria-label="Switch between light and dark" onClick={switchTheme}>
            <Icon name="theme" />
          </button>
          <button type="button" class="quiet" aria-label="Sign out" onClick={() => signOut().catch(() => {})}>
            <Icon name="leave" />
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1} class={page === "inbox" ? undefined : "page"}>
        {views.get(page)?.() ?? (
          <>
            <Heading title="Not found" />
            <Empty icon="search" title="There is no such page" />
          </>
        )}
      </main>
      <Notices />
    </div>
  );
}
