// One schedule: what it does, what it may use, when it fires next, and how its firings went.

import { CalendarX, ChevronRight } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { url } from "../api/client";
import { useRefresh, useResource } from "../api/resource";
import type { Firing, Schedule } from "../api/types";
import { chatHref, go, stepsHref } from "../app/route";
import { Exact, Ticked } from "../text/Code";
import { compact, dollars, relative } from "../text/format";
import { Markdown } from "../text/Markdown";
import { Menu } from "../ui/buttons";
import { Facts } from "../ui/Facts";
import { Page, Section } from "../ui/Page";
import { frontEnd } from "../ui/session";
import { Empty, Loaded, Problem } from "../ui/states";
import { FiringBadge, moment, StateBadge, scheduleMenu } from "./actions";
import { quietFor } from "./timing";

export function SchedulePage({ id }: { id: string }) {
  const found = useResource<Schedule>(url`/v1/schedules/${id}`);
  const schedule = found.data;
  useRefresh(found, schedule && quietFor([schedule]));
  if (found.isGone) {
    return (
      <Page title="Schedule not found">
        <Empty icon={CalendarX} title="This schedule is gone">
          <a class="button" href="#/schedules">
            All schedules
          </a>
        </Empty>
      </Page>
    );
  }
  const changed = (now?: Schedule) => (now ? found.reload() : go("#/schedules", "replaceState"));
  const items = schedule ? scheduleMenu(schedule, changed) : [];
  const actions = schedule && (
    <div class="actions centred">
      {items.slice(0, -2).map((item, index) => (
        <button key={index} type="button" class="button" onClick={item.action}>
          <item.icon /> {item.label}
        </button>
      ))}
      <Menu label="Schedule actions" items={items.slice(-2)} />
    </div>
  );
  return (
    <Page
      title={schedule?.title ?? "Schedule"}
      about={schedule?.when}
      parent={{ label: "Schedules", href: "#/schedules" }}
      actions={actions}
    >
      <Loaded from={found}>
        {(schedule) => (
          <>
            <Problem text={schedule.problem ?? undefined} />
            <Terms {...schedule} />
            <History schedule={schedule} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Terms(schedule: Schedule) {
  const { kind, text, next, check, tools, hosts, secrets, network, chat, session_id } = schedule;
  const allowed = [...tools, ...hosts, ...secrets.map((name) => `the secret ${name}`)];
  if (network) allowed.push("network for its commands");
  const runs = kind === "task" || !!check;
  return (
    <Facts
      facts={{
        [kind === "task" ? "Task" : "Reminder"]: <Exact text={text} />,
        Next: next.length ? (
          next.map((at, index) => (
            <p key={at} class={index ? "muted" : undefined}>
              {moment(at)}
              {index === 0 && relative(at).startsWith("in ") && `, ${relative(at)}`}
            </p>
          ))
        ) : (
          <StateBadge {...schedule} last={null} />
        ),
        Check: check && (
          <code>
            <Exact text={check} />
          </code>
        ),
        "May use": runs && (allowed.join(", ") || "Only what never asks"),
        Budget:
          kind === "task" &&
          `${dollars(schedule.budget_usd)} and ${compact(schedule.budget_tokens)} tokens a firing`,
        Model: kind === "task" && schedule.model,
        Directory: runs && (
          <code>
            <Exact text={schedule.work_dir} inline />
          </code>
        ),
        Results: (
          <>
            Join <a href={chatHref(session_id)}>its session</a>
            {chat && `, and are sent to ${frontEnd(chat).name}`}
          </>
        ),
      }}
    />
  );
}

function History({ schedule }: { schedule: Schedule }) {
  const list = useResource<{ firings: Firing[] }>(url`/v1/schedules/${schedule.id}/firings`);
  useEffect(() => void list.reload(), [schedule, list.reload]);
  return (
    <Section title="History">
      <Loaded from={list}>
        {({ firings }) => (
          <ul class="card list firings">
            {firings.length === 0 && <li class="muted">It has not fired yet.</li>}
            {firings.map((firing, index) => (
              <FiringItem key={firing.id} firing={firing} open={index === 0} />
            ))}
          </ul>
        )}
      </Loaded>
    </Section>
  );
}

function FiringItem({ firing, open }: { firing: Firing; open: boolean }) {
  const { due_at, manual, status, text, denied, usage, run_session_id, delivery_error } = firing;
  const tokens = usage.input_tokens + usage.output_tokens;
  const cost = usage.cost_usd === null ? `${compact(tokens)} tokens` : dollars(usage.cost_usd);
  return (
    <li class="firing">
      <details open={open}>
        <summary>
          <span class="grow">
            {moment(due_at)}
            {manual && <span class="muted"> · on request</span>}
          </span>
          {tokens > 0 && <span class="hint total">{cost}</span>}
          <FiringBadge {...firing} />
          <ChevronRight class="caret" />
        </summary>
        <div class="stack">
          {status === "done" ? (
            <Markdown text={text} />
          ) : (
            <p class="muted lines">
              <Ticked text={text || "There is no result."} />
            </p>
          )}
          {denied.map((line, index) => (
            <p key={index} class="hint warn">
              Denied: <Exact text={line} inline />
            </p>
          ))}
          {delivery_error && <p class="hint bad">It was not delivered: {delivery_error}</p>}
          {run_session_id && (
            <p class="hint">
              <a href={stepsHref(run_session_id)}>Show its steps</a>
            </p>
          )}
        </div>
      </details>
    </li>
  );
}
