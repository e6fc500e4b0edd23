// The shapes of the HTTP API, as docs/api.md gives them.

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cache_write_tokens: number;
  cache_hit_tokens: number;
  cost_usd: number | null;
}

export interface Outcome {
  status: "running" | "waiting" | "done" | "failed" | "cancelled";
  text: string;
  model: string | null;
  usage: Usage;
  error?: { code: string; message: string };
  stopped?: "round_limit" | "repeating" | "output_limit" | "refused";
}

export interface Settings {
  model: string;
  reasoning: string;
  permissions: string;
  work_dir: string | null;
  guide: boolean;
  persona?: string | null;
}

export interface Session extends Settings {
  id: string;
  title: string;
  updated_at: number;
  run_id: string | null;
  front_end: string | null;
  waiting: boolean;
  /** Results of schedules that nobody has seen. */
  unread: number;
  schedules: number;
  tokens: number;
  cost_usd: number | null;
}

export interface Paged {
  next_cursor: string | null;
}

export interface Hit {
  session_id: string;
  title: string;
  seq: number;
  at: number;
  role: "user" | "assistant";
  snippet: { text: string; matched: boolean }[];
}

export interface Grant {
  tool: string;
  dir: string;
  scope: string;
}

export interface Prompt {
  question: string;
  options: string[];
  multiple: boolean;
}

export type Question = {
  id: string;
  session_id: string;
  origin: string;
  call_id: string;
  tool: string;
  expires_at: number;
  subagent?: string;
} & (
  | { kind: "confirm"; summary: string; details: string[]; diff?: string; grant?: Grant }
  | { kind: "ask_user"; questions: Prompt[] }
  | { kind: "secret"; name: string; purpose: string; replaces: boolean }
);

export type Answer =
  | { decision: "approve" | "always" | "deny"; reason?: string }
  | { answers: (string | string[])[] }
  | { secret: string };

export interface Settlement {
  outcome: "approved" | "granted" | "denied" | "answered" | "replied" | "stored" | "expired" | "withdrawn";
}

export interface Call {
  id: string;
  tool: string;
  arguments: string;
}

export interface Todo {
  text: string;
  status: "pending" | "in_progress" | "done";
}

export type SessionEvent = { seq?: number; at: number; run_id: string } & (
  | { type: "user_message"; text: string; attachments?: string[]; author?: string }
  | { type: "joined"; into: string }
  | { type: "run_started"; work_dir: string }
  | { type: "skill"; name: string }
  | { type: "model_selected"; model: string }
  | { type: "text_delta"; text: string }
  | { type: "reasoning_delta"; text: string }
  | { type: "withdrawn" }
  | { type: "assistant_message"; text: string; reasoning: string; calls: Call[] }
  | { type: "tool_started"; call_id: string }
  | { type: "tool_output"; call_id: string; text: string }
  | {
      type: "tool_result";
      call_id: string;
      tool: string;
      text: string;
      is_error: boolean;
      display: { diff?: string; todo?: Todo[]; file?: string } | null;
    }
  | { type: "question"; question: Question }
  | { type: "question_settled"; question_id: string; settlement: Settlement }
  | { type: "notice"; text: string }
  | { type: "schedule_result"; schedule_id: string; title: string; text: string; failed: boolean }
  | ({ type: "run_ended" } & Outcome)
);

export type EventOf<T extends SessionEvent["type"]> = Extract<SessionEvent, { type: T }>;

export interface Cooldown {
  model: string;
  until: number;
  reason: string;
}

export interface Preset {
  name: string;
  kind: string;
  base_url: string;
  needs_key: boolean;
}

export interface Provider {
  name: string;
  preset: string | null;
  kind: string;
  base_url: string;
  key: "environment" | "stored" | "none";
  key_name: string | null;
  detected: boolean;
}

export interface Priced {
  context_window: number | null;
  input_price: number | null;
  output_price: number | null;
}

export interface Model extends Priced {
  name: string;
  tier: string;
  cooldown: Cooldown | null;
}

export interface Catalog {
  presets: Preset[];
  providers: Provider[];
  models: Model[];
  problems: string[];
}

export interface ProviderTest {
  ok: boolean;
  message: string;
  models: (Priced & { id: string })[];
}

export interface Tally {
  calls: number;
  input_tokens: number;
  output_tokens: number;
  cache_hit_tokens: number;
  cost_usd: number | null;
  unpriced_tokens: number;
}

export type Allowance = Tally & { cap_usd: number; cap_tokens: number };
export type ModelTally = Tally & { model: string };

export interface UsageReport {
  timezone: string;
  since: string;
  today: Allowance;
  guests_today: Allowance;
  total: Tally;
  models: ModelTally[];
  days: (Tally & { date: string; models: ModelTally[] })[];
}

export interface Bot {
  platform: string;
  state: "connecting" | "connected" | "reconnecting" | "stopped";
  name: string | null;
  link: string | null;
}

export interface Paired {
  platform: string;
  id: string;
  name: string;
  is_group: boolean;
  role: "owner" | "guest";
  /** `null` for an owner who is listed in config.toml. */
  paired_at: number | null;
}

export interface DaemonStatus {
  chat: { bots: Bot[]; paired: Paired[] };
  version: string;
  pid: number;
  url: string;
  home: string;
  models: string[];
  cooldowns: Cooldown[];
  sandbox: string;
  problems: string[];
}

export interface Tool {
  name: string;
  kind: "core" | "deferred" | "script" | "api" | "ext" | "mcp";
  description: string;
  /** A valid JSON Schema, of which only these parts are shown. */
  parameters: {
    properties?: Record<string, { type?: string | string[]; description?: string; enum?: unknown[] }>;
    required?: string[];
  };
  problem: string | null;
}

export interface McpServer {
  name: string;
  target: string;
  state: "starting" | "ready" | "failed" | "needs_sign_in" | "disabled";
  tools: string[];
  problems: string[];
}

export interface Skill {
  name: string;
  description: string;
  path: string;
  manual: boolean;
  problem: string | null;
}

export interface Note {
  id: number;
  text: string;
  pinned: boolean;
  updated_at: number;
}

export interface Command {
  name: string;
  about: string;
  argument: string | null;
  is_message?: boolean;
}

/** A conversation in Telegram or Discord. */
export interface Chat {
  id: string;
  platform: string;
  title: string;
  is_group: boolean;
  role: "owner" | "guest";
}

export interface Firing {
  id: number;
  due_at: number;
  manual: boolean;
  status: "running" | "done" | "quiet" | "failed" | "cancelled" | "missed" | "skipped";
  /** Markdown if it is done, else plain. */
  text: string;
  denied: string[];
  usage: Usage;
  run_session_id: string | null;
  delivery: "none" | "pending" | "delivered" | "failed" | "unread" | "read";
  delivery_error: string | null;
}

export interface Schedule {
  id: string;
  title: string;
  kind: "task" | "reminder";
  text: string;
  cron: string | null;
  at: number | null;
  zone: string | null;
  check: string | null;
  tools: string[];
  hosts: string[];
  secrets: string[];
  network: boolean;
  budget_usd: number;
  budget_tokens: number;
  when: string;
  state: "active" | "paused" | "done";
  problem: string | null;
  next: number[];
  last: Firing | null;
  session_id: string;
  chat: string | null;
  work_dir: string;
  model: string | null;
}

export interface Job {
  id: string;
  kind: "command" | "subagent" | "firing";
  background: boolean;
  title: string;
  session_id: string;
  run_session_id: string | null;
  started_at: number;
}
