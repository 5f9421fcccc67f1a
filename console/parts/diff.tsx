import { useState } from "preact/hooks";
import { number } from "../format.ts";
import { Text } from "./text.tsx";

const SHOWN_LINES = 400;
const KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

/** One file's unified diff. */
export function Diff({ path, diff }: { path: string; diff: string }) {
  const [whole, setWhole] = useState(false);
  const all = diff.replace(/\n$/, "").split("\n");
  const start = all.findIndex((line) => line.startsWith("@@"));
  const lines = all.slice(Math.max(0, start));
  const count = (sign: string) => (start < 0 ? 0 : lines.filter((line) => line.startsWith(sign)).length);
  const shown = whole ? lines : lines.slice(0, SHOWN_LINES);
  return (
    <figure class="diff">
      <figcaption>
        <Text value={path} />
        <span class="added">+{number(count("+"))}</span>
        <span class="removed">−{number(count("-"))}</span>
      </figcaption>
      {shown.map((line, index) => (
        <div key={index} class={KINDS[line.charAt(0)]}>
          <Text value={line} />
        </div>
      ))}
      {shown.length < lines.length && (
        <button type="button" class="rest" onClick={() => setWhole(true)}>
          Show {number(lines.length - shown.length)} more lines
        </button>
      )}
    </figure>
  );
}
