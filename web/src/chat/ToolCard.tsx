// One tool call: a line that opens to its arguments, its output and its diff.

import { useComputed } from "@preact/signals";
import { Check, ChevronRight } from "lucide-preact";
import { memo } from "preact/compat";
import { useMemo, useState } from "preact/hooks";
import { url } from "../api/client";
import { QuestionCard } from "../questions/QuestionCard";
import { Diff, DiffExtent, Exact, Output, Scrollable } from "../text/Code";
import { Markdown } from "../text/Markdown";
import { StoredFile } from "./attachments";
import { TodoList } from "./Checklist";
import type { Conversation } from "./conversation";
import { Steps } from "./Steps";
import { type Args, describe } from "./tools";
import type { CallRow } from "./transcript";

const REFUSALS: Record<string, string> = { denied: "Denied", expired: "Expired", withdrawn: "Stopped" };

export const ToolCard = memo((props: CallRow & { conversation: Conversation }) => {
  const { call, question, settlement, result, conversation } = props;
  const view = useMemo(() => describe(call), [call]);
  const output = useComputed(() => conversation.outputs.value[call.id]).value;
  const [chosen, setChosen] = useState<boolean>();
  if (question) return <QuestionCard key={question.id} question={question} />;

  const open = chosen ?? (!result && !!output && !view.isAgent);
  const { diff, todo, file } = result?.display ?? {};
  const failure = (settlement && REFUSALS[settlement.outcome]) ?? (result?.is_error ? "Failed" : undefined);
  const printed = result?.text ?? output;
  const answer = view.isAgent && !failure && result?.text;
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
        {!failure && result && view.isJob && <span class="badge">Started</span>}
        {!failure && result && !view.isJob && <Check class="good" role="img" aria-label="Done" />}
        {!failure && !result && !conversation.transcript.value.asking && (
          <span class="spinner" role="img" aria-label="Running" />
        )}
        <ChevronRight class="caret" />
      </button>
      {view.isAgent && output && !result && !open && <Steps output={output} />}
      {result && file && (
        <StoredFile
          name={file}
          path={conversation.path + url`/attachments/${result.run_id}/${file}`}
          description={view.subject}
        />
      )}
      {open && (
        <div class="tool-body">
          {todo && <TodoList items={todo} />}
          {diff && <Diff diff={diff} />}
          {!todo && call.arguments && <Arguments args={view.args ?? { arguments: call.arguments }} />}
          {!todo && !answer && printed && <Output text={printed} follow={!result} />}
          {answer && (
            <Scrollable class="answer">
              <Markdown text={answer} />
            </Scrollable>
          )}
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
