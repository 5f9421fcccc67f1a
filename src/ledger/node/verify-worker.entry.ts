import { createRequire } from "node:module";
import { parentPort } from "node:worker_threads";
import { checkPacked } from "./packed.ts";

const { crypto_sign_verify_detached } = createRequire(import.meta.url)("sodium-native");

// The block goes back too: this thread makes so little garbage that blocks would pile up here before a collection.
parentPort?.on("message", (packed: ArrayBuffer) => {
  parentPort?.postMessage({ answers: checkPacked(packed, crypto_sign_verify_detached), packed }, [packed]);
});
