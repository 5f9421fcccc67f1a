// What a waiting call would touch: its files, with their diffs, and the parts of a shell command.
import type { Approval } from "../../src/runtime/approvals/queue.ts";
import { words } from "../format.ts";
import { useQuery } from "../hooks.ts";
import { Await, Badge, Code, Status } from "../parts/common.tsx";
import { Diff } from "../parts/diff.tsx";

function Change({ approvalId, revision, path }: { approvalId: string; revision: string; path: string }) {
  const loaded = useQuery("getApprovalDiff", { approvalId });
  return (
    <Await loaded={loaded}>
      {({ diff, ...of }) => diff && of.revision === revision && <Diff path={path} diff={diff} />}
    </Await>
  );
}

export function Reach({ approval: { id, revision, acts } }: { approval: Approval }) {
  const parts = acts.filter((act) => act.text !== undefined);
  const paths = acts.flatMap((act) => act.paths).filter((use) => !use.guessed);
  const changed = paths.find((use) => use.access !== "read");
  if (parts.length + paths.length === 0) return null;
  return (
    <>
      <h2>What it would touch</h2>
      <ul class="panel touched">
        {parts.map(({ text = "", effect }, index) => (
          <li key={index}>
            <Status of={effect} /> <Code value={text} />
          </li>
        ))}
        {paths.map(({ path, access, recursive }, index) => (
          <li key={`${index}${path}`}>
            <Badge tone={access === "delete" ? "bad" : access === "write" ? "info" : "plain"}>{words(access)}</Badge>
            <Code value={path} /> {recursive && parts.length > 0 && <small>and all below it</small>}
          </li>
        ))}
      </ul>
      {changed && <Change approvalId={id} revision={revision} path={changed.path.split(/[\\/]/).at(-1) ?? ""} />}
    </>
  );
}
