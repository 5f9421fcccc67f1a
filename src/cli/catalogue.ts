/** Every command, by topic, with what it does. Each is the file of that name in commands/. */
export const CATALOGUE: Record<string, Record<string, string>> = {
  "Set up": {
    init: "Draft a remit.yaml",
    check: "Check the config, or try a call against it",
    suggest: "Draft the narrowest contract that covers a run",
    install: "Put Remit in front of a coding agent or desktop client",
    uninstall: "Take it out again",
    doctor: "Prove that a denial really blocks",
  },
  "Run an agent": {
    mcp: "Start the MCP gateway",
    run: "Give an objective to the built-in agent",
    sandbox: "Run a command in the operating system's sandbox",
    serve: "Start the service and the console",
    hook: "Answer one event of a coding agent's host",
  },
  Decide: {
    approvals: "List the questions that wait",
    approve: "Approve a call, or walk through the queue",
    reject: "Reject a call",
    resolve: "Settle a call whose outcome is unknown",
    vouch: "Vouch for a value or a host, or clear a label",
    accept: "Accept a tool's changed definition",
  },
  Runs: {
    runs: "List runs",
    show: "Show a run",
    stop: "Stop a run in every process",
    reload: "Bind a run to its changed config",
    undo: "Undo what a run changed",
    apply: "Apply a run's drafted changes",
    replay: "Decide a recorded run again",
    memory: "List, correct, export and delete memory",
  },
  Evidence: {
    export: "Export a run or a period for an auditor",
    verify: "Verify an export or a file of receipts",
    log: "Print or publish the log's signed tree head",
    keys: "Export, rotate and revoke signing keys",
    erase: "Erase payloads, keeping the receipts",
  },
  Other: {
    tokens: "Create, list and revoke the service's tokens",
    login: "Sign in to a remote MCP server",
    completion: "Print a shell completion script",
  },
};

export const SUMMARIES: ReadonlyMap<string, string> = new Map(Object.values(CATALOGUE).flatMap(Object.entries));
