import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "../src/formats/errors.ts";
import { ApiError, hasSession, query, SIGNED_OUT, signIn } from "./api.ts";
import { type Person, PersonContext, useAction, useEvent } from "./hooks.ts";
import { Loading, Problem } from "./parts/common.tsx";
import { applyTheme, Shell } from "./shell.tsx";

/** Uses up the code of a one-time link, and takes it out of the address bar and the history. */
async function followLink(): Promise<void> {
  const [page, code] = location.hash.split("?code=");
  if (!code) return;
  history.replaceState(null, "", page);
  await signIn(code).catch((error) => {
    if (hasSession()) return;
    throw error instanceof ApiError && error.status === 401
      ? new Error("That link has been used, or has expired")
      : error;
  });
}

function SignIn({ problem, onDone }: { problem: string | undefined; onDone(): void }) {
  const { busy, error, run } = useAction();
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const token = String(new FormData(event.target as HTMLFormElement).get("token"));
    run(() => signIn(token.trim()).then(onDone));
  };
  return (
    <main class="gate">
      <form class="card" onSubmit={submit}>
        <img src="/icon.svg" alt="" width="44" height="44" />
        <h1>Sign in to Remit</h1>
        <p>
          Open the link that <code>remit serve</code> printed, or paste your token.
        </p>
        <label>
          Token
          <input name="token" type="password" autocomplete="current-password" placeholder="remit_…" required />
        </label>
        <Problem error={error ?? problem} />
        <button type="submit" class="primary" aria-disabled={busy}>
          Sign in
        </button>
        <p class="small">
          No token yet? <code>remit tokens create --name YOU --role approver</code>
        </p>
      </form>
    </main>
  );
}

function App() {
  const [state, setState] = useState<{ person?: Person; problem?: string }>();
  const enter = async () => {
    try {
      await followLink();
      if (!hasSession()) return setState({});
      const { name, role, now } = await query("getIdentity");
      setState({ person: { name, role, skewMs: Date.parse(now) - Date.now() } });
    } catch (error) {
      setState(error instanceof ApiError && error.status === 401 ? {} : { problem: messageOf(error) });
    }
  };
  useEffect(() => void enter(), []);
  useEvent("hashchange", () => location.hash.includes("?code=") && enter());
  // Another tab has signed in or out.
  useEvent("storage", enter);
  useEvent(SIGNED_OUT, () => setState({}));
  if (!state) return <Loading />;
  if (!state.person) return <SignIn problem={state.problem} onDone={enter} />;
  return (
    <PersonContext.Provider value={state.person}>
      <Shell />
    </PersonContext.Provider>
  );
}

applyTheme();
render(<App />, document.body);
