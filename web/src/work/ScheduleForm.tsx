// Writing or changing a schedule. The daemon says, while it is typed, what it would come to.

import { ChevronRight } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { call, messageOf, url } from "../api/client";
import { useResource } from "../api/resource";
import type { Chat, Schedule } from "../api/types";
import { Exact, Ticked } from "../text/Code";
import { FormDialog } from "../ui/Dialog";
import { Choice, Segments, SelectField, TextArea, TextField } from "../ui/fields";
import { frontEnd } from "../ui/session";
import { BLANK, draft, type Form, formOf, REPEATS } from "./form";

const TYPING_PAUSE_MS = 300;

export function ScheduleForm({ from, saved }: { from?: Schedule; saved(schedule: Schedule): void }) {
  const before = from && formOf(from);
  const [form, setForm] = useState(before ?? BLANK);
  const bound = (field: Exclude<keyof Form, "network">) => ({
    value: form[field],
    onChange: (value: string) => setForm({ ...form, [field]: value }),
  });
  async function save() {
    const [method, path] = from ? ["PATCH", url`/v1/schedules/${from.id}`] : ["POST", "/v1/schedules"];
    saved(await call<Schedule>(method, path, draft(form, before)));
  }
  const isTask = form.kind === "task";
  return (
    <FormDialog title={from ? "Edit schedule" : "New schedule"} verb={from ? "Save" : "Create"} action={save}>
      {!from && (
        <Segments label="Kind" options={{ task: "A task", reminder: "A reminder" }} {...bound("kind")} />
      )}
      <TextArea
        label={isTask ? "What to do" : "What to say"}
        hint={
          isTask
            ? "Say all of it: each firing sees only this and its previous result."
            : "It is sent as it is, with no model call."
        }
        rows={3}
        required
        autofocus
        {...bound("text")}
      />
      <div class="pair">
        <SelectField label="Repeats" options={REPEATS} {...bound("repeat")} />
        {form.repeat === "once" ? (
          <TextField label="When" placeholder="in 2h, 17:30, 2027-03-01 09:00" required {...bound("at")} />
        ) : form.repeat === "cron" ? (
          <TextField label="Cron line" placeholder="0 8 * * MON-FRI" required {...bound("cron")} />
        ) : (
          <TextField label="Time of day" type="time" required {...bound("time")} />
        )}
      </div>
      {!from && <ChatChoice {...bound("chat")} />}
      <details>
        <summary class="fold">
          More options <ChevronRight class="caret" />
        </summary>
        <div class="stack">
          <div class="pair">
            <TextField label="Title" {...bound("title")} />
            <TextField label="Time zone" {...bound("zone")} />
          </div>
          {isTask && (
            <>
              <TextField
                label="Tools"
                placeholder="run_command, edit_file"
                hint="Those that would ask. Nobody is there at a firing, so any other is denied."
                {...bound("tools")}
              />
              <div class="pair">
                <TextField label="Hosts" hint="Besides those of URLs in the task." {...bound("hosts")} />
                <TextField
                  label="Secrets"
                  hint="Names of those that may go to these hosts."
                  {...bound("secrets")}
                />
              </div>
              <TextField
                label="Check"
                hint="A shell line that runs first. If it prints nothing, no model is called."
                {...bound("check")}
              />
              <Choice checked={form.network} onChange={(network) => setForm({ ...form, network })}>
                The check and commands have network
              </Choice>
              <div class="pair">
                <TextField label="Dollars a firing, at most" placeholder="1" {...bound("budget")} />
                <TextField label="Work directory" placeholder="~/errand" {...bound("work_dir")} />
              </div>
            </>
          )}
        </div>
      </details>
      <Preview form={form} brief={!!from} />
    </FormDialog>
  );
}

function ChatChoice(bound: { value: string; onChange(value: string): void }) {
  const chats = useResource<{ chats: Chat[] }>("/v1/chats").data?.chats;
  if (!chats?.length) return null;
  // A title is anyone's to choose, so who reads the chat comes first.
  const readers = ({ is_group, role }: Chat) => (is_group ? "group" : role);
  const named = chats.map((chat) => [chat.id, `${frontEnd(chat.id).name} ${readers(chat)}: ${chat.title}`]);
  return (
    <SelectField
      label="Results go to"
      options={{ "": "The dashboard", ...Object.fromEntries(named) }}
      {...bound}
    />
  );
}

/** `brief` is for a change: the route knows nothing of the schedule's session, model or chat. */
function Preview({ form, brief }: { form: Form; brief: boolean }) {
  const [said, setSaid] = useState<{ lines?: string[]; problem?: string }>({});
  useEffect(() => {
    const isTimed = form.repeat === "once" ? form.at : form.repeat !== "cron" || form.cron;
    if (!form.text.trim() || !isTimed) return setSaid({});
    let current = true;
    async function ask() {
      const preview = await call<{ when: string; text: string; details: string[] }>(
        "POST",
        "/v1/schedules/preview",
        draft(form),
      );
      // The last line repeats the text that stands above.
      const repeats = preview.details.at(-1)?.endsWith(preview.text);
      return { lines: brief ? [preview.when] : preview.details.slice(0, repeats ? -1 : undefined) };
    }
    const show = async () => {
      const answer = await ask().catch((error) => ({ problem: messageOf(error) }));
      if (current) setSaid(answer);
    };
    const timer = setTimeout(show, TYPING_PAUSE_MS);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [form, brief]);
  return (
    <div class="preview well" role="status">
      {said.lines && (
        <ul class="details">
          {said.lines.map((line, index) => (
            <li key={index}>
              <Exact text={line} inline />
            </li>
          ))}
        </ul>
      )}
      {said.problem && (
        <p class="hint warn">
          <Ticked text={said.problem} />
        </p>
      )}
    </div>
  );
}
