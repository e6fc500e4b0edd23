// A session's background jobs, above the message field.

import { Activity, ChevronRight } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { POLL_MS, useRefresh, useResource } from "../api/resource";
import type { Job } from "../api/types";
import { JobItem } from "../work/Jobs";
import type { Conversation } from "./conversation";

export function Background({ conversation }: { conversation: Conversation }) {
  const list = useResource<{ jobs: Job[] }>("/v1/jobs");
  const jobs = list.data?.jobs.filter((job) => job.background && job.session_id === conversation.id) ?? [];
  const steps = conversation.steps.value;
  useEffect(() => void (steps && list.reload()), [steps, list.reload]);
  useRefresh(list, jobs.length ? POLL_MS : undefined);
  if (jobs.length === 0) return null;
  return (
    <details class="checklist">
      <summary>
        <Activity />
        <span class="verb">{jobs.length} in the background</span>
        <span class="truncate">{jobs.map((job) => job.title.slice(0, 100)).join(" · ")}</span>
        <span class="spinner" />
        <ChevronRight class="caret" />
      </summary>
      <ul class="list jobs" aria-label="Background jobs">
        {jobs.map((job) => (
          <JobItem key={job.id} job={job} stopped={list.reload} />
        ))}
      </ul>
    </details>
  );
}
