// One tool call: a line that opens to its arguments, its output and its diff.

import { useComputed } from "@preact/signals";
import { Check, ChevronRight } from "lucide-preact";
import { memo } from "preact/compat";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { url } from "../api/client";
import { QuestionCard } from "../questions/QuestionCard";
import { Diff, DiffExtent, Exact, Scrollable } from "../text/Code";
import { SentFile } from "./attachments";
import { TodoList } from "./Checklist";
import type { Conversation } from "./conversation";
import { type Args, describe } from "./tools";
import type { CallRow } from "./transcript";

const REFUSALS: Record<string, string> = { denied: "Denied", expired: "Expired", withdrawn: "Stopped" };

export const ToolCard = memo((props: CallRow & { conversation: Conversation }) => {
  const { call, question, settlement, result, conversation } = props;
  const view = useMemo(() => describe(call), [call]);
  const output = useComputed(() => conversation.outputs.value[call.id]).value;
  const [chosen, setChosen] = useState<boolean>();
  if (question) return <QuestionCard key={question.id} question={question} />;

  const open = chosen ?? (!result && !!output);
  const { diff, todo, file } = result?.display ?? {};
  const failure = (settlement && REFUSALS[settlement.outcome]) ?? (result?.is_error ? "Failed" : undefined);
  const printed = result?.text ?? output;
  return (
    <div class="tool">
      <button type="button" class="tool-line" aria-expanded={open} onClick={() => setChosen(!open)}>
        <view.icon />
        <span class="verb">{view.verb}</span>
        <code class="truncate">
          <Exact text={view.subject} />
        </code>
        {diff && <DiffExtent diff={diff} />}
        {failure && <span class={failure === "Failed" ? "badge bad" : "badge"}>{failure}</span>}
        {!failure && result && <Check class="good" role="img" aria-label="Done" />}
        {!failure && !result && !conversation.transcript.value.asking && (
          <span class="spinner" role="img" aria-label="Running" />
        )}
        <ChevronRight class="caret" />
      </button>
      {view.Progress && <view.Progress {...props} args={view.args ?? {}} />}
      {file && result && (
        <ul class="files generated">
          <SentFile name={file} path={conversation.path + url`/attachments/${result.run_id}/${file}`} />
        </ul>
      )}
      {open && (
        <div class="tool-body">
          {todo && <TodoList items={todo} />}
          {diff && <Diff diff={diff} />}
          {!todo && call.arguments && <Arguments args={view.args ?? { arguments: call.arguments }} />}
          {!todo && printed && <Output text={printed} follow={!result} />}
        </div>
      )}
    </div>
  );
});

function Arguments({ args }: { args: Args }) {
  return (
    <Scrollable class="arguments">
      <dl>
        {Object.entries(args).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>
              <Exact text={typeof value === "string" ? value : JSON.stringify(value)} />
            </dd>
          </div>
        ))}
      </dl>
    </Scrollable>
  );
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colours and cursor moves
const ESCAPES = /\x1b\[[0-9;?]*[A-Za-z]/g;

function Output({ text, follow }: { text: string; follow: boolean }) {
  const pre = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    const box = pre.current?.parentElement;
    if (box && follow) box.scrollTop = box.scrollHeight;
  });
  return (
    <Scrollable class="output">
      <pre ref={pre}>{text.replace(ESCAPES, "")}</pre>
    </Scrollable>
  );
}
