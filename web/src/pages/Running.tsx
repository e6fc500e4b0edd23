// All work that is running: background commands, subagents and firings.

import { Coffee } from "lucide-preact";
import { POLL_MS, useRefresh, useResource } from "../api/resource";
import type { Job } from "../api/types";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { JobItem } from "../work/Jobs";

export function Running() {
  const list = useResource<{ jobs: Job[] }>("/v1/jobs");
  useRefresh(list, POLL_MS);
  return (
    <Page
      title="Running"
      about="Background commands, subagents and schedules at work. Open one for its latest output."
    >
      <Loaded from={list}>
        {({ jobs }) =>
          jobs.length ? (
            <ul class="card list" aria-label="Running work">
              {jobs.map((job) => (
                <JobItem key={job.id} job={job} stopped={list.reload} />
              ))}
            </ul>
          ) : (
            <Empty icon={Coffee} title="Nothing is running">
              <p>Work that goes on beside a chat appears here, where you can watch it or stop it.</p>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
