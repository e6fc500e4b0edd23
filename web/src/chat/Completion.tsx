// The list of commands and skills that a `/` opens in the message field.

import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { get, url } from "../api/client";
import type { Command, Skill } from "../api/types";
import { listCommands, slashName } from "./commands";
import type { Draft } from "./draft";

type Entry = Command & { isSkill?: boolean };

async function load(dir?: string | null): Promise<Entry[]> {
  const [commands, { skills }] = await Promise.all([
    listCommands(),
    get<{ skills: Skill[] }>(dir ? url`/v1/skills?work_dir=${dir}` : "/v1/skills").catch(() => ({
      skills: [],
    })),
  ]);
  const usable = skills.filter(({ name, problem }) => !problem && !/\s/.test(name));
  const all = [
    ...commands,
    ...usable.map(({ name, description }) => ({ name, about: description, argument: null, isSkill: true })),
  ];
  // A command hides a skill of its name.
  return all.filter(
    (entry) => entry === all.find(({ name }) => name.toLowerCase() === entry.name.toLowerCase()),
  );
}

function ranked(entries: Entry[], typed: string) {
  const rank = ({ name }: Entry) =>
    name.toLowerCase() === typed ? 0 : name.toLowerCase().startsWith(typed) ? 1 : 2;
  return entries.filter(({ name }) => name.toLowerCase().includes(typed)).sort((a, b) => rank(a) - rank(b));
}

/** `dir` is the work directory, which may have skills of its own. */
export function useCompletion(draft: Draft, dir?: string | null) {
  const id = useId();
  const { text } = draft.saved.value;
  const [entries, setEntries] = useState<Entry[]>([]);
  const [moved, setMoved] = useState<{ text: string; to?: number }>();
  const wanted = text.startsWith("/");
  // Without the list, a command can still be typed in full.
  useEffect(() => void (wanted && load(dir).then(setEntries, () => {})), [wanted, dir]);
  useEffect(() => setMoved((now) => (now?.text === text ? now : undefined)), [text]);

  const typed = slashName(text) ?? "";
  const at = moved?.text === text ? moved.to : 0;
  const offered = /^\/\S*$/.test(text) && at !== undefined ? ranked(entries, typed) : [];
  const chosen = offered[at ?? 0];
  const take = ({ name }: Entry) => draft.write(`/${name} `);

  /** Whether the key was meant for the list. */
  function onKey({ key, shiftKey }: KeyboardEvent) {
    if (!chosen || shiftKey) return false;
    const step = { ArrowDown: 1, ArrowUp: offered.length - 1 }[key];
    if (step !== undefined) setMoved({ text, to: ((at ?? 0) + step) % offered.length });
    else if (key === "Escape") setMoved({ text });
    else if (key === "Tab" || (key === "Enter" && chosen.name.toLowerCase() !== typed)) take(chosen);
    else return false;
    return true;
  }

  const named = /^\/\S+ $/.test(text) ? entries.find(({ name }) => name === typed) : undefined;
  return {
    onKey,
    field: {
      "aria-autocomplete": "list" as const,
      "aria-controls": chosen && id,
      "aria-activedescendant": chosen && `${id}-${at}`,
      "aria-describedby": named?.argument ? id : undefined,
    },
    list: chosen ? (
      <List id={id} entries={offered} chosen={chosen} take={take} />
    ) : (
      named?.argument && (
        <p id={id} class="completion hint">
          {named.argument}
        </p>
      )
    ),
  };
}

function List(props: { id: string; entries: Entry[]; chosen: Entry; take(entry: Entry): void }) {
  const { id, entries, chosen, take } = props;
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    list.current?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }, [chosen]);
  return (
    <div ref={list} id={id} class="completion" role="listbox" aria-label="Commands and skills" tabIndex={0}>
      {entries.map((entry, index) => (
        <button
          key={entry.name}
          id={`${id}-${index}`}
          type="button"
          role="option"
          tabIndex={-1}
          aria-selected={entry === chosen}
          // The message field keeps the focus, and a phone its keyboard.
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => take(entry)}
        >
          <code class="name">/{entry.name}</code>
          <span class="hint truncate">{entry.about}</span>
          {entry.isSkill && <span class="badge">Skill</span>}
        </button>
      ))}
    </div>
  );
}
