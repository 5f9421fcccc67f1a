// The small parts that every page is made of.
import type { ComponentChildren } from "preact";
import { useEffect, useId, useRef } from "preact/hooks";
import { dateTime, duration, words } from "../format.ts";
import { type Loaded, useAction, useNow } from "../hooks.ts";
import { Icon, type IconName } from "./icon.tsx";
import { Text } from "./text.tsx";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";
type Children = { children?: ComponentChildren };

export function Badge({ tone = "plain", children }: { tone?: Tone } & Children) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

const TONES: Record<string, Tone> = {
  running: "info",
  provisioning: "info",
  "awaiting-approval": "warn",
  recovering: "warn",
  completed: "good",
  failed: "bad",
  reversible: "info",
  irreversible: "warn",
  "high-impact": "bad",
};

/** A run's state, or a call's effect. */
export const Status = ({ of }: { of: string }) => <Badge tone={TONES[of]}>{words(of)}</Badge>;

export const Code = ({ value }: { value: string }) => (
  <code>
    <Text value={value} />
  </code>
);

export function Ago({ at }: { at: string }) {
  const ms = useNow(10_000) - Date.parse(at);
  return (
    <time dateTime={at} title={dateTime(at)}>
      {ms < 60_000 ? "just now" : `${duration(ms, 1)} ago`}
    </time>
  );
}

export function Empty({ icon, title, children }: { icon: IconName; title: string } & Children) {
  return (
    <div class="empty">
      <span class="empty-icon">
        <Icon name={icon} />
      </span>
      <p class="empty-title">{title}</p>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Problem({ error, retry }: { error: string | undefined; retry?: () => void }) {
  if (!error) return null;
  return (
    <div class="callout bad" role="alert">
      <Icon name="warn" />
      <p>
        <Text value={error} />
      </p>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

export function Loading() {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** A query's three states. An answer that has come stays in view while a later try fails. */
export function Await<Value>({
  loaded,
  children,
}: {
  loaded: Loaded<Value>;
  children(value: Value): ComponentChildren;
}) {
  const { value, error, reload } = loaded;
  return (
    <>
      <Problem error={error} retry={reload} />
      {value !== undefined ? children(value) : !error && <Loading />}
    </>
  );
}

export function Heading({ title, about, children }: { title: string; about?: string } & Children) {
  return (
    <header class="heading">
      <div>
        <h1>{title}</h1>
        {about && <p>{about}</p>}
      </div>
      {children}
    </header>
  );
}

export function Card({ title, tools, children }: { title: string; tools?: ComponentChildren } & Children) {
  return (
    <section class="card">
      <header>
        <h2>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}

interface ChoiceProps<Value> {
  label: string;
  options: Record<string, Value>;
  value: Value;
  onChange(value: Value): void;
}

export function Choice<Value>({ label, options, value, onChange }: ChoiceProps<Value>) {
  return (
    <fieldset class="choice" aria-label={label}>
      {Object.entries(options).map(([name, option]) => (
        <button key={name} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {name}
        </button>
      ))}
    </fieldset>
  );
}

interface DialogProps extends Children {
  title: string;
  /** The button that goes ahead. Without one, the dialog only shows something. */
  confirm?: string | undefined;
  danger?: boolean;
  onConfirm?(fields: FormData): Promise<unknown>;
  onClose(): void;
}

export function Dialog({ title, confirm, danger, onConfirm, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  const { busy, error, run } = useAction();
  useEffect(() => dialog.current?.showModal(), []);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const fields = new FormData(event.target as HTMLFormElement);
    run(async () => onConfirm?.(fields).then(() => dialog.current?.close()));
  };
  return (
    <dialog ref={dialog} aria-labelledby={heading} onClose={onClose}>
      <form onSubmit={submit}>
        <h2 id={heading}>{title}</h2>
        {children}
        <Problem error={error} />
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            {confirm ? "Cancel" : "Close"}
          </button>
          {confirm && (
            <button type="submit" class={danger ? "danger solid" : "primary"} aria-disabled={busy}>
              {confirm}
            </button>
          )}
        </footer>
      </form>
    </dialog>
  );
}
