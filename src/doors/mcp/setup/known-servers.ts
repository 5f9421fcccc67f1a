// What the tools of widely used servers do, model-reviewed against each server's source or reference.
// A name may hold `*`; the first that fits wins. Arguments that an installed version lacks are left out of a draft.
import type { ToolSpec } from "../../../config/sections/tools.ts";

export interface KnownServer {
  title: string;
  /** Held against its command line, its URL and the name that it gives itself. */
  sign: RegExp;
  /** Tools' names, separated by spaces; their description; and what a reader should know. */
  tools: [names: string, spec: ToolSpec, note?: string][];
}

const REPOSITORY = ["owner", "repo"];

export const KNOWN_SERVERS: KnownServer[] = [
  {
    title: "filesystem",
    sign: /server-filesystem|secure-filesystem-server|mcp\/filesystem/,
    tools: [
      [
        "read_file read_text_file read_media_file list_directory list_directory_with_sizes directory_tree search_files get_file_info",
        { effect: "read", paths: ["path"] },
      ],
      ["read_multiple_files", { effect: "read", paths: ["paths"] }],
      ["list_allowed_directories", { effect: "read" }],
      ["write_file edit_file create_directory", { effect: "reversible", paths: ["path"] }],
      ["move_file", { effect: "reversible", paths: ["source", "destination"] }],
    ],
  },
  {
    title: "memory",
    sign: /server-memory|memory-server|mcp\/memory/,
    tools: [
      ["read_graph search_nodes open_nodes", { effect: "read" }],
      [
        "create_entities create_relations add_observations",
        { effect: "reversible" },
        "later conversations read what it saves",
      ],
      ["delete_entities", { effect: "irreversible", targets: ["entityNames"], destructive: true }],
      ["delete_observations", { effect: "irreversible", targets: ["deletions.entityName"], destructive: true }],
      ["delete_relations", { effect: "irreversible", targets: ["relations.from", "relations.to"], destructive: true }],
    ],
  },
  {
    title: "GitHub",
    sign: /server-github|github-mcp-server|githubcopilot\.com/,
    tools: [
      ["get_secret_scanning_alert list_secret_scanning_alerts", { effect: "read", private: true }],
      [
        "get_me get_file_contents get_issue get_pull_request get_pull_request_files get_pull_request_status get_pull_request_comments get_pull_request_reviews issue_read pull_request_read list_commits list_issues list_pull_requests search_code search_issues search_repositories search_users actions_get actions_list get_* list_* search_* *_read",
        { effect: "read" },
      ],
      ["merge_pull_request", { effect: "irreversible", targets: REPOSITORY, tags: ["merge"] }],
      [
        "actions_run_trigger run_workflow rerun_*",
        { effect: "irreversible", targets: REPOSITORY, tags: ["deployment"] },
      ],
      ["delete_file delete_*", { effect: "irreversible", targets: REPOSITORY, destructive: true }],
      ["create_gist update_gist create_repository", { effect: "irreversible", outbound: true }, "may be public"],
      [
        "add_issue_comment create_branch create_issue create_or_update_file create_pull_request create_pull_request_review fork_repository issue_write push_files update_issue update_pull_request_branch add_* assign_* create_* update_* *_write",
        { effect: "irreversible", targets: REPOSITORY, outbound: true },
      ],
    ],
  },
  {
    title: "Slack",
    sign: /server-slack|Slack MCP Server|mcp\/slack/,
    tools: [
      ["slack_list_channels", { effect: "read" }],
      [
        "slack_get_channel_history slack_get_thread_replies slack_get_users slack_get_user_profile",
        { effect: "read", private: true },
      ],
      ["slack_post_message slack_reply_to_thread", { effect: "irreversible", targets: ["channel_id"], outbound: true }],
      ["slack_add_reaction", { effect: "reversible", targets: ["channel_id"] }],
    ],
  },
  {
    title: "PostgreSQL",
    sign: /server-postgres|example-servers\/postgres|mcp\/postgres/,
    tools: [
      [
        "query",
        { effect: "irreversible", private: true },
        "a COMMIT ends its read-only transaction: make it a read only if its database role cannot write",
      ],
    ],
  },
  {
    title: "Playwright",
    sign: /@playwright\/mcp|playwright-mcp|mcp\/playwright|\bPlaywright\b/,
    tools: [
      ["browser_navigate browser_tabs", { effect: "read", targets: ["url"] }],
      [
        "browser_snapshot browser_take_screenshot browser_find browser_console_messages browser_network_request browser_network_requests browser_pdf_save",
        { effect: "reversible", paths: ["filename"] },
        "may save a file",
      ],
      [
        "browser_navigate_back browser_wait_for browser_hover browser_resize browser_close browser_emulate_media browser_generate_locator browser_verify_element_visible browser_verify_list_visible browser_verify_text_visible browser_verify_value",
        { effect: "read" },
      ],
      [
        "browser_cookie_get browser_cookie_list browser_*storage_get browser_*storage_list",
        { effect: "read", private: true },
      ],
      [
        "browser_storage_state",
        { effect: "irreversible", paths: ["filename"], private: true },
        "saves the browser's logins",
      ],
      ["browser_file_upload browser_drop", { effect: "irreversible", paths: ["paths"], outbound: true }],
      [
        "browser_evaluate browser_run_code_unsafe browser_run_code*",
        { effect: "irreversible", outbound: true, tags: ["code"] },
        "runs any code",
      ],
      [
        "browser_click browser_type browser_fill_form browser_select_option browser_press_key browser_drag browser_handle_dialog browser_*",
        { effect: "irreversible", outbound: true },
        "may submit, buy or delete",
      ],
    ],
  },
];
