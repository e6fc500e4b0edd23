// The frame around every page, or the way to sign in.

import { Compass, TriangleAlert } from "lucide-preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { messageOf, signedIn } from "../api/client";
import { Dialogs } from "../ui/Dialog";
import { Page } from "../ui/Page";
import { Empty } from "../ui/states";
import { Toasts } from "../ui/toast";
import { connect } from "./connection";
import { pages } from "./pages";
import { go, openSession, route } from "./route";
import { Navigation } from "./Sidebar";
import { redeeming, SignIn } from "./SignIn";
import { catalog, keepFresh } from "./store";

export function App() {
  if (redeeming.value) return null;
  return signedIn.value ? <Shell /> : <SignIn />;
}

function Shell() {
  useLayoutEffect(connect, []);
  useLayoutEffect(keepFresh, []);
  useLayoutEffect(() => {
    addEventListener("keydown", shortcut);
    return () => removeEventListener("keydown", shortcut);
  }, []);

  const { page } = route.value;
  const models = catalog.data.value?.models.length;
  useEffect(() => {
    if (page === "" && models === 0) go("#/models", "replaceState");
  }, [page, models]);

  const main = useRef<HTMLElement>(null);
  return (
    <div class="shell">
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <Navigation />
      <main ref={main} tabIndex={-1}>
        <Current key={`${page || "chat"}/${openSession.value}`} path={page || "chat"} />
      </main>
      <Dialogs />
      <Toasts />
    </div>
  );
}

function Current({ path }: { path: string }) {
  const [fault] = useErrorBoundary(console.error);
  const View = pages.find((page) => page.path === path)?.view;
  if (View && !fault) return <View />;
  return fault ? (
    <Page title="Something went wrong">
      <Empty icon={TriangleAlert} title="This page could not be shown">
        <p>{messageOf(fault)}</p>
        <button type="button" class="button" onClick={() => location.reload()}>
          Reload
        </button>
      </Empty>
    </Page>
  ) : (
    <Page title="Not found">
      <Empty icon={Compass} title="There is no such page">
        <a class="button" href="#/chat">
          Start a chat
        </a>
      </Empty>
    </Page>
  );
}

function shortcut(event: KeyboardEvent) {
  if (!(event.ctrlKey || event.metaKey) || document.querySelector("dialog[open]")) return;
  const keys = `${event.shiftKey ? "shift+" : ""}${event.key.toLowerCase()}`;
  const href = { k: "#/sessions", "shift+o": "#/chat" }[keys];
  if (!href) return;
  event.preventDefault();
  go(href);
}
