// The editor of persona.md.

import { effect, signal } from "@preact/signals";
import { call, signedIn } from "../api/client";
import { useAction, useResource } from "../api/resource";
import { submitted, TextArea } from "../ui/fields";
import { Section } from "../ui/Page";
import { Loaded, Problem } from "../ui/states";
import { toast } from "../ui/toast";

const PATH = "/v1/persona";

/** What is typed and not saved yet. It outlasts a look at another page, and the browser warns before losing it. */
const unsaved = signal<string | undefined>(undefined);

effect(() => {
  if (!signedIn.value) unsaved.value = undefined;
  if (unsaved.value === undefined) return;
  const warn = (event: Event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  return () => removeEventListener("beforeunload", warn);
});

export function Persona() {
  const stored = useResource<{ text: string }>(PATH);
  const { busy, error, run } = useAction();
  const forget = () => {
    unsaved.value = undefined;
  };
  async function save() {
    const text = unsaved.value;
    if (text === undefined) return;
    await call("PUT", PATH, { text });
    await stored.reload();
    if (unsaved.value === text) forget();
    toast("Saved. It holds from the next run.");
  }
  return (
    <Section title="Persona" about="Who Errand is, and how it should speak. It joins the system prompt.">
      <Loaded from={stored}>
        {({ text }) => (
          <form class="stack" onSubmit={submitted(() => run(save))}>
            <TextArea
              label="persona.md"
              placeholder="You are Ada, my assistant. Be brief, use metric units, and say when you are unsure."
              hint="Guests’ sessions get it too, so put private facts in a pinned note."
              rows={12}
              value={unsaved.value ?? text}
              onChange={(typed) => {
                unsaved.value = typed === text && !busy ? undefined : typed;
              }}
            />
            <Problem text={error} />
            <div class="actions">
              <button
                type="submit"
                class="button primary"
                aria-busy={busy}
                aria-disabled={unsaved.value === undefined}
              >
                Save
              </button>
              {unsaved.value !== undefined && (
                <button type="button" class="button" onClick={forget}>
                  Discard changes
                </button>
              )}
            </div>
          </form>
        )}
      </Loaded>
    </Section>
  );
}
