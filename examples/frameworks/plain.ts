// A plain function under a run, and a worker that carries the call out once it is approved.
import { carryOut, governed } from "remit-runtime";
import { approveAll, refund, remit } from "./shop.ts";

const safeRefund = governed(await remit.startRun(), "refund", refund);
console.log((await safeRefund({ cents: 500 })).status === "pending" ? "paused" : "ran");

await approveAll();
for await (const { result } of carryOut(remit, { refund }))
  console.log(result.status === "done" ? "Done." : result.status);
await remit.close();
