// Work that is running, with its latest output and the means to stop it.

import { Bot, CalendarClock, ChevronRight, Terminal } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, hasCode, url } from "../api/client";
import { POLL_MS, useAction, useRefresh, useResource } from "../api/resource";
import type { Job } from "../api/types";
import { chatHref, openSession, stepsHref } from "../app/route";
import { Exact, Output } from "../text/Code";
import { Time } from "../ui/session";
import { Problem } from "../ui/states";
import { announce } from "../ui/toast";

const KINDS = {
  command: { name: "Command", icon: Terminal },
  subagent: { name: "Subagent", icon: Bot },
  firing: { name: "Schedule", icon: CalendarClock },
};

export function JobItem({ job, stopped }: { job: Job; stopped(): Promise<unknown> }) {
  const { id, kind, title, background, session_id, run_session_id, started_at } = job;
  const { name, icon: Icon } = KINDS[kind];
  const [open, setOpen] = useState(false);
  const { busy, error, run } = useAction();
  const path = url`/v1/jobs/${id}`;
  async function stop() {
    await call("DELETE", path).catch((error) => {
      if (!hasCode(error, "not_found")) throw error;
    });
    announce("Stopped.");
    await stopped();
  }
  return (
    <li class="tall job">
      <span class="tile">
        <Icon />
      </span>
      <div class="grow">
        <button type="button" class="fold" aria-expanded={open} onClick={() => setOpen(!open)}>
          <span class={kind === "command" ? "name truncate mono" : "name truncate"}>
            <Exact text={title.slice(0, 300)} />
          </span>
          <ChevronRight class="caret" />
        </button>
        <p class="hint">
          {name}
          {background && kind !== "firing" && " in the background"} · <Time at={started_at} />
          {session_id !== openSession.value && (
            <>
              {" · "}
              <a href={chatHref(session_id)}>Session</a>
            </>
          )}
          {run_session_id && (
            <>
              {" · "}
              <a href={stepsHref(run_session_id)}>Steps</a>
            </>
          )}
        </p>
      </div>
      <button
        type="button"
        class="button small"
        aria-label={`Stop ${title.slice(0, 60)}`}
        aria-busy={busy}
        onClick={() => run(stop)}
      >
        Stop
      </button>
      <div class="below">
        <Problem text={error} />
        {open && <Tail path={path} />}
      </div>
    </li>
  );
}

function Tail({ path }: { path: string }) {
  const job = useResource<{ tail: string }>(path);
  useRefresh(job, POLL_MS / 2);
  return <Output text={job.data ? job.data.tail || "Nothing yet." : (job.error ?? "…")} follow />;
}
