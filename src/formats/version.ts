declare const REMIT_VERSION: string;

/** The package's version, filled in by the build. */
export const VERSION: string = typeof REMIT_VERSION === "string" ? REMIT_VERSION : "0.0.0";
