import { useState } from "preact/hooks";
import type { Answers } from "../api.ts";
import { compact, number } from "../format.ts";
import { useQuery } from "../hooks.ts";
import { Await, Card, Choice, Code, Empty, Heading, type Tone } from "../parts/common.tsx";

type Counted = Answers["countDecisions"];
type Bucket = Counted["buckets"][number];

const TIME = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const RANGES: Record<string, { minutes: number; buckets: number; label: Intl.DateTimeFormatOptions }> = {
  Hour: { minutes: 2, buckets: 30, label: TIME },
  Day: { minutes: 60, buckets: 24, label: TIME },
  Week: { minutes: 360, buckets: 28, label: { weekday: "short", ...TIME } },
  Month: { minutes: 1440, buckets: 30, label: { month: "short", day: "numeric" } },
};
const SERIES = [
  ["allow", "Allowed", "good"],
  ["step_up", "Asked", "warn"],
  ["deny", "Denied", "bad"],
] as const;

const totalOf = ({ allow, step_up, deny }: Bucket) => allow + step_up + deny;

/** A round number, of four whole steps, that is no less than `highest`. */
function ceilingOf(highest: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, highest / 4)));
  return 4 * power * ([1, 2, 3, 4, 5, 6, 8].find((step) => 4 * step * power >= highest) ?? 10);
}

function Chart({ buckets, label }: { buckets: Bucket[]; label(at: string): string }) {
  const ceiling = ceilingOf(Math.max(...buckets.map(totalOf)));
  return (
    <>
      <div class="chart" aria-hidden="true">
        <div class="grid">
          {[4, 3, 2, 1, 0].map((step) => (
            <span key={step}>{compact((ceiling * step) / 4)}</span>
          ))}
        </div>
        <div class="stacks">
          {buckets.map((bucket, index) => (
            <div key={bucket.at} class={index < buckets.length / 2 ? "stack" : "stack late"}>
              {SERIES.map(
                ([key, , tone]) =>
                  bucket[key] > 0 && (
                    <i key={key} class={tone} style={{ height: `${(100 * bucket[key]) / ceiling}%` }} />
                  ),
              )}
              {index % 6 === 2 && <small>{label(bucket.at)}</small>}
              <p class="tip">
                <strong>{label(bucket.at)}</strong>
                {SERIES.map(([key, name]) => (
                  <span key={key}>
                    {name} <b>{number(bucket[key])}</b>
                  </span>
                ))}
              </p>
            </div>
          ))}
        </div>
      </div>
      <details class="figures">
        <summary>As a table</summary>
        <table>
          <thead>
            <tr>
              {["From", ...SERIES.map(([, name]) => name)].map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {buckets.map((bucket) => (
              <tr key={bucket.at}>
                <th scope="row">{label(bucket.at)}</th>
                {SERIES.map(([key]) => (
                  <td key={key}>{number(bucket[key])}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </details>
    </>
  );
}

function Ranking({ title, rules, tone }: { title: string; rules: Counted["asking"]; tone: Tone }) {
  return (
    <Card title={title}>
      {rules.length === 0 && <p class="small">None in this period.</p>}
      <ol class="ranking">
        {rules.map(({ rule, tool, calls }) => (
          <li key={rule + tool}>
            <span class="small">
              <Code value={rule} /> on <Code value={tool} />
            </span>
            <b>{number(calls)}</b>
            <span class={`bar ${tone}`}>
              <i style={{ width: `${(100 * calls) / (rules[0]?.calls ?? 1)}%` }} />
            </span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

export function Decisions() {
  const [range, setRange] = useState(RANGES.Day as (typeof RANGES)[string]);
  const parameters = { minutes: range.minutes, buckets: range.buckets, offset: -new Date().getTimezoneOffset() };
  const loaded = useQuery("countDecisions", parameters, 10_000);
  return (
    <>
      <Heading title="Decisions" about="What the contracts allowed, put to a person, and denied.">
        <Choice label="Period" options={RANGES} value={range} onChange={setRange} />
      </Heading>
      <Await loaded={loaded}>
        {({ buckets, asking, denying }) => {
          const all = buckets.reduce((sum, bucket) => sum + totalOf(bucket), 0);
          if (all === 0) return <Empty icon="decisions" title="No calls in this period" />;
          return (
            <>
              <ul class="tiles">
                {SERIES.map(([key, name, tone]) => {
                  const count = buckets.reduce((sum, bucket) => sum + bucket[key], 0);
                  return (
                    <li key={key} class="card">
                      <span class={`key ${tone}`}>{name}</span>
                      <strong>{number(count)}</strong>
                      <small>{((100 * count) / all).toFixed(1)}% of decisions</small>
                    </li>
                  );
                })}
              </ul>
              <Card title="Over time">
                <Chart buckets={buckets} label={(at) => new Date(at).toLocaleString(undefined, range.label)} />
              </Card>
              <div class="halves">
                <Ranking title="Rules that ask most" rules={asking} tone="warn" />
                <Ranking title="Rules that deny most" rules={denying} tone="bad" />
              </div>
            </>
          );
        }}
      </Await>
    </>
  );
}
