// The inbox of open questions from every front end, and the standing grants.

import { CheckCheck, KeyRound } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { call, url } from "../api/client";
import { useResource } from "../api/resource";
import type { Grant, Question, Session } from "../api/types";
import { pending } from "../app/connection";
import { chatHref } from "../app/route";
import { QuestionCard } from "../questions/QuestionCard";
import { Exact } from "../text/Code";
import { scopeOf, titleOf } from "../text/format";
import { Page, Section } from "../ui/Page";
import { frontEnd, Time } from "../ui/session";
import { Empty, Loaded, Skeleton } from "../ui/states";
import { toast, toastError } from "../ui/toast";

export function Approvals() {
  const questions = pending.value;
  return (
    <Page title="Approvals" about="What is waiting for you, from every front end. The first answer wins.">
      {!questions && <Skeleton />}
      {questions?.length === 0 && (
        <Empty icon={CheckCheck} title="Nothing is waiting">
          <p>When Errand needs a yes or an answer, the question appears here.</p>
        </Empty>
      )}
      {questions?.map((question) => (
        <QuestionCard key={question.id} question={question} source={<Source question={question} />} />
      ))}
      <Grants />
    </Page>
  );
}

function Source({ question }: { question: Question }) {
  const session = useResource<Session>(url`/v1/sessions/${question.session_id}`).data;
  return (
    <span class="source">
      <a class="truncate" href={chatHref(question.session_id)}>
        {session ? titleOf(session) : "Session"}
      </a>
      <span>
        {frontEnd(question.origin).name} · expires <Time at={question.expires_at} />
      </span>
    </span>
  );
}

function Grants() {
  const list = useResource<{ grants: (Grant & { id: number; created_at: number })[] }>("/v1/grants");
  useEffect(() => pending.subscribe(list.reload), [list.reload]);
  const revoke = (id: number) =>
    call("DELETE", url`/v1/grants/${id}`)
      .then(() => toast("Revoked. Errand will ask again."), toastError)
      .finally(list.reload);
  return (
    <Section title="Always allowed" about="Each covers one exact action in one work directory.">
      <Loaded from={list}>
        {({ grants }) => (
          <ul class="card list">
            {grants.length === 0 && <li class="muted">None yet. “Always allow” on an approval adds one.</li>}
            {grants.map((grant) => (
              <li key={grant.id}>
                <span class="tile">
                  <KeyRound />
                </span>
                <div class="grow">
                  <code class="name">
                    <Exact text={scopeOf(grant)} inline />
                  </code>
                  <span class="hint">
                    {grant.tool} in <Exact text={grant.dir} inline /> · <Time at={grant.created_at} />
                  </span>
                </div>
                <button
                  type="button"
                  class="button small"
                  aria-label={`Revoke ${scopeOf(grant)}`}
                  onClick={() => revoke(grant.id)}
                >
                  Revoke
                </button>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </Section>
  );
}
