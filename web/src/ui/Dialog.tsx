// Modal dialogs. The browser traps the focus in them, and gives it back.

import { signal } from "@preact/signals";
import { X } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../api/resource";
import { Ticked } from "../text/Code";
import { IconButton } from "./buttons";
import { submitted } from "./fields";
import { Problem } from "./states";

const current = signal<VNode | undefined>(undefined);

export function openDialog(dialog: VNode) {
  current.value = dialog;
}

export function closeDialog() {
  current.value = undefined;
}

export function Dialogs() {
  useLayoutEffect(() => closeDialog, []);
  return current.value ?? null;
}

export function Modal(props: { class: string; label: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  // Writing of several lines is too much to lose to a stray press. The buttons still close it.
  const written = useRef(false);
  return (
    <dialog
      ref={dialog}
      class={props.class}
      aria-label={props.label}
      onCancel={props.onClose}
      onInput={(event) => {
        written.current ||= event.target instanceof HTMLTextAreaElement;
      }}
      onKeyDown={(event) => event.key === "Escape" && written.current && event.preventDefault()}
      onPointerDown={(event) => event.target === dialog.current && !written.current && props.onClose()}
    >
      {props.children}
    </dialog>
  );
}

export function Dialog({
  title,
  wide,
  children,
}: {
  title: string;
  wide?: boolean;
  children: ComponentChildren;
}) {
  return (
    <Modal class={wide ? "dialog wide" : "dialog"} label={title} onClose={closeDialog}>
      <div class="dialog-body">
        <h2>{title}</h2>
        {children}
        <IconButton icon={X} label="Close" class="close" onClick={closeDialog} />
      </div>
    </Modal>
  );
}

interface FormProps {
  title: string;
  verb: string;
  danger?: boolean;
  wide?: boolean;
  /** The dialog closes if it succeeds, and shows the reason if it fails. */
  action(): Promise<unknown>;
}

export function FormDialog({
  title,
  verb,
  danger,
  wide,
  action,
  children,
}: FormProps & { children: ComponentChildren }) {
  const { busy, error, run } = useAction();
  async function submit() {
    const own = current.value;
    await action();
    // A slow action may end when another dialog has taken this one's place.
    if (current.value === own) closeDialog();
  }
  return (
    <Dialog title={title} wide={wide}>
      <form class="stack" onSubmit={submitted(() => run(submit))}>
        {children}
        <Problem text={error} />
        <div class="actions end">
          <button type="button" class="button" onClick={closeDialog}>
            Cancel
          </button>
          <button type="submit" class={`button ${danger ? "danger" : "primary"}`} aria-busy={busy}>
            {verb}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

export function confirm({ text, detail, ...form }: FormProps & { text: string; detail?: ComponentChildren }) {
  openDialog(
    <FormDialog {...form}>
      <p class="muted">
        <Ticked text={text} />
      </p>
      {detail}
    </FormDialog>,
  );
}
