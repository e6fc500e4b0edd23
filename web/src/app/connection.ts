// The stream of open questions, which also tells whether the daemon can be reached.

import { batch, effect, signal } from "@preact/signals";
import { follow } from "../api/stream";
import type { Question } from "../api/types";

export const visible = signal(!document.hidden);
document.addEventListener("visibilitychange", () => {
  visible.value = !document.hidden;
});

export const offline = signal(false);
/** Counts the times that the daemon came back, after which anything loaded may be stale. */
export const reconnections = signal(0);
export const pending = signal<Question[] | undefined>(undefined);

/**
 * A browser opens six connections to an HTTP/1.1 server, for all of its tabs. So of the hidden
 * tabs only the one seen last keeps listening, to show new questions in its title.
 */
export function connect(): () => void {
  const tabs = new BroadcastChannel("errand.tabs");
  const listening = signal(visible.peek());
  tabs.onmessage = () => {
    listening.value = visible.value;
  };
  const unwatch = visible.subscribe((seen) => {
    if (!seen) return;
    listening.value = true;
    tabs.postMessage("seen");
  });
  const stop = effect(() => (listening.value ? listen() : undefined));
  return () => {
    unwatch();
    stop();
    tabs.close();
  };
}

const listen = () =>
  follow<{ pending: Question[] }>({
    path: () => "/v1/pending/events",
    received: (data) =>
      batch(() => {
        pending.value = data.pending;
        if (offline.value) reconnections.value++;
        offline.value = false;
      }),
    broken() {
      offline.value = true;
    },
  });
