import { RemitError } from "../../formats/errors.ts";
import type { Seat } from "../seat.ts";

export interface ChangedFile {
  path: string;
  change: string;
  sha256?: string;
  draft: boolean;
}

export async function changedFiles(_seat: Seat): Promise<ChangedFile[]> {
  return [];
}

export async function stagedFor(_seat: Seat, where: string): Promise<string | undefined> {
  if (where === "draft") throw new RemitError("UNAVAILABLE", "there is no staged copy");
  return undefined;
}
