// What can be done to a schedule, and how its state and firings are named.

import { Pause, Pencil, Play, Trash2, Zap } from "lucide-preact";
import { call, url } from "../api/client";
import type { Firing, Schedule } from "../api/types";
import { schedulesChanged } from "../app/store";
import type { MenuItem } from "../ui/buttons";
import { confirm, openDialog } from "../ui/Dialog";
import { announce, toastError } from "../ui/toast";
import { ScheduleForm } from "./ScheduleForm";

const STATUSES: Record<Firing["status"], { name: string; tone: string }> = {
  running: { name: "Running", tone: "" },
  done: { name: "Done", tone: "good" },
  quiet: { name: "Nothing to report", tone: "" },
  failed: { name: "Failed", tone: "bad" },
  cancelled: { name: "Stopped", tone: "" },
  missed: { name: "Missed", tone: "warn" },
  skipped: { name: "Skipped", tone: "warn" },
};

export function FiringBadge({ status }: Firing) {
  return <span class={`badge ${STATUSES[status].tone}`}>{STATUSES[status].name}</span>;
}

export function StateBadge({ state, problem, last }: Schedule) {
  if (last?.status === "running") return <FiringBadge {...last} />;
  if (state === "paused") return <span class={problem ? "badge bad" : "badge warn"}>Paused</span>;
  if (last?.status === "failed" || last?.status === "missed") return <FiringBadge {...last} />;
  return state === "done" ? <span class="badge">Finished</span> : null;
}

/** In the reader's own zone, which may not be the schedule's. */
export const moment = (at: number) =>
  new Date(at).toLocaleString(undefined, {
    weekday: "short",
    day: "numeric",
    month: "short",
    year: new Date(at).getFullYear() === new Date().getFullYear() ? undefined : "numeric",
    hour: "numeric",
    minute: "2-digit",
    timeZoneName: "short",
  });

/** `changed` gets the schedule as it now is, or nothing if it was removed. */
export function scheduleMenu(schedule: Schedule, changed: (now?: Schedule) => void): MenuItem[] {
  const path = url`/v1/schedules/${schedule.id}`;
  const done = (now?: Schedule) => {
    changed(now);
    void schedulesChanged();
  };
  const act = (action: string, said: string) => () =>
    call<Schedule>("POST", `${path}/${action}`)
      .then(done)
      .then(() => announce(said), toastError);
  const remove = () =>
    confirm({
      title: "Remove this schedule?",
      text: `“${schedule.title}” goes, with its history. Results that are in its session stay.`,
      verb: "Remove",
      danger: true,
      action: () => call("DELETE", path).then(() => done()),
    });
  const switches = {
    active: [{ icon: Pause, label: "Pause", action: act("pause", "Paused.") }],
    paused: [{ icon: Play, label: "Resume", action: act("resume", "Resumed.") }],
    done: [],
  };
  return [
    { icon: Zap, label: "Run now", action: act("run", "Started.") },
    ...switches[schedule.state],
    { icon: Pencil, label: "Edit", action: () => openDialog(<ScheduleForm from={schedule} saved={done} />) },
    { icon: Trash2, label: "Remove", action: remove, danger: true },
  ];
}
