// One open session: its past from the history, and its present from the event stream.

import { batch, computed, effect, signal, untracked } from "@preact/signals";
import { call, get, hasCode, url } from "../api/client";
import { follow } from "../api/stream";
import type { Paged, Session, SessionEvent } from "../api/types";
import { reconnections, visible } from "../app/connection";
import { recent, schedulesChanged } from "../app/store";
import { announce } from "../ui/toast";
import { arrange } from "./transcript";

/** About two screens of messages at first; then larger steps. */
const FIRST_PAGE = 60;
const LATER_PAGE = 500;
/** Of a running command's output, the end is kept. */
const LIVE_OUTPUT_CHARS = 20_000;
const NO_REPLY = { text: "", reasoning: "" };

interface History extends Paged {
  events: SessionEvent[];
  after: number;
}

export class Conversation {
  readonly path: string;
  readonly session = signal<Session | undefined>(undefined);
  readonly error = signal<unknown>(undefined);
  readonly loaded = signal(false);
  private readonly events = signal<SessionEvent[]>([]);
  readonly transcript = computed(() => arrange(this.events.value));
  /** The cursor of the events before those loaded. */
  readonly earlier = signal<string | null>(null);
  /** The reply that is arriving. */
  readonly reply = signal(NO_REPLY);
  /** What each running call has printed, by its id. */
  readonly outputs = signal<Record<string, string>>({});
  /** The files of each run that can be undone, by its id. */
  readonly edits = signal<Record<string, string[]>>({});
  /** Counts the messages sent from this page. */
  readonly sent = signal(0);
  /** Counts the events after which other background jobs may be running. */
  readonly steps = signal(0);

  private after = 0;
  private arrived: (SessionEvent | "opened")[] = [];
  private loadingEarlier?: Promise<void>;

  constructor(readonly id: string) {
    this.path = url`/v1/sessions/${id}`;
  }

  /** Keeps up with the session while the tab is in view, until the returned function is called. */
  open(): () => void {
    const unwatch = reconnections.subscribe(() => this.load());
    const stop = effect(() => {
      void reconnections.value;
      return this.loaded.value && visible.value && !this.error.value
        ? untracked(() => this.listen())
        : undefined;
    });
    const read = effect(() => {
      const listed = recent.data.value?.sessions.find(({ id }) => id === this.id);
      const unread = (listed ?? this.session.value)?.unread;
      if (unread && this.loaded.value && visible.value)
        untracked(() => this.markRead(!!listed).catch(() => {}));
    });
    return () => {
      unwatch();
      stop();
      read();
    };
  }

  private async markRead(isListed: boolean) {
    await call("POST", `${this.path}/read`);
    if (isListed) await recent.reload();
  }

  async load() {
    if (this.loaded.peek()) return this.refresh();
    this.error.value = undefined;
    try {
      await this.loadLatest();
    } catch (error) {
      this.error.value = error;
      return;
    }
    await this.loadLastRun().catch(() => {});
  }

  private async loadLatest() {
    const [history] = await Promise.all([
      get<History>(`${this.path}/history?limit=${FIRST_PAGE}`),
      this.refresh(),
    ]);
    if (this.loaded.value) return;
    this.after = history.after;
    batch(() => {
      this.events.value = history.events;
      this.earlier.value = history.next_cursor;
      this.error.value = undefined;
      this.loaded.value = true;
    });
  }

  /** The directory and the checklist of a long run may lie before the latest page. */
  private loadLastRun() {
    return this.loadWhile(() => !this.transcript.value.workDir);
  }

  /** `inheritedDir`, once it is known. It fails rather than let a message run somewhere else. */
  async dirForMessage() {
    if (!this.loaded.value) await this.loadLatest();
    this.session.value ??= await get<Session>(this.path);
    await this.loadLastRun();
    return this.inheritedDir;
  }

  /** A terminal names its directory with each message, and not in the session. The work goes on there. */
  get inheritedDir() {
    const session = this.session.value;
    return session && !session.work_dir && session.front_end !== "chat"
      ? this.transcript.value.workDir
      : undefined;
  }

  /** What no event tells: the title, the totals and what can be undone. A failure keeps what is known. */
  async refresh() {
    try {
      const [session, { edits }] = await Promise.all([
        get<Session>(this.path),
        get<{ edits: { run_id: string; paths: string[] }[] }>(`${this.path}/edits`),
      ]);
      this.session.value = session;
      this.edits.value = Object.fromEntries(edits.map((edit) => [edit.run_id, edit.paths]));
    } catch (error) {
      if (hasCode(error, "not_found")) this.error.value = error;
    }
  }

  async loadWhile(needsMore: () => boolean) {
    while (this.earlier.value && needsMore()) {
      this.loadingEarlier ??= this.loadPage(this.earlier.value).finally(() => {
        this.loadingEarlier = undefined;
      });
      await this.loadingEarlier;
    }
  }

  private async loadPage(cursor: string) {
    const page = await get<History>(this.path + url`/history?limit=${LATER_PAGE}&cursor=${cursor}`);
    batch(() => {
      this.events.value = [...page.events, ...this.events.value];
      this.earlier.value = page.next_cursor;
    });
  }

  private listen() {
    const queue = (arrival: SessionEvent | "opened") => {
      if (this.arrived.push(arrival) === 1) requestAnimationFrame(() => batch(() => this.show()));
    };
    return follow<SessionEvent>({
      path: () => `${this.path}/events?after=${this.after}`,
      opened: () => queue("opened"),
      received: (event) => {
        if (event.seq !== undefined && event.seq <= this.after) return;
        this.after = event.seq ?? this.after;
        queue(event);
      },
      broken: (error) => {
        if (hasCode(error, "not_found")) this.error.value = error;
      },
    });
  }

  /** Applies all that has arrived since the last frame. */
  private show() {
    const arrived = this.arrived.splice(0);
    const events = arrived.filter((event) => event !== "opened");
    for (const arrival of arrived) {
      // A new stream sends the reply so far from its start.
      if (arrival === "opened") this.reply.value = NO_REPLY;
      else this.apply(arrival);
    }
    const stored = events.filter((event) => event.seq !== undefined);
    if (stored.length) this.events.value = [...this.events.value, ...stored];
    if (stored.some((event) => event.type === "tool_result" && event.tool.startsWith("background_")))
      this.steps.value++;
    // A result is stored a moment before it counts as unread.
    if (stored.some(({ type }) => type === "schedule_result")) void schedulesChanged();
    if (stored.some(({ type }) => type === "run_started" || type === "run_ended")) {
      this.steps.value++;
      void this.refresh();
      void recent.reload();
    }
  }

  private apply(event: SessionEvent) {
    const [reply, outputs] = [this.reply.value, this.outputs.value];
    switch (event.type) {
      case "text_delta":
        this.reply.value = { ...reply, text: reply.text + event.text };
        break;
      case "reasoning_delta":
        this.reply.value = { ...reply, reasoning: reply.reasoning + event.text };
        break;
      case "withdrawn":
      case "assistant_message":
        this.reply.value = NO_REPLY;
        this.outputs.value = {};
        break;
      case "tool_started":
        this.outputs.value = { ...outputs, [event.call_id]: "" };
        break;
      case "tool_output": {
        const text = (outputs[event.call_id] ?? "") + event.text;
        this.outputs.value = { ...outputs, [event.call_id]: text.slice(-LIVE_OUTPUT_CHARS) };
        break;
      }
      case "question":
        announce(
          event.question.kind === "confirm" ? "Errand needs your approval." : "Errand has a question.",
        );
        break;
      case "schedule_result":
        announce(event.text);
        break;
      case "run_ended":
        announce(
          event.status === "cancelled"
            ? "Stopped."
            : (event.error?.message ?? `Errand replied: ${event.text}`),
        );
        break;
    }
  }
}
