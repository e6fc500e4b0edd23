// Notes: the pinned ones, the rest, and the search through all of them.

import { Pencil, Pin, PinOff, SearchX, StickyNote, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, url } from "../api/client";
import { usePages, useResource } from "../api/resource";
import type { Note, Paged } from "../api/types";
import { AddButton, IconButton, Menu } from "../ui/buttons";
import { confirm, FormDialog, openDialog } from "../ui/Dialog";
import { Folded } from "../ui/Folded";
import { Choice, TextArea } from "../ui/fields";
import { Section } from "../ui/Page";
import { SearchField, searched } from "../ui/search";
import { Time } from "../ui/session";
import { Empty, Loaded, More } from "../ui/states";
import { announce, toastError } from "../ui/toast";

type Listed = Paged & { notes: Note[] };

/** Gets the note as it now is, or nothing if it was deleted. */
type Changed = (id: number, now?: Note) => void;

export function Notes() {
  const query = searched().trim();
  const list = usePages<Listed>(url`/v1/notes?limit=50&q=${query}`);
  const pinned = useResource<Listed>("/v1/notes/pinned");
  // Changes are laid over the pages, since loading them again would lose the reader's place.
  const [changes, setChanges] = useState(new Map<number, Note | undefined>());
  const changed: Changed = (id, now) => setChanges((before) => new Map(before).set(id, now));
  function current(pages: Listed[], pins: Note[]) {
    const loaded = pages.flatMap((page) => page.notes);
    const all = new Map([...(query ? [] : pins), ...loaded].map((note) => [note.id, note]));
    for (const [id, now] of changes) {
      if (!now) all.delete(id);
      else if (now.updated_at >= (all.get(id)?.updated_at ?? (query ? Infinity : 0))) all.set(id, now);
    }
    const notes = [...all.values()];
    return query ? notes : notes.sort((a, b) => Number(b.pinned) - Number(a.pinned) || b.id - a.id);
  }
  return (
    <Section
      title="Notes"
      about="Errand looks them up when it needs them. Pinned ones go to every private session."
      actions={<AddButton label="New note" onClick={() => openDialog(<NoteForm saved={changed} />)} />}
    >
      <SearchField label="Search notes" />
      <Loaded from={list}>
        {(pages) => (
          <Loaded from={pinned}>
            {({ notes }) => (
              <>
                <NoteList notes={current(pages, notes)} changed={changed} />
                <More load={list.more} />
              </>
            )}
          </Loaded>
        )}
      </Loaded>
    </Section>
  );
}

function NoteList({ notes, changed }: { notes: Note[]; changed: Changed }) {
  if (notes.length) {
    return (
      <ul class="card list">
        {notes.map((note) => (
          <NoteItem key={note.id} note={note} changed={changed} />
        ))}
      </ul>
    );
  }
  return searched().trim() ? (
    <Empty icon={SearchX} title="Nothing found">
      <p role="status">No note holds any of these words.</p>
    </Empty>
  ) : (
    <Empty icon={StickyNote} title="No notes yet">
      <p>Tell Errand to remember something, or write it down here.</p>
    </Empty>
  );
}

function NoteItem({ note, changed }: { note: Note; changed: Changed }) {
  const { id, text, pinned, updated_at } = note;
  const path = url`/v1/notes/${id}`;
  const start = text.slice(0, 40);
  async function pin({ currentTarget: button }: MouseEvent) {
    changed(id, await call<Note>("PATCH", path, { pinned: !pinned }));
    announce(pinned ? "Unpinned." : "Pinned.");
    // An element that is moved loses the focus.
    requestAnimationFrame(() => document.activeElement === document.body && (button as HTMLElement).focus());
  }
  const erase = () =>
    confirm({
      title: "Delete this note?",
      text: "It is erased for good.",
      detail: (
        <p class="well lines">
          <span class="clamp" dir="auto">
            {text}
          </span>
        </p>
      ),
      verb: "Delete",
      danger: true,
      action: () => call("DELETE", path).then(() => changed(id)),
    });
  return (
    <li class="tall">
      <div class="grow">
        <p class="lines" dir="auto">
          <Folded text={text} over={500} />
        </p>
        <span class="hint">
          {pinned && <span class="good">Pinned · </span>}
          <Time at={updated_at} />
        </span>
      </div>
      <div class="buttons">
        <IconButton
          icon={pinned ? PinOff : Pin}
          label={`${pinned ? "Unpin" : "Pin"} “${start}”`}
          onClick={(event) => pin(event).catch(toastError)}
        />
        <Menu
          label={`Actions for “${start}”`}
          items={[
            {
              icon: Pencil,
              label: "Edit",
              action: () => openDialog(<NoteForm note={note} saved={changed} />),
            },
            { icon: Trash2, label: "Delete", action: erase, danger: true },
          ]}
        />
      </div>
    </li>
  );
}

function NoteForm({ note, saved }: { note?: Note; saved: Changed }) {
  const [text, setText] = useState(note?.text ?? "");
  const [pinned, setPinned] = useState(note?.pinned ?? false);
  async function save() {
    const [method, path] = note ? ["PATCH", url`/v1/notes/${note.id}`] : ["POST", "/v1/notes"];
    const now = await call<Note>(method, path, { text, pinned });
    saved(now.id, now);
  }
  return (
    <FormDialog title={note ? "Edit note" : "New note"} verb="Save" action={save}>
      <TextArea label="Text" rows={6} required value={text} onChange={setText} />
      <Choice checked={pinned} onChange={setPinned}>
        Pin it, so that every private session knows it
      </Choice>
    </FormDialog>
  );
}
