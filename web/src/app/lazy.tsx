// A page whose code is fetched when it is first opened.

import { signal } from "@preact/signals";
import type { ComponentType } from "preact";
import { useEffect } from "preact/hooks";
import { request } from "../api/client";
import { TopBar } from "../ui/Page";
import { Failed, Skeleton } from "../ui/states";
import { toastError } from "../ui/toast";
import { reconnections } from "./connection";

/** A browser may remember a failed import, and a newer daemon has other files, so only a reload is sure to help. */
const reloadIfReachable = () => request("/healthz").then(() => location.reload(), toastError);

export function lazy(load: () => Promise<ComponentType>): ComponentType {
  const loaded = signal<{ View?: ComponentType } | undefined>(undefined);
  return function Lazy() {
    const View = loaded.value?.View;
    useEffect(() => {
      if (View) return;
      const before = reconnections.peek();
      load().then(
        (View) => (loaded.value = { View }),
        () => (loaded.value = {}),
      );
      return reconnections.subscribe((now) => now > before && loaded.peek() && reloadIfReachable());
    }, [View]);
    if (View) return <View />;
    return (
      <>
        <TopBar />
        <div class="scroller">
          <div class="page">
            {loaded.value ? (
              <Failed error="Errand did not send this page." retry={reloadIfReachable} />
            ) : (
              <Skeleton />
            )}
          </div>
        </div>
      </>
    );
  };
}
