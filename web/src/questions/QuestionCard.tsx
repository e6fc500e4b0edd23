// An open question, the same in a chat and in the inbox.

import { KeyRound, MessageCircleQuestion, ShieldAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { call, url } from "../api/client";
import { useAction } from "../api/resource";
import type { Answer, Prompt, Question } from "../api/types";
import { Diff, DiffExtent, Exact } from "../text/Code";
import { scopeOf } from "../text/format";
import { Choice, submitted, TextField, toggled } from "../ui/fields";
import { isTouch } from "../ui/Page";
import { Problem } from "../ui/states";

const KINDS = {
  confirm: { title: "Approval needed", icon: ShieldAlert },
  ask_user: { title: "Errand has a question", icon: MessageCircleQuestion },
  secret: { title: "Errand needs a secret", icon: KeyRound },
};

type Respond = (answer: Answer) => void;

export function QuestionCard({ question, source }: { question: Question; source?: ComponentChildren }) {
  const { busy, error, run } = useAction();
  const respond: Respond = (answer) =>
    run(async () => {
      // The card is about to go, and the keyboard's place would go with it.
      if (!isTouch()) (document.querySelector("textarea") ?? document.querySelector("main"))?.focus();
      await call("POST", url`/v1/pending/${question.id}`, answer);
    });
  const { title, icon: Icon } = KINDS[question.kind];
  return (
    <fieldset class={`question ${question.kind}`} aria-label={title} aria-busy={busy}>
      <div class="question-head">
        <Icon />
        <strong>{title}</strong>
        {source}
      </div>
      <div class="question-body stack">
        {question.kind === "confirm" && <Confirmation question={question} respond={respond} />}
        {question.kind === "ask_user" && <Prompts prompts={question.questions} respond={respond} />}
        {question.kind === "secret" && <Secret question={question} respond={respond} />}
        <Problem text={error} />
      </div>
    </fieldset>
  );
}

function Confirmation({ question, respond }: { question: Question & { kind: "confirm" }; respond: Respond }) {
  const [reason, setReason] = useState("");
  const { summary, details, diff, grant } = question;
  const [, verb, command] = summary.match(/^([^`]*)`(.*)`$/s) ?? [];
  // The second click of a double click could land on the next question, unread.
  const approve = (decision: "approve" | "always") => (event: MouseEvent) =>
    event.detail > 1 || respond({ decision });
  return (
    <>
      <p class="summary">
        <Exact text={verb ?? summary} inline />{" "}
        {diff && !/\+\d+ -\d+/.test(summary) && <DiffExtent diff={diff} />}
      </p>
      {command && (
        <pre class="well">
          <Exact text={command} />
        </pre>
      )}
      {diff && <Diff diff={diff} />}
      {details.length > 0 && (
        <ul class="details">
          {details.map((detail, index) => (
            <li key={index} class={detail.includes("\n") ? "well" : undefined}>
              <Exact text={detail} />
            </li>
          ))}
        </ul>
      )}
      <div class="actions">
        <button type="button" class="button primary" onClick={approve("approve")}>
          Approve
        </button>
        {grant && (
          <button type="button" class="button" onClick={approve("always")}>
            Always allow
          </button>
        )}
        <form
          class="deny"
          onSubmit={submitted(() => respond({ decision: "deny", reason: reason.trim() || undefined }))}
        >
          <input
            aria-label="Reason for denying"
            placeholder="Reason (optional)"
            value={reason}
            onInput={(event) => setReason(event.currentTarget.value)}
          />
          <button type="submit" class="button">
            Deny
          </button>
        </form>
      </div>
      {grant && (
        <p class="hint">
          “Always” covers only{" "}
          <code>
            <Exact text={scopeOf(grant)} inline />
          </code>{" "}
          in <Exact text={grant.dir} inline />
        </p>
      )}
    </>
  );
}

function Secret({ question, respond }: { question: Question & { kind: "secret" }; respond: Respond }) {
  const [secret, setSecret] = useState("");
  const hint = "It is stored encrypted, and the model learns only its name.";
  return (
    <form class="stack" onSubmit={submitted(() => respond({ secret }))}>
      <p>
        <Exact text={question.purpose} />
      </p>
      <TextField
        label={question.name}
        hint={question.replaces ? `${hint} It replaces the stored one.` : hint}
        value={secret}
        onChange={setSecret}
        secret
        required
      />
      <div class="actions">
        <button type="submit" class="button primary">
          Store
        </button>
        <button type="button" class="button" onClick={() => respond({ decision: "deny" })}>
          Deny
        </button>
      </div>
    </form>
  );
}

interface Picked {
  options: string[];
  text: string;
}

function Prompts({ prompts, respond }: { prompts: Prompt[]; respond: Respond }) {
  const [picks, setPicks] = useState<Picked[]>(() => prompts.map(() => ({ options: [], text: "" })));
  const given = picks.map(({ options, text }) => (text.trim() ? [...options, text.trim()] : options));
  const answers = given.map((all, index) => (prompts[index]?.multiple ? all : (all[0] ?? "")));
  return (
    <form class="stack" onSubmit={submitted(() => respond({ answers }))}>
      {prompts.map((prompt, index) => (
        <PromptFields
          key={index}
          prompt={prompt}
          picked={picks[index] ?? { options: [], text: "" }}
          onChange={(picked) => setPicks(picks.with(index, picked))}
        />
      ))}
      <div class="actions">
        <button type="submit" class="button primary" disabled={given.some((all) => all.length === 0)}>
          Answer
        </button>
        <button type="button" class="button" onClick={() => respond({ decision: "deny" })}>
          Skip
        </button>
      </div>
    </form>
  );
}

function PromptFields({
  prompt,
  picked,
  onChange,
}: {
  prompt: Prompt;
  picked: Picked;
  onChange(picked: Picked): void;
}) {
  const group = useId();
  const { question, options, multiple } = prompt;
  const choose = (option: string) => (on: boolean) =>
    onChange(
      multiple
        ? { ...picked, options: toggled(picked.options, option, on) }
        : { options: [option], text: "" },
    );
  return (
    <fieldset class="prompt">
      <legend class="summary">
        <Exact text={question} />
      </legend>
      {options.map((option) => (
        <Choice
          key={option}
          group={multiple ? undefined : group}
          checked={picked.options.includes(option)}
          onChange={choose(option)}
        >
          <Exact text={option} />
        </Choice>
      ))}
      <TextField
        label={options.length ? "Something else" : "Your answer"}
        placeholder={options.length ? "Something else" : "Your answer"}
        value={picked.text}
        onChange={(text) => onChange({ options: multiple ? picked.options : [], text })}
      />
    </fieldset>
  );
}
