// Where in the dashboard the person is: `#/page/id?query`.

import { computed, signal } from "@preact/signals";

function read() {
  const [, page = "", id, query] = location.hash.match(/^#\/([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  // Unlike `decodeURIComponent`, this does not throw on a stray percent sign.
  const decoded = id ? new URLSearchParams(`id=${id}`).get("id") : null;
  return { page, id: decoded ?? undefined, query: new URLSearchParams(query) };
}

export const route = signal(read());
addEventListener("hashchange", () => {
  route.value = read();
});

export const openSession = computed(() => (route.value.page === "chat" ? route.value.id : undefined));

export function go(href: string, how: "pushState" | "replaceState" = "pushState") {
  history[how](null, "", href);
  route.value = read();
}

export const chatHref = (id: string, at?: number) =>
  `#/chat/${encodeURIComponent(id)}${at ? `?at=${at}` : ""}`;

/** The session of a subagent or a firing, which is only to be read. */
export const stepsHref = (id: string) => `${chatHref(id)}?steps`;
