// What several pages share: the model catalog, the most recent sessions, and when they will have news.

import { computed, effect, signal, untracked } from "@preact/signals";
import { get, messageOf } from "../api/client";
import type { Catalog, Schedule, Session } from "../api/types";
import { quietFor } from "../work/timing";
import { offline, pending, reconnections, visible } from "./connection";

/** While a listed session works, its mark is kept true this often. Nothing is asked while all are idle. */
const BUSY_REFRESH_MS = 4000;

function shared<T>(path: string) {
  const data = signal<T | undefined>(undefined);
  const error = signal<string | undefined>(undefined);
  let latest = 0;
  const set = (value: T) => {
    latest++;
    data.value = value;
    error.value = undefined;
  };
  async function reload() {
    const turn = ++latest;
    try {
      const value = await get<T>(path);
      if (turn === latest) set(value);
    } catch (failure) {
      if (turn === latest) error.value = messageOf(failure);
    }
  }
  return { data, error, set, reload };
}

export const catalog = shared<Catalog>("/v1/catalog");
export const recent = shared<{ sessions: Session[] }>("/v1/sessions?limit=30");
const upcoming = shared<{ schedules: Schedule[] }>("/v1/schedules?limit=100");

/** In this order, so that a firing is either seen to be running or counted as unread. */
export const schedulesChanged = () => upcoming.reload().then(recent.reload);

const scheduled = computed(() => recent.data.value?.sessions.reduce((sum, one) => sum + one.schedules, 0));

export function keepFresh(): () => void {
  const stops = [
    effect(() => {
      void reconnections.value;
      if (visible.value) untracked(catalog.reload);
    }),
    effect(() => {
      void pending.value;
      if (visible.value) untracked(recent.reload);
    }),
    effect(() => {
      const busy = recent.data.value?.sessions.some((session) => session.run_id && !session.waiting);
      if (!busy || !visible.value || offline.value) return;
      const timer = setTimeout(recent.reload, BUSY_REFRESH_MS);
      return () => clearTimeout(timer);
    }),
    effect(() => {
      void reconnections.value;
      if (scheduled.value && visible.value) untracked(schedulesChanged);
    }),
    // A firing marks its session as unread.
    effect(() => {
      const wait = quietFor(upcoming.data.value?.schedules ?? []);
      if (wait === undefined || !visible.value || offline.value) return;
      const timer = setTimeout(schedulesChanged, wait);
      return () => clearTimeout(timer);
    }),
  ];
  return () => {
    for (const stop of stops) stop();
  };
}
