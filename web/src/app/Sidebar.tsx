// The way around: a column on a wide screen, a drawer on a narrow one.

import { LogOut, Moon, Sun } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { signOut } from "../api/client";
import type { Session } from "../api/types";
import { forgetDrafts } from "../chat/draft";
import icon from "../icon.svg";
import { period, titleOf } from "../text/format";
import { IconButton } from "../ui/buttons";
import { confirm, Modal } from "../ui/Dialog";
import { drawerOpen, narrow } from "../ui/Page";
import { Activity } from "../ui/session";
import { type PageEntry, pages } from "./pages";
import { chatHref, openSession, route } from "./route";
import { recent } from "./store";
import { switchTheme, theme } from "./theme";

function closeDrawer() {
  drawerOpen.value = false;
}

export function Navigation() {
  useEffect(() => route.subscribe(closeDrawer), []);
  if (!narrow.value) return <Sidebar />;
  if (!drawerOpen.value) return null;
  return (
    <Modal class="drawer" label="Menu" onClose={closeDrawer}>
      <Sidebar />
    </Modal>
  );
}

function Sidebar() {
  const links = (place: PageEntry["place"]) =>
    pages.filter((page) => page.place === place).map((page) => <PageLink key={page.path} page={page} />);
  const dark = theme.value === "dark";
  return (
    <nav class="sidebar" aria-label="Main">
      <div class="brand">
        <img src={icon} alt="" width={24} height={24} />
        <span>Errand</span>
        <IconButton
          icon={dark ? Sun : Moon}
          label={dark ? "Light theme" : "Dark theme"}
          onClick={switchTheme}
        />
        <IconButton icon={LogOut} label="Sign out" onClick={() => askToSignOut(false)} />
      </div>
      <div class="nav-top">{links("top")}</div>
      <div class="recent">
        {recent.data.value?.sessions.length === 0 && <p class="hint">Your sessions will be listed here.</p>}
        {byPeriod(recent.data.value?.sessions ?? []).map(([name, sessions]) => (
          <div key={name}>
            <p class="period">{name}</p>
            <ul aria-label={name}>
              {sessions.map((session) => (
                <li key={session.id}>
                  <a
                    class="nav-link"
                    href={chatHref(session.id)}
                    aria-current={openSession.value === session.id ? "page" : undefined}
                    onClick={closeDrawer}
                  >
                    <bdi class="truncate">{titleOf(session)}</bdi>
                    <Activity session={session} />
                  </a>
                </li>
              ))}
            </ul>
          </div>
        ))}
      </div>
      <div class="nav-bottom">{links("bottom")}</div>
    </nav>
  );
}

function PageLink({ page }: { page: PageEntry }) {
  const here = (route.value.page || "chat") === page.path && !openSession.value;
  const count = page.count?.();
  return (
    <a
      class="nav-link"
      href={`#/${page.path}`}
      aria-current={here ? "page" : undefined}
      onClick={closeDrawer}
    >
      <page.icon />
      <span class="truncate">{page.label}</span>
      {!!count && <span class="count">{count}</span>}
    </a>
  );
}

function byPeriod(sessions: Session[]) {
  const groups = new Map<string, Session[]>();
  for (const session of sessions) {
    const name = period(session.updated_at);
    groups.set(name, [...(groups.get(name) ?? []), session]);
  }
  return [...groups];
}

export function askToSignOut(everywhere: boolean) {
  confirm({
    title: everywhere ? "Sign out every browser?" : "Sign out?",
    text: "Runs go on, and unsent drafts are erased. To come back, run `errand web` for a new link.",
    verb: "Sign out",
    action: () => signOut(everywhere).then(forgetDrafts),
  });
}
