// Passing messages: seen and heard, or only heard by a screen reader.

import { signal } from "@preact/signals";
import { messageOf } from "../api/client";

const shown = signal<{ text: string } | undefined>(undefined);
const spoken = signal({ text: "", turn: 0 });

export function toast(text: string) {
  const message = { text };
  shown.value = message;
  setTimeout(
    () => {
      if (shown.value === message) shown.value = undefined;
    },
    3000 + 50 * text.length,
  );
}

export const toastError = (error: unknown) => toast(messageOf(error));

export function announce(text: string) {
  spoken.value = { text, turn: spoken.peek().turn + 1 };
}

export function Toasts() {
  return (
    <div role="status" aria-atomic="false">
      {shown.value && <p class="toast">{shown.value.text}</p>}
      <p key={spoken.value.turn} class="sr-only">
        {spoken.value.text}
      </p>
    </div>
  );
}
