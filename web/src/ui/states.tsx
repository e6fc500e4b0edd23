// What is shown in place of content: while it loads, when there is none, and when it failed.

import { CircleAlert, CloudOff, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { type Resource, useAction } from "../api/resource";
import { Ticked } from "../text/Code";

export function Empty(props: { icon: LucideIcon; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <span class="tile">
        <props.icon />
      </span>
      <p class="empty-title">{props.title}</p>
      {props.children}
    </div>
  );
}

export function Skeleton() {
  return (
    <div class="skeleton" role="progressbar" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Problem({ text, children }: { text?: string; children?: ComponentChildren }) {
  if (!text) return null;
  return (
    <div class="problem" role="alert">
      <CircleAlert />
      <p>
        <Ticked text={text} />
      </p>
      {children}
    </div>
  );
}

export function Failed({ error, retry }: { error: string; retry(): void }) {
  return (
    <Empty icon={CloudOff} title="This could not be loaded">
      <p role="alert">{error}</p>
      <button type="button" class="button" onClick={retry}>
        Try again
      </button>
    </Empty>
  );
}

export function Loaded<T>({ from, children }: { from: Resource<T>; children(data: T): ComponentChildren }) {
  if (from.error) return <Failed error={from.error} retry={from.reload} />;
  return from.data === undefined ? <Skeleton /> : children(from.data);
}

export function More({ load }: { load?: () => Promise<void> }) {
  const { busy, error, run } = useAction();
  if (!load) return null;
  return (
    <>
      <Problem text={error} />
      <button type="button" class="button more" aria-busy={busy} onClick={() => run(load)}>
        Show more
      </button>
    </>
  );
}
