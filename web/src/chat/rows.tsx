// The rows of a transcript other than tool calls: messages, replies, schedules' results and the end of a turn.

import { CalendarClock, ChevronRight, Undo2 } from "lucide-preact";
import { memo } from "preact/compat";
import { useState } from "preact/hooks";
import { call, url } from "../api/client";
import { useAction } from "../api/resource";
import type { EventOf, Outcome } from "../api/types";
import { Exact } from "../text/Code";
import { compact, counted, dollars, modelId, percent } from "../text/format";
import { Markdown } from "../text/Markdown";
import { CopyButton } from "../ui/buttons";
import { confirm } from "../ui/Dialog";
import { Folded } from "../ui/Folded";
import { Time } from "../ui/session";
import { Problem } from "../ui/states";
import { toast } from "../ui/toast";
import { StoredFile } from "./attachments";
import type { Conversation } from "./conversation";
import { send } from "./draft";

/** A longer message, such as a pasted log, is folded. */
const FOLDED_CHARS = 1500;

export const UserMessage = memo(
  (props: { message: EventOf<"user_message">; path: string; note?: string }) => {
    const { text, attachments, author, run_id } = props.message;
    const caption = [author, props.note].filter(Boolean).join(" · ");
    return (
      <article class="user" aria-label={author ?? "You"}>
        {attachments && (
          <ul class="files">
            {attachments.map((name) => (
              <li key={name}>
                <StoredFile name={name} path={props.path + url`/attachments/${run_id}/${name}`} />
              </li>
            ))}
          </ul>
        )}
        {text.trim() && (
          <p class="bubble" dir="auto">
            <Folded text={text} over={FOLDED_CHARS} />
          </p>
        )}
        {caption && <p class="hint">{caption}</p>}
      </article>
    );
  },
);

export const Reply = memo(
  ({ text, reasoning, growing }: { text: string; reasoning: string; growing?: boolean }) => {
    const [open, setOpen] = useState(false);
    return (
      <article class="reply" aria-label="Errand" aria-busy={growing}>
        {reasoning && (
          <button type="button" class="fold" aria-expanded={open} onClick={() => setOpen(!open)}>
            {growing && !text ? <span class="pulse">Thinking…</span> : "Reasoning"}
            <ChevronRight class="caret" />
          </button>
        )}
        {open && (
          <div class="reasoning">
            <Markdown text={reasoning} growing={growing} />
          </div>
        )}
        {text && <Markdown text={text} growing={growing} />}
      </article>
    );
  },
);

export const ScheduleResult = memo(({ schedule_id, title, text, failed, at }: EventOf<"schedule_result">) => (
  <article class="card result" aria-label={`Schedule: ${title}`}>
    <header class="hint">
      <CalendarClock />
      <a href={url`#/schedules/${schedule_id}`}>Schedule</a>
      {failed && <span class="badge bad">Failed</span>}
      <span class="spacer" />
      <Time at={at} />
    </header>
    <Markdown text={text} />
  </article>
));

const STOPPED: Record<NonNullable<Outcome["stopped"]>, string> = {
  round_limit: "It reached its limit of tool rounds",
  repeating: "It kept repeating the same calls",
  output_limit: "The answer reached the model’s output limit",
  refused: "The model refused",
};

interface EndProps {
  outcome: EventOf<"run_ended">;
  startedAt?: number;
  isLast: boolean;
  /** The files that undoing the run would put back. */
  edited?: string[];
  conversation: Conversation;
}

export const TurnEnd = memo(({ outcome, startedAt, isLast, edited, conversation }: EndProps) => {
  const { usage, model, status, stopped, error, text, run_id } = outcome;
  const retry = useAction();
  const tokens = usage.input_tokens + usage.output_tokens;
  const seconds = startedAt && Math.round((outcome.at - startedAt) / 1000);
  const facts = [
    model && modelId(model),
    tokens && `${compact(tokens)} tokens`,
    usage.input_tokens && `${percent(usage.cache_hit_tokens, usage.input_tokens)} cached`,
    tokens && usage.cost_usd !== null && dollars(usage.cost_usd),
    seconds && (seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`),
  ];
  const tryAgain = () =>
    retry.run(() =>
      send(
        { session_id: conversation.id, content: "Try again.", work_dir: conversation.inheritedDir },
        `retry-${run_id}`,
      ),
    );
  return (
    <>
      <Problem text={retry.error ?? error?.message}>
        {isLast && (
          <button type="button" class="button small" aria-busy={retry.busy} onClick={tryAgain}>
            Try again
          </button>
        )}
      </Problem>
      <div class="turn-end">
        {status === "done" && text && <CopyButton text={text} label="Copy the answer" />}
        {status === "cancelled" && <span class="badge">Stopped</span>}
        {stopped && <span class="badge warn">{STOPPED[stopped]}</span>}
        <span
          class="facts"
          title={`${counted(usage.input_tokens, "token")} in, ${usage.cache_hit_tokens.toLocaleString("en")} of them from the cache; ${usage.output_tokens.toLocaleString("en")} out`}
        >
          {facts.filter(Boolean).join(" · ")}
        </span>
        {edited && (
          <button type="button" class="chip" onClick={() => askToUndo(conversation, run_id, edited)}>
            <Undo2 /> Undo edits
          </button>
        )}
      </div>
    </>
  );
});

function askToUndo(conversation: Conversation, run: string, paths: string[]) {
  confirm({
    title: `Undo the edits to ${counted(paths.length, "file")}?`,
    text: "Files go back to how they were before this turn. What its commands did is not undone.",
    detail: (
      <pre class="well">
        <Exact text={paths.join("\n")} />
      </pre>
    ),
    verb: "Undo",
    async action() {
      const { restored } = await call<{ restored: string[] }>("POST", `${conversation.path}/undo`, {
        run_id: run,
      });
      await conversation.refresh();
      toast(`Restored ${counted(restored.length, "file")}.`);
    },
  });
}
