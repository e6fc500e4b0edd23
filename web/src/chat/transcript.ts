// A session's stored events, arranged into the rows that a person reads. Pure.

import type { Call, EventOf, Question, SessionEvent, Settlement, Todo } from "../api/types";

export interface CallRow {
  kind: "call";
  call: Call;
  /** Only while it is open. */
  question?: Question;
  settlement?: Settlement;
  result?: EventOf<"tool_result">;
}

export type Row = {
  key: string;
  /** The event that gave the row its place. */
  seq: number;
} & (
  | { kind: "user"; message: EventOf<"user_message">; steered: boolean }
  | { kind: "reply"; message: EventOf<"assistant_message"> }
  | CallRow
  | { kind: "notice"; text: string }
  | { kind: "result"; message: EventOf<"schedule_result"> }
  | { kind: "end"; outcome: EventOf<"run_ended">; startedAt?: number }
);

export interface Transcript {
  rows: Row[];
  /** Messages that are stored, but that no run has taken up yet. */
  queued: EventOf<"user_message">[];
  running: boolean;
  asking: boolean;
  /** The key that the next reply will have, so that it keeps its place on the page once it is stored. */
  nextReplyKey: string;
  checklist?: Todo[];
  /** Where the latest run worked. Unknown if it started before these events. */
  workDir?: string;
}

/** `events` are the end of a session, and may begin in the middle of a run. */
export function arrange(events: SessionEvent[]): Transcript {
  const rows: Row[] = [];
  const queued = new Map<string, EventOf<"user_message">>();
  const calls = new Map<string, CallRow>();
  const asked = new Map<string, CallRow>();
  const open = new Map<string, number | undefined>();
  /** The run that started last, until the model replies in it. */
  let silent: string | undefined;
  let nextReplyKey = "reply";
  let checklist: Todo[] | undefined;
  let workDir: string | undefined;

  for (const event of events) {
    const { seq = 0, run_id: run } = event;
    const place = { seq, key: String(seq) };
    const addCall = (call: Call, index = 0) => {
      const row = { kind: "call" as const, seq, key: `${seq}.${index}`, call };
      rows.push(row);
      calls.set(call.id, row);
      return row;
    };
    const callOf = (id: string, tool: string): CallRow =>
      calls.get(id) ?? addCall({ id, tool, arguments: "" });
    // A message is shown where the model came to read it, which is after any reply that was under way.
    const takeUp = (steered: boolean) => {
      const message = queued.get(run);
      if (message) rows.push({ kind: "user", seq, key: String(message.seq), message, steered });
      queued.delete(run);
    };
    const underWay = () => open.set(run, open.get(run));

    switch (event.type) {
      case "user_message":
        queued.set(run, event);
        break;
      case "run_started":
        takeUp(false);
        open.set(run, event.at);
        silent = run;
        workDir = event.work_dir;
        nextReplyKey = `reply${seq}`;
        if (checklist?.every((item) => item.status === "done")) checklist = undefined;
        break;
      case "joined":
        takeUp(true);
        break;
      case "assistant_message":
        underWay();
        silent = undefined;
        if (event.text.trim() || event.reasoning)
          rows.push({ kind: "reply", seq, key: nextReplyKey, message: event });
        nextReplyKey = `reply${seq}`;
        event.calls.forEach(addCall);
        break;
      case "question": {
        underWay();
        const row = callOf(event.question.call_id, event.question.tool);
        row.question = event.question;
        asked.set(event.question.id, row);
        break;
      }
      case "question_settled": {
        const row = asked.get(event.question_id);
        if (row) Object.assign(row, { question: undefined, settlement: event.settlement });
        asked.delete(event.question_id);
        break;
      }
      case "tool_result":
        underWay();
        callOf(event.call_id, event.tool).result = event;
        checklist = event.display?.todo ?? checklist;
        break;
      case "notice":
        rows.push({ kind: "notice", ...place, text: event.text });
        break;
      case "schedule_result":
        rows.push({ kind: "result", ...place, message: event });
        break;
      case "run_ended":
        takeUp(false);
        // Errand's own words, as after `/compact`.
        if (silent === run && event.status === "done" && event.text)
          rows.push({ kind: "notice", seq, key: `${seq}.said`, text: event.text });
        rows.push({ kind: "end", ...place, outcome: event, startedAt: open.get(run) });
        open.delete(run);
        break;
    }
  }
  const running = open.size + queued.size > 0;
  return {
    rows,
    queued: [...queued.values()],
    running,
    asking: asked.size > 0,
    nextReplyKey,
    checklist,
    workDir,
  };
}
