// The parts that every page is made of.

import { signal } from "@preact/signals";
import { Menu as Bars, ChevronLeft, WifiOff } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useId } from "preact/hooks";
import { offline, pending } from "../app/connection";
import { recent } from "../app/store";
import { IconButton } from "./buttons";

const phone = matchMedia("(max-width: 820px)");
export const narrow = signal(phone.matches);
phone.addEventListener("change", () => {
  narrow.value = phone.matches;
});

export const drawerOpen = signal(false);

/** Where focusing a field would raise a keyboard over the page, and Enter is for a new line. */
export const isTouch = () => matchMedia("(pointer: coarse)").matches;

export function useTitle(title: string) {
  const waiting = pending.value?.length;
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${title} · Errand`;
  }, [title, waiting]);
}

export function TopBar({ children }: { children?: ComponentChildren }) {
  const hasNews = pending.value?.length || recent.data.value?.sessions.some((session) => session.unread);
  const open = () => {
    drawerOpen.value = true;
  };
  return (
    <>
      <div class="top-bar">
        {narrow.value && (
          <IconButton icon={Bars} label="Menu" class={hasNews ? "dotted" : ""} onClick={open} />
        )}
        {children}
      </div>
      <div role="status">
        {offline.value && (
          <p class="offline">
            <WifiOff /> Errand cannot be reached. Reconnecting…
          </p>
        )}
      </div>
    </>
  );
}

interface Headed {
  title: string;
  about?: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({
  title,
  about,
  actions,
  parent,
  children,
}: Headed & { parent?: { label: string; href: string } }) {
  useTitle(title);
  return (
    <>
      <TopBar />
      <div class="scroller">
        <div class="page">
          <header class="heading">
            <div>
              {parent && (
                <a class="parent" href={parent.href}>
                  <ChevronLeft /> {parent.label}
                </a>
              )}
              <h1 dir="auto">{title}</h1>
              {about && <p>{about}</p>}
            </div>
            {actions}
          </header>
          {children}
        </div>
      </div>
    </>
  );
}

export function Section({ title, about, actions, children }: Headed) {
  const id = useId();
  return (
    <section class="section" aria-labelledby={id}>
      <header class="heading">
        <div>
          <h2 id={id}>{title}</h2>
          {about && <p>{about}</p>}
        </div>
        {actions}
      </header>
      {children}
    </section>
  );
}
