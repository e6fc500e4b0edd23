// Where a message is written, with its files and the session's settings.

import { ArrowUp, Paperclip, Square, Upload, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { reconnections } from "../app/connection";
import { Scrollable } from "../text/Code";
import { Markdown } from "../text/Markdown";
import { IconButton } from "../ui/buttons";
import { isTouch } from "../ui/Page";
import { Problem } from "../ui/states";
import { DraftFile } from "./attachments";
import { useCompletion } from "./Completion";
import type { Draft } from "./draft";

interface Props {
  draft: Draft;
  placeholder: string;
  submit(): void;
  /** Given while a run is in progress. */
  stop?(): void;
  workDir?: string | null;
  /** The settings. */
  children: ComponentChildren;
}

export function Composer({ draft, placeholder, submit, stop, workDir, children }: Props) {
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const { text } = draft.saved.value;
  const files = draft.files.value;
  const attach = (more: Iterable<File>) => draft.setFiles([...draft.files.value, ...more]);
  const dragging = useFileDrop(attach);
  const completion = useCompletion(draft, workDir);

  const latestSubmit = useRef(submit);
  latestSubmit.current = submit;
  useEffect(() => reconnections.subscribe(() => draft.isInDoubt && latestSubmit.current()), [draft]);
  useLayoutEffect(() => {
    if (!isTouch()) field.current?.focus();
  }, []);

  function onKeyDown(event: KeyboardEvent) {
    // Safari ends a composition before it reports the Enter that confirmed it, as key code 229.
    if (event.isComposing || event.keyCode === 229) return;
    if (completion.onKey(event)) return event.preventDefault();
    if (event.key === "Escape") stop?.();
    if (event.key !== "Enter" || event.shiftKey || (isTouch() && !event.ctrlKey && !event.metaKey)) return;
    event.preventDefault();
    submit();
  }

  function onPaste(event: ClipboardEvent) {
    const data = event.clipboardData;
    // Office programs put a picture of the copied text beside the text itself.
    if (!data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
    event.preventDefault();
    attach(data.files);
  }

  return (
    <>
      <Problem text={draft.problem.value} />
      {draft.answer.value && <Answer draft={draft} closed={() => isTouch() || field.current?.focus()} />}
      <div class="composer" aria-busy={draft.sending.value}>
        {completion.list}
        {files.length > 0 && (
          <ul class="files" aria-label="Files to send">
            {files.map((file, index) => (
              <DraftFile key={index} file={file} remove={() => draft.setFiles(files.toSpliced(index, 1))} />
            ))}
          </ul>
        )}
        {/* A hidden copy of the text gives the field its height. */}
        <div class="growing" data-text={text.slice(0, 4000)}>
          <textarea
            ref={field}
            rows={1}
            dir="auto"
            aria-label="Message"
            placeholder={placeholder}
            value={text}
            readOnly={draft.sending.value}
            onInput={(event) => draft.write(event.currentTarget.value)}
            onKeyDown={onKeyDown}
            onPaste={onPaste}
            {...completion.field}
          />
        </div>
        <div class="composer-bar">
          <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ currentTarget }) => {
              attach(currentTarget.files ?? []);
              currentTarget.value = "";
            }}
          />
          {children}
          {/* It takes the place of Send, so the second click of a double click is not meant for it. */}
          {stop && (
            <IconButton
              icon={Square}
              label="Stop"
              class="round stop"
              onClick={(event) => event.detail > 1 || stop()}
            />
          )}
          {!(stop && draft.isEmpty) && (
            <IconButton
              icon={ArrowUp}
              label="Send"
              class="round send"
              inactive={draft.isEmpty}
              onClick={submit}
            />
          )}
        </div>
      </div>
      {dragging && (
        <p class="drop">
          <Upload /> Drop to attach
        </p>
      )}
    </>
  );
}

function Answer({ draft, closed }: { draft: Draft; closed(): void }) {
  function close() {
    draft.answer.value = "";
    closed();
  }
  return (
    <section class="card command-reply" aria-label="The command’s reply">
      <Scrollable class="answer">
        <Markdown text={draft.answer.value} />
      </Scrollable>
      <IconButton icon={X} label="Dismiss" onClick={close} />
    </section>
  );
}

/** Takes files dropped anywhere on the page, and tells whether some are held over it. */
function useFileDrop(attach: (files: FileList) => void) {
  const [depth, setDepth] = useState(0);
  const latest = useRef(attach);
  latest.current = attach;
  useLayoutEffect(() => {
    const listeners = new AbortController();
    const on = (type: "dragenter" | "dragover" | "dragleave" | "drop", then?: (files: FileList) => void) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        then?.(event.dataTransfer.files);
      };
      addEventListener(type, listener, { signal: listeners.signal });
    };
    on("dragenter", () => setDepth((depth) => depth + 1));
    on("dragleave", () => setDepth((depth) => Math.max(0, depth - 1)));
    on("dragover");
    on("drop", (files) => {
      setDepth(0);
      latest.current(files);
    });
    return () => listeners.abort();
  }, []);
  return depth > 0;
}
