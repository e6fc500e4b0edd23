// What is shown of a session, and can be done to it, wherever it is listed.

import {
  Braces,
  Code,
  Download,
  Gamepad2,
  type LucideIcon,
  MessageCircle,
  Pencil,
  Send,
  Terminal,
  Trash2,
} from "lucide-preact";
import { useState } from "preact/hooks";
import { call, download, url } from "../api/client";
import type { Session } from "../api/types";
import { recent } from "../app/store";
import { forgetDraft } from "../chat/draft";
import { counted, relative, titleOf } from "../text/format";
import type { MenuItem } from "./buttons";
import { confirm, FormDialog, openDialog } from "./Dialog";
import { TextField } from "./fields";
import { toastError } from "./toast";

const FRONT_ENDS: Record<string, { name: string; icon: LucideIcon }> = {
  chat: { name: "Dashboard", icon: MessageCircle },
  cli: { name: "Terminal", icon: Terminal },
  tg: { name: "Telegram", icon: Send },
  dc: { name: "Discord", icon: Gamepad2 },
  api: { name: "API", icon: Code },
};

/** Takes an origin, or just its prefix. */
export function frontEnd(origin: string | null) {
  const prefix = origin?.split("-")[0] ?? "chat";
  return FRONT_ENDS[prefix] ?? { name: prefix, icon: MessageCircle };
}

export function Activity({ session }: { session: Session }) {
  if (session.waiting) return <span class="dot waiting" role="img" aria-label="Waiting for you" />;
  if (session.run_id) return <span class="spinner" role="img" aria-label="Working" />;
  if (!session.unread) return null;
  return (
    <span class="count unread" role="img" aria-label={counted(session.unread, "unread result")}>
      {session.unread}
    </span>
  );
}

export function Time({ at }: { at: number }) {
  const date = new Date(at);
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {relative(at)}
    </time>
  );
}

/** `changed` gets the session as it now is, or nothing if it was deleted. */
export function sessionMenu(session: Session, changed: (session?: Session) => void): MenuItem[] {
  const path = url`/v1/sessions/${session.id}`;
  const done = (now?: Session) => {
    changed(now);
    void recent.reload();
  };
  const save = (format: string, extension: string) => () =>
    download(`${path}/export?format=${format}`, `${titleOf(session)}.${extension}`).catch(toastError);
  const rename = (title: string) => call<Session>("PATCH", path, { title }).then(done);
  const erase = () =>
    confirm({
      title: "Delete this session?",
      text: `“${titleOf(session)}” is erased for good, with its attachments and the means to undo its edits.`,
      detail: session.schedules > 0 && (
        <p class="warn">This also removes {counted(session.schedules, "schedule")} whose results go to it.</p>
      ),
      verb: "Delete",
      danger: true,
      async action() {
        await call("DELETE", path);
        forgetDraft(session.id);
        done();
      },
    });
  return [
    {
      icon: Pencil,
      label: "Rename",
      action: () => openDialog(<Rename from={session.title} save={rename} />),
    },
    { icon: Download, label: "Export as Markdown", action: save("markdown", "md") },
    { icon: Braces, label: "Export as JSON", action: save("json", "json") },
    { icon: Trash2, label: "Delete", action: erase, danger: true },
  ];
}

function Rename({ from, save }: { from: string; save(title: string): Promise<void> }) {
  const [title, setTitle] = useState(from);
  return (
    <FormDialog title="Rename session" verb="Rename" action={() => save(title)}>
      <TextField label="Title" value={title} onChange={setTitle} required />
    </FormDialog>
  );
}
