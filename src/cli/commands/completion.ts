import { SUMMARIES } from "../catalogue.ts";
import { COMMON_OPTIONS, command, usageError } from "../command.ts";
import { loadCommand } from "../load.ts";
import { print } from "../output.ts";

type Flags = Map<string, string[]>;

function bash(flags: Flags): string {
  const cases = [...flags].map(
    ([name, options]) => `      ${name}) words="${options.map((option) => `--${option}`).join(" ")}" ;;`,
  );
  return `_remit() {
  local typed="\${COMP_WORDS[COMP_CWORD]}" words=""
  if [ "$COMP_CWORD" -eq 1 ]; then
    words="${[...flags.keys()].join(" ")}"
  elif [ "\${typed#-}" != "$typed" ]; then
    case "\${COMP_WORDS[1]}" in
${cases.join("\n")}
    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}
complete -o default -F _remit remit`;
}

function fish(flags: Flags): string {
  const lines = [...flags].flatMap(([name, options]) => [
    `complete -c remit -f -n __fish_use_subcommand -a ${name} -d ${JSON.stringify(SUMMARIES.get(name))}`,
    `complete -c remit -n "__fish_seen_subcommand_from ${name}" ${options.map((option) => `-l ${option}`).join(" ")}`,
  ]);
  return lines.join("\n");
}

const SCRIPTS = new Map([
  ["bash", bash],
  ["zsh", (flags: Flags) => `autoload -U +X bashcompinit && bashcompinit\n${bash(flags)}`],
  ["fish", fish],
]);

export default command({
  usage: "bash | zsh | fish",
  args: [1, 1],
  details:
    'For bash or zsh, add `eval "$(remit completion bash)"` to your start-up file. For fish: `remit completion fish | source`.',
  async run({ args: [shell = ""] }) {
    const script = SCRIPTS.get(shell);
    if (!script) throw usageError("the shell is bash, zsh or fish");
    const flags: Flags = new Map();
    for (const name of SUMMARIES.keys())
      flags.set(name, Object.keys({ ...(await loadCommand(name)).options, ...COMMON_OPTIONS }));
    print(script(flags));
  },
});
