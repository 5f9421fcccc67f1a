import { useState } from "preact/hooks";
import { downloadExport, type Parameters } from "../api.ts";
import { useAction, useQuery } from "../hooks.ts";
import { Await, Card, Choice, Empty, Heading, Problem } from "../parts/common.tsx";
import { Icon } from "../parts/icon.tsx";
import { Pager, usePages } from "../parts/pager.tsx";
import { DECISIONS, Line } from "./timeline.tsx";
import { Verify } from "./verify.tsx";

export function fieldsOf(event: SubmitEvent): Parameters {
  event.preventDefault();
  const fields = [...new FormData(event.target as HTMLFormElement)];
  return Object.fromEntries(fields.map(([name, value]) => [name, String(value).trim()]));
}

function Period({ day }: { day?: string }) {
  return (
    <>
      <label>
        From (UTC)
        <input type="date" name="from" defaultValue={day} />
      </label>
      <label>
        To (UTC)
        <input type="date" name="to" defaultValue={day} />
      </label>
    </>
  );
}

function Search() {
  const [fields, setFields] = useState<Parameters>({});
  const [decision, setDecision] = useState<string>();
  const pages = usePages<number>(JSON.stringify([fields, decision]));
  const loaded = useQuery("searchRecords", { ...fields, decision, before: pages.before, limit: 25 });
  return (
    <Card
      title="Receipts"
      tools={<Choice label="Which receipts" options={DECISIONS} value={decision} onChange={setDecision} />}
    >
      <form class="fields" onSubmit={(event) => setFields(fieldsOf(event))}>
        <label class="wide">
          Tool, run, person, rule or code
          <input type="search" name="text" maxLength={200} />
        </label>
        <Period />
        <button type="submit">
          <Icon name="search" /> Search
        </button>
      </form>
      <Await loaded={loaded}>
        {({ records, next }) => (
          <>
            {records.length === 0 && (
              <Empty icon="search" title="No receipt matches">
                Arguments and results are not searched.
              </Empty>
            )}
            <ol class="timeline">
              {records.map((entry) => (
                <Line key={entry.data.jti} entry={entry} withRun />
              ))}
            </ol>
            <Pager pages={pages} next={next} />
          </>
        )}
      </Await>
    </Card>
  );
}

function Export() {
  const { busy, error, run } = useAction();
  const submit = (event: SubmitEvent) => {
    const fields = fieldsOf(event);
    run(() => downloadExport(fields));
  };
  return (
    <Card title="Export a period">
      <form class="fields" onSubmit={submit}>
        <Period day={new Date().toISOString().slice(0, 10)} />
        <label class="tick wide">
          <input type="checkbox" name="payloads" value="true" /> With arguments and results
        </label>
        <button type="submit" aria-disabled={busy}>
          <Icon name="download" /> {busy ? "Exporting…" : "Export"}
        </button>
      </form>
      <Problem error={error} />
    </Card>
  );
}

export function Evidence() {
  return (
    <>
      <Heading title="Evidence" about="Every decision has a signed receipt that an outsider can check." />
      <div class="columns">
        <div>
          <Search />
        </div>
        <div class="first">
          <Verify />
          <Export />
        </div>
      </div>
    </>
  );
}
