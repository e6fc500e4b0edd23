// What several pages share: the model catalog, and the most recent sessions.

import { effect, signal, untracked } from "@preact/signals";
import { get, messageOf } from "../api/client";
import type { Catalog, Session } from "../api/types";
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
  ];
  return () => {
    for (const stop of stops) stop();
  };
}
