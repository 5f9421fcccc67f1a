import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../src/formats/errors.ts";
import { type Answers, CHANGED, type Parameters, query, request } from "./api.ts";

export function useEvent<Kind extends Event>(name: string, listener: (event: Kind) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useEffect(() => {
    const call = (event: Event) => latest.current(event as Kind);
    addEventListener(name, call);
    return () => removeEventListener(name, call);
  }, [name]);
}

export interface Loaded<Value> {
  value?: Value | undefined;
  /** Of the latest try. `value` may still hold an earlier answer. */
  error?: string | undefined;
  reload(): void;
}

/** A query's answer, asked again on each change and, with `everyMs`, on a timer. One request is in flight at a time. */
export function useQuery<Name extends keyof Answers>(name: Name, parameters: Parameters = {}, everyMs?: number) {
  const key = JSON.stringify([name, parameters]);
  const [state, setState] = useState<{ key: string; value?: Answers[Name] | undefined; error?: string }>({ key });
  const reload = useRef(() => {});
  useEffect(() => {
    let [current, busy, again] = [true, false, false];
    let timer: number | undefined;
    const load = async () => {
      again = busy;
      if (busy) return;
      busy = true;
      clearTimeout(timer);
      const answer = await query(name, parameters).then(
        (value) => ({ value }),
        (error) => ({ error: messageOf(error) }),
      );
      busy = false;
      if (!current) return;
      setState((before) => ({ key, value: before.key === key ? before.value : undefined, ...answer }));
      const waitMs = again ? 100 : everyMs && (document.hidden ? 4 * everyMs : everyMs);
      if (waitMs) timer = window.setTimeout(load, waitMs);
    };
    reload.current = load;
    load();
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [key]);
  useEvent(CHANGED, () => reload.current());
  return { ...(state.key === key && state), reload: () => reload.current() } as Loaded<Answers[Name]>;
}

const LIVE_TYPES = "ApprovalRequested,ApprovalAnswered,ApprovalClosed,ActionResolved,RunSealed,MemoryChanged";

/**
 * Follows the event stream, and says whether it is connected. A hidden tab lets go of it, since a browser opens only
 * six connections to one host.
 */
export function useLive(): boolean {
  const [connected, setConnected] = useState(true);
  const [hidden, setHidden] = useState(document.hidden);
  useEvent("visibilitychange", () => setHidden(document.hidden));
  useEffect(() => {
    const stop = new AbortController();
    const follow = async () => {
      while (!stop.signal.aborted) {
        try {
          const { body } = await request(`/events/stream?type=${LIVE_TYPES}`, { signal: stop.signal });
          setConnected(true);
          for (const reader = body?.getReader(); reader && !(await reader.read()).done; ) {
            dispatchEvent(new Event(CHANGED));
          }
        } catch {
          if (!stop.signal.aborted) setConnected(false);
        }
        await new Promise((next) => setTimeout(next, 1000));
      }
    };
    if (!hidden) follow();
    return () => stop.abort();
  }, [hidden]);
  return connected;
}

/** The parts of the address after `#/`. */
export function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useEvent("hashchange", () => setHash(location.hash));
  try {
    return (hash.slice(2).split("?")[0] ?? "").split("/").map(decodeURIComponent);
  } catch {
    return ["missing"];
  }
}

export const linkTo = (...parts: string[]): string => `#/${parts.map(encodeURIComponent).join("/")}`;

export interface Person {
  name: string;
  role: string;
  /** How far the service's clock is ahead of this device's. */
  skewMs: number;
}

export const PersonContext = createContext<Person>({ name: "", role: "auditor", skewMs: 0 });

/** The service refuses the others anyway. This only keeps their pages free of buttons that would fail. */
export const useMayDecide = (): boolean => useContext(PersonContext).role !== "auditor";

/** The service's time, renewed every `everyMs`. */
export function useNow(everyMs = 1000): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick((count) => count + 1), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now() + useContext(PersonContext).skewMs;
}

/** Something that a person starts: it runs one at a time, and its failure is kept to be shown. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  const running = useRef(false);
  const run = async (work: () => Promise<unknown>) => {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({});
    } catch (error) {
      setState({ error: messageOf(error) });
    }
    running.current = false;
  };
  return { ...state, run };
}

export const NOTICE = "remit-notice";

export function notify(text: string, tone: "good" | "warn" = "good"): void {
  dispatchEvent(new CustomEvent(NOTICE, { detail: { text, tone } }));
}
