// The fields of the schedule form, from a schedule and to the API's draft. Pure.

import type { Schedule } from "../api/types";

export const REPEATS = {
  once: "Once",
  "*": "Every day",
  "MON-FRI": "Every weekday",
  MON: "Every Monday",
  TUE: "Every Tuesday",
  WED: "Every Wednesday",
  THU: "Every Thursday",
  FRI: "Every Friday",
  SAT: "Every Saturday",
  SUN: "Every Sunday",
  cron: "By a cron line",
};

export const BLANK = {
  kind: "task",
  text: "",
  /** A key of `REPEATS`. Most are a cron line's last field. */
  repeat: "*",
  time: "08:00",
  at: "",
  cron: "",
  zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  chat: "",
  title: "",
  check: "",
  tools: "",
  hosts: "",
  secrets: "",
  network: false,
  budget: "",
  work_dir: "",
};

export type Form = typeof BLANK;

export function formOf(schedule: Schedule): Form {
  const { kind, text, cron, at, zone, title, check, network, work_dir } = schedule;
  const [, minute, hour, days] = cron?.match(/^(\d\d?) (\d\d?) \* \* (\S+)$/) ?? [];
  const isPlain = days !== undefined && days in REPEATS;
  return {
    kind,
    text,
    repeat: isPlain ? days : cron ? "cron" : "once",
    time: isPlain ? [hour, minute].map((part) => part?.padStart(2, "0")).join(":") : BLANK.time,
    // Swedish dates are in the form that the daemon reads.
    at: at
      ? new Date(at).toLocaleString("sv", { timeZone: zone ?? "UTC" }).slice(0, 16) + (zone ? "" : "Z")
      : "",
    cron: cron ?? "",
    zone: zone ?? "",
    chat: "",
    title,
    check: check ?? "",
    tools: schedule.tools.join(", "),
    hosts: schedule.hosts.join(", "),
    secrets: schedule.secrets.join(", "),
    network,
    budget: String(schedule.budget_usd),
    work_dir,
  };
}

function timing({ repeat, time, at, cron }: Form) {
  if (repeat === "once") return { at: at.trim() };
  if (repeat === "cron") return { cron: cron.trim() };
  if (!time) throw new Error("Give a time of day.");
  const [hour, minute] = time.split(":").map(Number);
  return { cron: `${minute} ${hour} * * ${repeat}` };
}

function dollarsOf(typed: string) {
  const amount = typed.trim().replace(/^\$\s*/, "");
  // A comma before three digits could also group thousands.
  if (!/^(\d*\.?\d+|\d+,\d\d?)$/.test(amount))
    throw new Error("The budget is a number of dollars, such as 0.50.");
  return Number(amount.replace(",", "."));
}

function draftOf(form: Form): Record<string, unknown> {
  const words = (text: string) => text.split(/[\s,;]+/).filter(Boolean);
  const given = (text: string) => text.trim() || undefined;
  const common = {
    ...timing(form),
    zone: given(form.zone),
    chat: given(form.chat),
    title: given(form.title),
  };
  if (form.kind === "reminder") return { ...common, reminder: form.text };
  return {
    ...common,
    task: form.text,
    check: form.check.trim(),
    tools: words(form.tools),
    hosts: words(form.hosts),
    secrets: words(form.secrets),
    network: form.network,
    budget_usd: given(form.budget) && dollarsOf(form.budget),
    work_dir: given(form.work_dir),
  };
}

/** All of the form, or only what differs from `before`. */
export function draft(form: Form, before?: Form) {
  const [now, then] = [draftOf(form), before ? draftOf(before) : {}];
  // A time of day means another moment in another zone.
  if (now.zone !== then.zone) then.at = undefined;
  const differs = (name: string) => JSON.stringify(now[name]) !== JSON.stringify(then[name]);
  return Object.fromEntries(Object.entries(now).filter(([name]) => differs(name)));
}
