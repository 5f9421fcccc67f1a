// Reads a script that a command carries, in Python, JavaScript, Ruby, Perl or the like, for the calls that reach
// outside it. This finds what a script plainly does; one written to hide it is only stopped by the sandbox.
import { homedir, tmpdir } from "node:os";
import type { Call } from "./call.ts";
import { couldBeAnything, FETCHED, NAME, SECRET, shellQuoted, UNKNOWN } from "./values.ts";

const TEXT_OR_COMMENT =
  /"""[\s\S]*?(?:"""|$)|'''[\s\S]*?(?:'''|$)|"(?:\\[\s\S]|[^"\\\n])*"?|'(?:\\[\s\S]|[^'\\\n])*'?|`(?:\\[\s\S]|[^`\\])*`?|(?<=^|\s)(?:#|\/\/) .*/g;
const CALLS_MAX = 2000;
const ARGUMENTS_LENGTH_MAX = 1000;

const RUNS =
  /^(?:system|popen|Popen|exec(?:Sync|File|FileSync|[lv]p?e?)|spawn\w*|check_(?:call|output)|get(?:status)?output|shell_exec|passthru|proc_open|Command|execa\w*)$/;
const RUNS_IN_MODULE = /^(?:run|call|exec|execute)$/;
const DELETES =
  /^(?:rmtree|remove_tree|rm_rf?|rm(?:dir)?(?:Sync)?|remove(?:dirs|Sync)?|unlink(?:Sync)?|rimraf|emptyDir(?:Sync)?)$/;
const WRITES =
  /^(?:(?:write|append)(?:Text)?File(?:Sync)?|createWriteStream|write_(?:text|bytes)|file_put_contents|truncate(?:Sync)?|ch(?:mod|own)(?:Sync)?|mkdir(?:Sync)?|makedirs|touch|to_(?:csv|json))$/;
const COPIES = /^(?:copy(?:2|file|tree|File|FileSync)?|cp(?:Sync)?|move|mv|rename(?:Sync)?|symlink(?:Sync)?)$/;
const READS =
  /^(?:read(?:Text)?File(?:Sync)?|createReadStream|read_(?:text|bytes|csv|json)|file_get_contents|readlines|dotenv_values)$/;
const REQUESTS =
  /\b(?:urlopen|urlretrieve|fetch|axios|HTTPS?Connection|Net::HTTP|LWP|HTTP::Tiny|URI\.open|curl_exec)\b(?!\s*[=:,]\s)|\b(?:requests|httpx|aiohttp|urllib3|https?)\)?\.(?:get|post|put|patch|delete|head|request|Session|\w*Client\w*|PoolManager)\b/;
const SENDS = /\.(?:post|put|patch|delete)\w*\b|\b(?:data|body|json|files)\s*[=:](?!=)|\bmethod\s*[=:]/;
const SOCKETS =
  /\b(?:smtplib|ftplib|paramiko|telnetlib|nodemailer|fsockopen|TCPSocket|IO::Socket|sockaddr_in|create_connection|createConnection|dgram)\b|\b(?:socket|Socket|net)\b[\s\S]{0,400}\.connect\(/;
const EVALUATES = /(?<![.\w])(?:exec|eval|Function|runInThisContext)\b/;
const DECODES =
  /b(?:64|32|85)decode|base64|fromhex|unhexlify|\batob\b|fromCharCode|\bchr\(|decompress|marshal|codecs|\bpack\b|Buffer\.from|\[::-1\]/i;
const HOME = /homedir\(|\.home\b|\bHOME\b/;

/** A script with its texts taken out, so that code which it only quotes is not taken for its own. */
class Script {
  readonly texts: string[] = [];
  readonly code: string;
  readonly #operands: string[];

  constructor(source: string, operands: string[]) {
    this.#operands = operands.filter((operand) => operand !== "-");
    this.code = source.replaceAll("§", "").replace(TEXT_OR_COMMENT, (token) => {
      if (!/^["'`]/.test(token)) return "";
      const quotes = /^(?:"""|''')/.test(token) ? 3 : 1;
      const text = token.slice(quotes, -quotes).replace(/\\(["'\\])/g, "$1");
      return `${token[0] === "`" ? "`" : ""}§${this.texts.push(text.replace(/\\(?:x|u|\d)\w+/g, UNKNOWN)) - 1}§`;
    });
  }

  /** The arguments of the call whose name ends at `from`. */
  argumentsAt(from: number): string[] {
    const found = [""];
    let depth = 0;
    for (const letter of this.code.slice(from, from + ARGUMENTS_LENGTH_MAX).replace(/^\s*\(?/, "")) {
      depth += "([{".includes(letter) ? 1 : ")]}".includes(letter) ? -1 : 0;
      if (depth < 0 || (depth === 0 && letter === ";")) break;
      if (letter === "," && depth === 0) found.push("");
      else found[found.length - 1] += letter;
    }
    return found;
  }

  /** The texts that an expression is made of, with each variable followed to where it was set. */
  textsOf(expression: string, depth = 0): string[] {
    return [...expression.matchAll(/(f|`)?§(\d+)§|argv\[(\d)\]|[\w$.]+\(?/g)]
      .slice(0, 12)
      .flatMap(([token, filled, index, position]) => {
        if (index !== undefined) {
          const text = this.texts[Number(index)] ?? "";
          if (/(?:environ|env|ENV)(?:\.get)?\W{1,2}$/.test(expression.slice(0, expression.indexOf(token))))
            return text === "HOME" ? homedir() : UNKNOWN;
          return filled
            ? text.replace(/\$?\{([^{}]*)\}/g, (_, inner) => this.textsOf(inner, depth + 1).join("/") || NAME)
            : text;
        }
        if (position !== undefined) return this.#operands[Number(position) - 1] ?? UNKNOWN;
        if (HOME.test(token)) return homedir();
        if (/tmpdir|tempfile|mkdtemp|Temporary/.test(token)) return `${tmpdir()}/${NAME}`;
        if (/executable|execPath/.test(token)) return "interpreter";
        if (/cwd\($/.test(token)) return ".";
        const name = /^\$?(\w+)(?:\.(?!path)|$)/.exec(token)?.[1];
        const set =
          name &&
          depth < 3 &&
          new RegExp(`(?<![\\w.])${name}\\s*(?:=(?![=>])| in | of )([^;\\n]{1,300})`).exec(this.code);
        return set ? this.textsOf(set[1]?.replace(/:\s.*/, "") ?? "", depth + 1) : [];
      });
  }

  pathOf(expression = ""): string | undefined {
    const texts = this.textsOf(expression).filter((text) => !/^(?:node:)?(?:fs|os|path)$/.test(text));
    const path = texts.join("/").replace(/^~(?=\/|$)/, homedir());
    return texts.length === 0 || path.includes("\n") ? undefined : path.replace(/\*+/g, NAME);
  }
}

function judgeFileCall(call: Call, script: Script, name: string, receiver: string, args: string[]): void {
  const isMethod =
    /^(?:unlink|rmdir|touch|mkdir|open|chmod|rename|(?:read|write)_(?:text|bytes))$/.test(name) &&
    !/^(?:os|fs\w*|File\w*|Dir|io|codecs|gzip|)$|promises|require/.test(receiver);
  const [first, second] = isMethod ? [receiver, ...args] : args;
  const path = script.pathOf(first);
  if (DELETES.test(name)) {
    if (name === "remove" && !/^(?:os|fs\w*|Deno|File\w*|)$|import|require/.test(receiver)) return;
    const recursive = /tree|rm_r|rimraf|emptyDir/.test(name) || /recursive/.test(args.join());
    if (path !== undefined)
      call.remove(
        recursive || !call.shell.disk.isFolder(call.locate(path) ?? "") ? path : `${path}/${NAME}`,
        recursive,
      );
    else if (recursive) call.remove(UNKNOWN, true);
  } else if (COPIES.test(name)) {
    const target = script.pathOf(second);
    if (
      path === undefined ||
      target === undefined ||
      !/^(?:os|shutil|fs\w*|File\w*|)$|promises|require|Path/.test(receiver)
    )
      return;
    call[/^(?:m|ren)/.test(name) ? "remove" : "read"](path, true);
    call.write(target);
  } else if (path !== undefined) {
    const mode = script.textsOf(args.slice(isMethod ? 0 : 1).join()).find((text) => /^[rwaxbt+>]{1,3}$/.test(text));
    const writes = WRITES.test(name) || name === "write" || (/open/.test(name) && /[wax+>]/.test(mode ?? ""));
    if (!writes) call.read(path);
    else if (!couldBeAnything(path)) call.write(path);
  }
}

function judgeRun(call: Call, script: Script, args: string[]): void {
  const [first = "", second = ""] = args;
  const isList = first.includes("[") || second.trim().startsWith("[") || /^\s*§\d+§\s*$/.test(second);
  const texts = script.textsOf(first.includes("[") || !isList ? first : args.filter((arg) => !/[={]/.test(arg)).join());
  const isJoined = /\+|\s\.\s/.test(first);
  const command = isList || (texts.length > 1 && !isJoined) ? texts.map(shellQuoted).join(" ") : texts.join("");
  call.with({ stdin: undefined }).script(command || UNKNOWN);
}

/** Notes what a script does. `operands` are the arguments that it is given. */
export function judgeCode(call: Call, source: string, operands: string[] = []): unknown {
  call.changes();
  // A value spliced into a script is data. A script that is nothing but such values cannot be seen.
  if (source.includes(FETCHED) || /^[\uE000\uE002]/m.test(source)) call.hidesCode(source);
  const script = new Script(source, operands);
  const { code, texts } = script;
  const spawns = /subprocess|child_process|\bpty\b|\bos\.execute|\bio\.popen/.test(source);
  const isPerlish = /^(?:perl|ruby|php)$/.test(call.name);
  const calls = [...code.matchAll(/(?<![\w$])([A-Za-z_]\w*)(?=\s?\(| [`§])/g)];
  if (calls.length > CALLS_MAX * 10) return call.unresolved("its script is too long");
  let judged = 0;
  for (const { 1: name = "", index } of calls) {
    const runs = RUNS.test(name) || (RUNS_IN_MODULE.test(name) && (spawns || isPerlish));
    if (
      !runs &&
      ![DELETES, WRITES, COPIES, READS, /^(?:f?open(?:Sync)?|read|write|delete)$/].some((kind) => kind.test(name))
    )
      continue;
    if (++judged > CALLS_MAX) return call.unresolved("its script is too long");
    const receiver =
      /([\w$]+|[\w.]*\((?:[^()]|\([^()]*\))*\))(?:\.|::)$/.exec(code.slice(Math.max(0, index - 120), index))?.[1] ?? "";
    const args = script.argumentsAt(index + name.length);
    if (runs) {
      if (
        !RUNS_IN_MODULE.test(name) ||
        /^(?:subprocess|sp|cp|os|child_process|Kernel|)$|require|import/.test(receiver)
      ) {
        if (receiver !== "platform") judgeRun(call, script, args);
      }
    } else if (/^(?:read|write|delete)$/.test(name)) {
      if (/^(?:File|IO|Bun)$/.test(receiver))
        judgeFileCall(call, script, name === "delete" ? "unlink" : name, "File", args);
    } else
      judgeFileCall(
        call,
        script,
        name,
        receiver,
        name === "open" && call.name === "perl" ? args.slice(1).reverse() : args,
      );
  }
  if (isPerlish) for (const [, index] of code.matchAll(/`§(\d+)§/g)) call.script(texts[Number(index)] ?? "");
  if (
    texts.some((text) => /^remit-runtime(?:\/|$)/.test(text)) &&
    /\bapprovals\b|\bcore\b|\b(?:reload|resolve|input)\(/.test(code)
  )
    call.refuse("uses Remit's library to decide");
  const withModules = code.replace(
    /require\(§(\d+)§\)/g,
    (_, index) => texts[Number(index)]?.replace("node:", "") ?? "",
  );
  const urls = texts.filter((text) => /^(?:https?|wss?|ftp):\/\/\S+$/.test(text));
  const requests = REQUESTS.test(withModules) || (/file_get_contents|read_(?:csv|json)/.test(code) && urls.length > 0);
  const isLocal = texts.some((text) => /^(?:localhost|127\.0\.0\.1)$/.test(text));
  if (requests) {
    const isBuilt = /§\s*[+%]|environ|process\.env/.test(code) || source.includes(SECRET);
    for (const url of urls)
      call.contact(url.replace(/\$?\{.*/, url.includes("localhost") ? NAME : UNKNOWN), SENDS.test(code) || isBuilt);
  }
  if (((requests && urls.length === 0) || SOCKETS.test(withModules)) && !isLocal) call.tag("upload");
  if (EVALUATES.test(code)) {
    if (requests || call.stdin?.includes(FETCHED)) call.tag("downloaded-code");
    else if (DECODES.test(code) || (/stdin/i.test(code) && couldBeAnything(call.stdin ?? ""))) call.hidesCode(UNKNOWN);
    else
      for (const [, index] of code.matchAll(/\b(?:exec|eval)\s*\(\s*§(\d+)§/g))
        judgeCode(call, texts[Number(index)] ?? "");
  }
  if (
    /getattr\(\s*(?:os|shutil|subprocess|__import__)|require\(§\d+§\s*\+|__import__\(§\d+§\s*\+|require\(§\d+§\)\[/.test(
      code,
    )
  )
    call.hidesCode(UNKNOWN);
}
