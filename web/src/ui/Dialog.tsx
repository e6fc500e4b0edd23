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
  return (
    <dialog
      ref={dialog}
      class={props.class}
      aria-label={props.label}
      onCancel={props.onClose}
      onPointerDown={(event) => event.target === dialog.current && props.onClose()}
    >
      {props.children}
    </dialog>
  );
}

export function Dialog({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <Modal class="dialog" label={title} onClose={closeDialog}>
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
  /** The dialog closes if it succeeds, and shows the reason if it fails. */
  action(): Promise<unknown>;
}

export function FormDialog({
  title,
  verb,
  danger,
  action,
  children,
}: FormProps & { children: ComponentChildren }) {
  const { busy, error, run } = useAction();
  return (
    <Dialog title={title}>
      <form class="stack" onSubmit={submitted(() => run(() => action().then(closeDialog)))}>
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
