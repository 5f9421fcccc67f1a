export const number = (value: number): string => value.toLocaleString("en", { maximumFractionDigits: 2 });

export const compact = (value: number): string => value.toLocaleString("en", { notation: "compact" });

/** A length of time in its two largest units, such as `23 h 59 min`. */
export function duration(ms: number, units = 2): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const parts = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "min"],
    [seconds % 60, "s"],
  ] as const;
  const first = parts.findIndex(([amount]) => amount > 0);
  const shown = first < 0 ? [] : parts.slice(first, first + units).filter(([amount]) => amount > 0);
  return shown.map((part) => part.join(" ")).join(" ") || "0 s";
}

export const dateTime = (at: string): string =>
  new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const clock = (at: string): string => new Date(at).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** `ApprovalRequested`, `OUT_OF_TIME` or `awaiting-approval` as plain words. */
export function words(name: string): string {
  const plain = name
    .replace(/(?<=[a-z])(?=[A-Z])|[-_]/g, " ")
    .toLowerCase()
    .trim();
  return plain.charAt(0).toUpperCase() + plain.slice(1);
}
