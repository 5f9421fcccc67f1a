import type { Call, Program } from "../call.ts";
import { couldBeAnything, shellQuoted } from "../values.ts";
import { CONTAINER_SUBCOMMANDS } from "./catalogue.ts";
import { judgeSubcommand } from "./subcommands.ts";

const VALUED = `-v -e -p -w -u -f -H -l -m --volume --mount --env --env-file --publish --workdir --user --name --network --platform
  --entrypoint --file --host --context --profile --label --memory --cpus --restart --add-host --gpus`;

function docker(call: Call): unknown {
  const global = call.options(VALUED, true);
  if (global.values("-H --host --context").length > 0) call.tag("remote");
  if (judgeSubcommand(call, CONTAINER_SUBCOMMANDS)) return;
  let [verb = "", ...args] = global.operands;
  if (/^(?:compose|container|image)$/.test(verb))
    [verb = "", ...args] = call.with({}, [verb, ...args]).options(VALUED, true).operands;
  const options = call.with({}, [verb, ...args]).options(VALUED, true);
  call.changesFolder();
  if (/^(?:rmi?|kill|stop)$/.test(verb) && args.some(couldBeAnything)) call.tag("discard");
  if (verb === "cp")
    for (const [at, path] of options.operands.entries())
      if (!path.includes(":")) call[at === 0 ? "read" : "write"](path);
  if (!/^(?:run|create|exec)$/.test(verb)) return;
  for (const mount of options.values("-v --volume --mount")) {
    const source = /(?:^|,)(?:source|src)=([^,]*)/.exec(mount)?.[1] ?? (mount.includes(":") ? mount.split(":")[0] : "");
    if (!source || !(/^[./]/.test(source) || couldBeAnything(source))) continue;
    call.read(source, true);
    if (!/:ro$|readonly/.test(mount) || source.endsWith(".sock")) call.write(source);
  }
  // Paths inside a container mean nothing out here, but a push from it is still a push.
  const inside = options.operands.slice(1).map(shellQuoted).join(" ");
  for (const tag of call.shell.tagsOf(inside, call)) if (tag !== "system") call.tag(tag);
}

export const CONTAINERS: Record<string, Program> = { "docker podman nerdctl docker-compose podman-compose": docker };
