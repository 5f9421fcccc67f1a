// Programs that talk to other machines.
import { basename } from "node:path";
import { type Call, isLoopback, type Program } from "../call.ts";
import { couldBeAnything, FETCHED, UNKNOWN } from "../values.ts";
import { land } from "./files.ts";

const CURL_SENDS =
  "-d -F -T --data --data-raw --data-binary --data-ascii --data-urlencode --json --form --form-string --upload-file --url-query";
const CURL_REROUTES =
  "-x -K --proxy --config --resolve --connect-to --unix-socket --socks5 --socks5-hostname --preproxy --doh-url";
const CURL_WRITES = "-o -D -c --output --dump-header --cookie-jar --trace --trace-ascii --stderr";
const CURL_HEADERS = "-H -u -b -A -e --header --user --cookie --user-agent --referer --oauth2-bearer";
const CURL_VALUED = `${CURL_SENDS} ${CURL_REROUTES} ${CURL_WRITES} ${CURL_HEADERS} -X -m -w -r -C -E --request --url --max-time
  --connect-timeout --retry --retry-delay --retry-max-time --write-out --output-dir --cacert --cert --key --proto --max-redirs --limit-rate`;
const WGET_SENDS = "--post-data --post-file --body-data --body-file";

const isLocal = (url: string) => isLoopback(URL.parse(url.includes("://") ? url : `http://${url}`)?.hostname ?? "");
const fileNameOf = (url: string) => basename(url.replace(/[?#].*/s, "")) || "index.html";
/** A server on this machine is the user's own, so what it answers is not downloaded code. */
const answerFrom = (urls: string[]) => (urls.every(isLocal) ? UNKNOWN : FETCHED);

function curl(call: Call): string {
  const options = call.options(CURL_VALUED);
  const urls = [...options.operands, ...options.values("--url")];
  const [data, headers] = [options.values(CURL_SENDS), options.values(CURL_HEADERS)];
  const files = [...data, ...headers].flatMap((value) => /^(?:[\w[\]-]*=?)?[@<]([^;]+)/.exec(value)?.[1] ?? []);
  for (const path of [...files, ...options.values("-T -K --upload-file --config")]) call.read(path);
  const method = options.value("-X --request") ?? "GET";
  const sends =
    data.length + files.length > 0 || !/^(?:GET|HEAD|OPTIONS)$/i.test(method) || headers.some(couldBeAnything);
  for (const url of urls) call.contact(url, sends);
  if (options.values(CURL_REROUTES).length > 0) call.tag("upload");
  const named = options.has("-O --remote-name --remote-name-all") ? urls.map(fileNameOf) : [];
  for (const path of [...options.values(CURL_WRITES), ...named])
    call.in(options.value("--output-dir")).write(path, { content: answerFrom(urls) });
  return answerFrom(urls);
}

function wget(call: Call): string {
  const options = call.options(
    `${WGET_SENDS} -O -P -o -i -e -t -T -U -d --output-document --directory-prefix --header --method --timeout --tries`,
  );
  const urls = options.has("-i -e --input-file --execute") ? [UNKNOWN] : options.operands;
  for (const path of options.values("-i --post-file --body-file --input-file")) call.read(path);
  const sends =
    options.has(`${WGET_SENDS} --method`) || options.values("-U --header --user-agent").some(couldBeAnything);
  for (const url of urls) call.contact(url, sends);
  const named = options.values("-O -o --output-document");
  for (const path of named.length > 0 || options.has("--spider") ? named : urls.map(fileNameOf)) {
    call.in(options.value("-P --directory-prefix")).write(path, { content: answerFrom(urls) });
  }
  return answerFrom(urls);
}

function httpie(call: Call): string {
  const { operands } = call.options("-a -o --auth --output");
  const method = /^[A-Z]+$/.test(operands[0] ?? "") ? operands.shift() : "GET";
  const [url = "", ...items] = operands;
  for (const item of items) call.read(/@(.+)/.exec(item)?.[1] ?? "");
  call.contact(url, method !== "GET" || items.length > 0 || call.stdin !== undefined);
  return answerFrom([url]);
}

const remoteHost = (path: string) => /^(?:\w+:\/\/)?(?:[^@/:]+@)?([^/:]+):/.exec(path)?.[1];

function copyAcross(call: Call): void {
  const options = call.options(
    call.name === "scp"
      ? "-P -i -o -F -J -l -S"
      : "-e -f --rsh --exclude --include --filter --exclude-from --files-from",
  );
  const sources = [...options.operands];
  const target = sources.pop() ?? "";
  const hosts = options.operands.flatMap((path) => remoteHost(path) ?? []);
  if (hosts.length > 0 || couldBeAnything(target))
    call.tag(remoteHost(target) ? "upload" : "remote", ...hosts.map((host) => `ssh://${host}`));
  for (const source of sources.filter((path) => !remoteHost(path))) {
    call[options.has("--remove-source-files") ? "remove" : "read"](source, true);
    if (!remoteHost(target)) land(call, source, source.endsWith("/") ? target : `${target}/${basename(source)}`);
  }
  if (remoteHost(target)) return;
  if (call.args.some((arg) => arg.startsWith("--del"))) call.remove(`${target}/`, true);
  else call.write(target);
}

export const NETWORK: Record<string, Program> = {
  curl,
  "wget wget2 aria2c": wget,
  "http https xh lynx w3m links": httpie,
  "scp rsync": copyAcross,
  ssh(call) {
    const [host = ""] = call.options("-p -i -o -l -F -J -L -R -D -W -b -c -E", true).operands;
    call.tag("remote", `ssh://${host.replace(/.*@/, "")}`);
    return FETCHED;
  },
  "nc ncat netcat telnet socat"(call) {
    const options = call.options("-w -p -e -c -s -q -i -x");
    const [host = ""] = options.operands;
    if (options.has("-l -e -c -x --exec --sh-exec --listen") || call.name === "socat") call.tag("upload");
    else call.contact(`tcp://${host}`, true);
    return FETCHED;
  },
  // A name that is looked up reaches whoever runs its domain, and so can carry data.
  "dig nslookup host ping ping6 traceroute whois"(call) {
    const names = call
      .options("-c -W -w -t -i -s")
      .operands.filter((word) => couldBeAnything(word) || /^[^+].*\./.test(word));
    for (const name of names) call.contact(`https://${name.replace(/^@/, "")}/`);
    return FETCHED;
  },
  "open xdg-open"(call) {
    for (const word of call.options("-a").operands) call[word.includes("://") ? "contact" : "read"](word);
    call.changes();
  },
  openssl(call) {
    for (const [at, arg] of call.args.entries()) {
      const option = call.args[at - 1] ?? "";
      if (option === "-connect") call.contact(`tcp://${arg}`, true);
      else if (/^-(?:key)?out$/.test(option)) call.write(arg);
      else call.mention(arg);
    }
  },
};
