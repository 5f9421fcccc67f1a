/** Whether `text` fits a pattern in which `*` stands for any run of characters. Linear in the text for each `*`. */
export function globMatches(pattern: string, text: string): boolean {
  if (!pattern.includes("*")) return pattern === text;
  const pieces = pattern.split("*");
  const first = pieces.shift() ?? "";
  const last = pieces.pop() ?? "";
  if (!text.startsWith(first)) return false;
  let at = first.length;
  for (const piece of pieces) {
    const found = text.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return text.length - last.length >= at && text.endsWith(last);
}

/** The patterns of each list that the other list covers: what they match, both lists match. */
export function commonGlobs(one: readonly string[], other: readonly string[]): string[] {
  const coveredBy = (list: readonly string[]) => (pattern: string) => list.some((wide) => globMatches(wide, pattern));
  return [...new Set([...one.filter(coveredBy(other)), ...other.filter(coveredBy(one))])];
}
