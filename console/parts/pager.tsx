import { useState } from "preact/hooks";

/** The way back through a list that is read newest first. It starts over when `filter` changes. */
export function usePages<Cursor>(filter: string) {
  const [held, setHeld] = useState({ filter, cursors: [] as Cursor[] });
  const cursors = held.filter === filter ? held.cursors : [];
  return { cursors, before: cursors.at(-1), go: (next: Cursor[]) => setHeld({ filter, cursors: next }) };
}

export function Pager<Cursor>({
  pages,
  next,
}: {
  pages: ReturnType<typeof usePages<Cursor>>;
  next: Cursor | undefined;
}) {
  const { cursors, go } = pages;
  if (cursors.length === 0 && next === undefined) return null;
  return (
    <div class="pager">
      <button type="button" disabled={cursors.length === 0} onClick={() => go(cursors.slice(0, -1))}>
        Newer
      </button>
      <button type="button" disabled={next === undefined} onClick={() => next !== undefined && go([...cursors, next])}>
        Older
      </button>
    </div>
  );
}
