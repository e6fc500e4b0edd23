// Following server-sent events across broken connections and restarts.

import { createParser } from "eventsource-parser";
import { request } from "./client";

/** The daemon sends a comment every 15 s, so a longer silence is a dead connection. */
const SILENCE_MS = 40_000;
const RETRY_MS = [100, 300, 600, 1000, 1000, 2000, 2000, 4000];

interface Follower<T> {
  /** Asked for at each attempt, so that it can name where to resume. */
  path(): string;
  opened?(): void;
  received(data: T): void;
  broken(error: unknown): void;
}

/** Follows until the returned function is called. `EventSource` can neither send a header nor tell a status. */
export function follow<T>(follower: Follower<T>): () => void {
  let stopped = false;
  let attempt = new AbortController();
  let failures = 0;
  let timer = 0;
  const after = (ms: number, then: () => void) => {
    clearTimeout(timer);
    if (!stopped) timer = window.setTimeout(then, ms);
  };
  const alive = () => after(SILENCE_MS, () => attempt.abort());

  async function read() {
    attempt = new AbortController();
    alive();
    const { body } = await request(follower.path(), { signal: attempt.signal });
    if (stopped || !body) return;
    follower.opened?.();
    const parser = createParser({
      onEvent({ event, data }) {
        if (event === "error") return;
        failures = 0;
        follower.received(JSON.parse(data));
      },
    });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk = await reader.read(); !chunk.done && !stopped; chunk = await reader.read()) {
      alive();
      parser.feed(chunk.value);
    }
  }

  async function connect() {
    const started = Date.now();
    const error = await read().catch((error: unknown) => error);
    attempt.abort();
    if (stopped) return;
    if (Date.now() - started > SILENCE_MS) failures = 0;
    after(RETRY_MS[failures++] ?? 8000, connect);
    follower.broken(error);
  }

  void connect();
  return () => {
    stopped = true;
    clearTimeout(timer);
    attempt.abort();
  };
}
