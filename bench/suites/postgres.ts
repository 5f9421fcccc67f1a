// Signed calls made durable on PostgreSQL, over a local socket, with the server syncing each commit.
import { join } from "node:path";
import { openRemit } from "remit-runtime";
import { HAS_POSTGRES, startCluster } from "../../test/support/postgres.ts";
import { signingKey } from "../../test/support/store.ts";
import { perSecond, race, row, scratch } from "../measure.ts";

if (!HAS_POSTGRES) {
  console.log("PostgreSQL is not installed.");
  process.exit(0);
}
signingKey();
const cluster = await startCluster({ settings: { fsync: "on" } });
const contract = {
  intent: { riskClass: "reversible-change" },
  authority: { allowedTools: ["*"], writePolicy: "reversible" },
};
const config = { contract, tools: { read: { effect: "read" }, effect: { effect: "reversible" } } };
const remit = await openRemit({ config, home: join(scratch(), "home"), databaseUrl: cluster.url });
const runs = await Promise.all(Array.from({ length: 64 }, () => remit.startRun()));
let n = 0;
const calling = (tool, callers) => (count) =>
  Promise.all(
    callers.map(async (run) => {
      for (let done = 0; done < count / callers.length; done++) {
        const { status } = await run.call({ tool, args: { n: n++ } }, () => n);
        if (status !== "done") throw new Error(`a call was ${status}`);
      }
    }),
  );
const ways = {
  "one at a time": [runs[0]],
  "64 at once on one run": runs.map(() => runs[0]),
  "64 runs at once": runs,
};
for (const tool of ["read", "effect"]) {
  const contenders = Object.entries(ways).map(([way, callers]) => [way, calling(tool, callers)]);
  for (const [way, micros] of Object.entries(await race(Object.fromEntries(contenders), 512, 3))) {
    row({ work: `PostgreSQL: ${tool}s, ${way}`, ours: perSecond(micros) });
  }
}
await remit.close();
await cluster.remove();
