// Hooks that load from the API and act on it, with the states that a page must show meanwhile.

import { useCallback, useEffect, useMemo, useRef, useState } from "preact/hooks";
import { reconnections, visible } from "../app/connection";
import { get, hasCode, messageOf } from "./client";
import type { Paged } from "./types";

export interface Resource<T> {
  /** What came last, which stays while the next is loading. */
  data?: T;
  error?: string;
  isGone?: boolean;
  reload(): Promise<unknown>;
}

/** Loads `path`, and again after each reconnection. A reply that has been overtaken is dropped. */
export function useResource<T>(path: string): Resource<T> {
  const [state, setState] = useState<Omit<Resource<T>, "reload">>({});
  const latest = useRef(0);
  const reload = useCallback(() => {
    const turn = ++latest.current;
    return get<T>(path).then(
      (data) => turn === latest.current && setState({ data }),
      (error) =>
        turn === latest.current &&
        setState(({ data }) => ({ data, error: messageOf(error), isGone: hasCode(error, "not_found") })),
    );
  }, [path]);
  useEffect(() => reconnections.subscribe(reload), [reload]);
  return { ...state, reload };
}

export const POLL_MS = 2000;

/** While the tab is in view, loads the resource again `afterMs` after each reply, if that is given. */
export function useRefresh({ data, error, reload }: Resource<unknown>, afterMs?: number) {
  const wanted = afterMs !== undefined && visible.value && !error;
  const due = useMemo(() => Date.now() + (afterMs ?? 0), [data, afterMs === undefined]);
  useEffect(() => {
    if (!wanted) return;
    const timer = setTimeout(reload, due - Date.now());
    return () => clearTimeout(timer);
  }, [wanted, due, reload]);
}

/** The pages of `path` so far, and `more` while there are others. `path` has a query. */
export function usePages<T extends Paged>(path: string): Resource<T[]> & { more?: () => Promise<void> } {
  const first = useResource<T>(path);
  const [later, setLater] = useState<{ after?: T; pages: T[] }>({ pages: [] });
  const rest = later.after === first.data ? later.pages : [];
  const data = first.data && [first.data, ...rest];
  const cursor = data?.at(-1)?.next_cursor;
  const more = async () => {
    const page = await get<T>(`${path}&cursor=${encodeURIComponent(cursor ?? "")}`);
    setLater({ after: first.data, pages: [...rest, page] });
  };
  return { ...first, data, more: cursor ? more : undefined };
}

/** Runs one action at a time, and keeps the reason if it fails. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const running = useRef(false);
  async function run(action: () => Promise<unknown>) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    const error = await action().then(() => undefined, messageOf);
    running.current = false;
    setState({ busy: false, error });
  }
  return { ...state, run };
}
