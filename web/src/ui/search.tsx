// A search field whose words are in the address, so that Back returns to the results.

import { Search } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { url } from "../api/client";
import { go, route } from "../app/route";
import { isTouch } from "./Page";

const TYPING_PAUSE_MS = 150;

export const searched = () => route.value.query.get("q") ?? "";

/** For a list that is searched in the browser: whether these texts hold every word. */
export function matches(...texts: string[]) {
  const all = texts.join(" ").toLowerCase();
  const words = searched().toLowerCase().split(/\s+/);
  return words.every((word) => all.includes(word));
}

const place = () => location.hash.replace(/\?.*/, "");

export function SearchField(props: { label: string; placeholder?: string; takesFocus?: boolean }) {
  const query = searched();
  const [typed, setTyped] = useState(query);
  const [here] = useState(place);
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => setTyped(query), [query]);
  useEffect(() => {
    if (typed === query) return;
    const search = () => place() === here && go(here + url`?q=${typed}`, "replaceState");
    const timer = setTimeout(search, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed, query, here]);
  useLayoutEffect(() => {
    if (props.takesFocus && !isTouch()) field.current?.focus();
  }, []);
  return (
    <label class="search">
      <Search />
      <input
        ref={field}
        type="search"
        aria-label={props.label}
        placeholder={props.placeholder ?? props.label}
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
    </label>
  );
}
