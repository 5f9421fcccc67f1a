// What a waiting call would touch: its files, with their diffs, and the parts of a shell command.
import type { Approval } from "../../src/runtime/approvals/queue.ts";
import { words } from "../format.ts";
import { Badge, Code, Status } from "../parts/common.tsx";

export function Reach({ approval: { acts } }: { approval: Approval }) {
  const parts = acts.filter((act) => act.text !== undefined);
  const paths = acts.flatMap((act) => act.paths).filter((use) => !use.guessed);
  if (parts.length + paths.length === 0) return null;
  return (
    <>
      <h3>What it would touch</h3>
      <ul class="panel touched">
        {parts.map(({ text = "", effect }, index) => (
          <li key={index}>
            <Status of={effect} /> <Code value={text} />
          </li>
        ))}
        {paths.map(({ path, access, recursive }, index) => (
          <li key={`${index}${path}`}>
            <Badge tone={access === "delete" ? "bad" : access === "write" ? "info" : "plain"}>{words(access)}</Badge>
            <Code value={path} /> {recursive && "and all below it"}
          </li>
        ))}
      </ul>
    </>
  );
}
