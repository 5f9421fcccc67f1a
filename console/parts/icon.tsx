const ring = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18Z";

const PATHS = {
  inbox: "M3 13l3-8h12l3 8v6H3v-6Zm0 0h5l1.5 3h5l1.5-3h5",
  runs: "M3 12h4l3-7 4 14 3-7h4",
  decisions: "M5 20v-7M12 20V4M19 20V9",
  evidence: "M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6l7-3ZM9 12l2 2 4-4",
  memory: "M7 4h10v16l-5-4-5 4V4Z",
  check: "M5 12.5l4.5 4.5L19 7.5",
  cross: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  edit: "M4 20l1-4L16.5 4.5l3 3L8 19l-4 1Z",
  clock: `${ring}M12 7.5V12l3 2`,
  warn: "M12 4l9 16H3l9-16ZM12 10v4M12 17v.01",
  ask: "M9 9.5a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1.2-1.5 2.4M12 18v.01",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8ZM5 20c1-3.5 3.5-5 7-5s6 1.5 7 5",
  dot: "M12 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4Z",
  back: "M14.5 6l-6 6 6 6",
  stop: "M7 7h10v10H7V7Z",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
  download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M5 20h14",
  upload: "M12 16V5M7.5 9.5L12 5l4.5 4.5M5 20h14",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14ZM16 16l4 4",
  theme: `${ring}M12 3v18M12 8h8M12 12h9M12 16h8`,
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  lock: "M6 11h12v9H6v-9ZM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
