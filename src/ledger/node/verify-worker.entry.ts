import { createRequire } from "node:module";
import { parentPort } from "node:worker_threads";
import { checkPacked } from "./packed.ts";

const { crypto_sign_verify_detached } = createRequire(import.meta.url)("sodium-native");

parentPort?.on("message", (packed: ArrayBuffer) =>
  parentPort?.postMessage(checkPacked(packed, crypto_sign_verify_detached)),
);
