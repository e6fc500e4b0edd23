// A model on loopback that speaks chat completions. The test writes its replies, piece by piece.

import { EventEmitter, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { MEDIA_ROUTES } from "./media";

export const KEY = "sk-scripted-0123456789abcdef";
const MODELS = ["atlas-large", "atlas-mini"];

interface Message {
  role: string;
  content: string | { type: string; text?: string }[] | null;
  tool_calls?: { id: string }[];
  tool_call_id?: string;
}

interface Request {
  model: string;
  stream: boolean;
  messages: Message[];
}

/** What strict providers refuse. */
function fault({ model, stream, messages }: Request): string | undefined {
  if (!MODELS.includes(model) || !stream) return "an unknown model, or no stream";
  if (messages[0]?.role !== "system") return "no system prompt";
  const open = new Set<string | undefined>();
  for (const [at, message] of messages.entries()) {
    if (message.role === "tool") {
      if (!open.delete(message.tool_call_id)) return `message ${at} is the result of no open call`;
    } else if (open.size) return `message ${at} follows a call that has no result`;
    else if (message.role === messages[at - 1]?.role) return `message ${at} repeats a role`;
    else if (!message.content?.length && !message.tool_calls?.length) return `message ${at} is empty`;
    for (const call of message.tool_calls ?? []) open.add(call.id);
  }
  return open.size || messages.at(-1)?.role === "assistant" ? "nothing to reply to" : undefined;
}

let calls = 0;

/** One request, and its reply. */
export class Turn {
  readonly closed: Promise<unknown>;

  constructor(
    readonly request: Request,
    private readonly response: ServerResponse,
  ) {
    this.closed = once(response, "close");
  }

  /** The text of the last message. */
  get heard() {
    const content = this.request.messages.at(-1)?.content ?? "";
    return typeof content === "string"
      ? content
      : content.map((part) => part.text ?? `[${part.type}]`).join("\n");
  }

  private chunk(fields: object) {
    if (!this.response.headersSent) this.response.writeHead(200, { "Content-Type": "text/event-stream" });
    const chunk = {
      id: "c",
      object: "chat.completion.chunk",
      created: 1,
      model: this.request.model,
      ...fields,
    };
    this.response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  }

  private delta(delta: object, finish_reason: string | null = null) {
    this.chunk({ choices: [{ index: 0, delta, finish_reason }] });
    return this;
  }

  private finish(reason: string) {
    const usage = { prompt_tokens: 2000, completion_tokens: 100, total_tokens: 2100 };
    this.delta({}, reason).chunk({
      choices: [],
      usage: { ...usage, prompt_tokens_details: { cached_tokens: 1500 } },
    });
    this.response.end("data: [DONE]\n\n");
  }

  think(text: string) {
    return this.delta({ reasoning_content: text });
  }

  say(text: string) {
    return this.delta({ content: text });
  }

  end(text = "") {
    this.say(text).finish("stop");
  }

  /** Ends the reply with these calls. */
  call(...wanted: [name: string, args: object][]) {
    const tool_calls = wanted.map(([name, args], index) => ({
      index,
      id: `call_${++calls}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    this.delta({ tool_calls }).finish("tool_calls");
  }

  fail(status: number, message: string) {
    refuse(this.response, status, message);
  }
}

function refuse(response: ServerResponse, status: number, message: string) {
  response
    .writeHead(status, { "Content-Type": "application/json" })
    .end(JSON.stringify({ error: { message } }));
}

export class Model {
  url = "";
  /** Answers every request by itself while it is set. */
  always?: (turn: Turn) => void;
  private readonly faults: string[] = [];
  private readonly waiting: Turn[] = [];
  private readonly arrivals = new EventEmitter();
  private readonly server = createServer((request, response) => void this.serve(request, response));

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Returns all that was wrong: bad requests, and those that the test did not expect. */
  stop() {
    this.server.close().closeAllConnections();
    return [...this.faults, ...this.waiting.map((turn) => `an unexpected request: ${turn.heard}`)];
  }

  async next(): Promise<Turn> {
    for (;;) {
      const turn = this.waiting.shift();
      if (turn) return turn;
      await once(this.arrivals, "turn", { signal: AbortSignal.timeout(30_000) });
    }
  }

  private async serve(request: IncomingMessage, response: ServerResponse) {
    const route = `${request.method} ${request.url}`;
    const made = MEDIA_ROUTES[route];
    if (!made && route !== "GET /v1/models" && route !== "POST /v1/chat/completions") {
      this.faults.push(`a request for ${route}`);
      return refuse(response, 404, "No such route.");
    }
    if (request.headers.authorization !== `Bearer ${KEY}`)
      return refuse(response, 401, "Incorrect API key provided.");
    if (made) return request.resume().on("end", () => response.end(made));
    if (request.method === "GET") {
      const data = MODELS.map((id) => ({ id, object: "model", created: 1, owned_by: "script" }));
      return response
        .writeHead(200, { "Content-Type": "application/json" })
        .end(JSON.stringify({ object: "list", data }));
    }
    const turn = new Turn((await json(request)) as Request, response);
    const wrong = fault(turn.request);
    if (wrong) {
      this.faults.push(wrong);
      return turn.fail(400, wrong);
    }
    if (this.always) return this.always(turn);
    this.waiting.push(turn);
    this.arrivals.emit("turn");
  }
}
