// A message that has not been accepted yet. It outlives the page: its text in localStorage, its files in IndexedDB.

import { signal } from "@preact/signals";
import * as database from "idb-keyval";
import { call, hasCode, messageOf } from "../api/client";
import type { Settings } from "../api/types";
import { size } from "../text/format";

const PREFIX = "errand.draft.";
/** The daemon's limits, checked here before anything is uploaded. */
const MAX_FILES = 20;
const MAX_FILE_BYTES = 32 << 20;
/** For this long, a message whose fate is unknown is sent again unasked. */
const RESEND_MS = 120_000;

interface Saved {
  text: string;
  files: number;
  /** Stays the same until the message changes, so that the daemon accepts it only once. */
  key?: string;
  /** When it was sent, while no answer has come. */
  sentAt?: number;
  /** The session that was made for a first message. */
  session?: string;
  /** Those chosen for that session. */
  settings?: Partial<Settings>;
}

/** `crypto.randomUUID` is missing on plain http. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const send = (message: object, key: string) =>
  call("POST", "/v1/send?wait=0", message, { "Idempotency-Key": key });

export class Draft {
  readonly saved = signal<Saved>({ text: "", files: 0 });
  readonly files = signal<File[]>([]);
  readonly sending = signal(false);
  readonly problem = signal<string | undefined>(undefined);
  /** The reply to a slash command, which no history holds. */
  readonly answer = signal("");
  private readonly name: string;
  private readonly restored: Promise<void>;

  /** The draft of a new chat has the empty id. */
  constructor(id: string) {
    this.name = PREFIX + id;
    this.saved.value = JSON.parse(localStorage.getItem(this.name) ?? "null") ?? this.saved.peek();
    this.restored = this.saved.peek().files ? this.restoreFiles() : Promise.resolve();
  }

  private async restoreFiles() {
    const files = (await database.get<File[]>(this.name).catch(() => undefined)) ?? [];
    this.files.value = files;
    if (files.length === this.saved.value.files) return;
    this.save({ files: files.length, sentAt: undefined });
    this.problem.value = "The browser did not keep this draft’s files. Attach them again.";
  }

  private save(change: Partial<Saved>) {
    const saved = { ...this.saved.value, ...change };
    this.saved.value = saved;
    try {
      localStorage.removeItem(this.name);
      if (saved.text || saved.files || saved.session || saved.settings)
        localStorage.setItem(this.name, JSON.stringify(saved));
    } catch {
      // Too long for the browser's quota. It can still be sent.
    }
  }

  private edit(change: Partial<Saved>) {
    this.problem.value = undefined;
    // A session that may hold the earlier message is not for another first message.
    const { session, sentAt } = this.saved.value;
    this.save({ session: sentAt ? undefined : session, ...change, key: undefined, sentAt: undefined });
  }

  configure(patch: Partial<Settings>) {
    this.problem.value = undefined;
    this.save({ settings: { ...this.saved.value.settings, ...patch } });
  }

  write(text: string) {
    this.edit({ text });
  }

  setFiles(files: File[]) {
    if (this.sending.value) return;
    if (files.length > MAX_FILES || files.reduce((sum, file) => sum + file.size, 0) > MAX_FILE_BYTES) {
      this.problem.value = `A message takes up to ${MAX_FILES} files, of ${size(MAX_FILE_BYTES)} in all.`;
      return;
    }
    this.files.value = files;
    this.edit({ files: files.length });
    (files.length ? database.set(this.name, files) : database.del(this.name)).catch(() => {});
  }

  get isEmpty() {
    return !this.saved.value.text.trim() && !this.saved.value.files;
  }

  /** Whether it was sent a moment ago, and may or may not have arrived. */
  get isInDoubt() {
    return Date.now() - (this.saved.peek().sentAt ?? 0) < RESEND_MS;
  }

  /** Gives the text to `command`, which tells whether it was one. Returns whether nothing is left to send. */
  async carryOut(command: (text: string) => Promise<boolean>) {
    if (this.sending.value) return true;
    this.sending.value = true;
    this.answer.value = "";
    try {
      if (!(await command(this.saved.value.text))) return false;
      this.edit({ text: "" });
    } catch (error) {
      this.problem.value = messageOf(error);
    } finally {
      this.sending.value = false;
    }
    return true;
  }

  /** `target` names the session, given any that an earlier attempt made. Returns it once the message is stored. */
  async submit(
    target: (earlier?: string) => Promise<string>,
    directory?: () => Promise<string | undefined>,
  ): Promise<string | undefined> {
    await this.restored;
    if (this.isEmpty || this.sending.value) return;
    const { text, key = newKey(), session: earlier } = this.saved.value;
    this.sending.value = true;
    this.problem.value = undefined;
    this.answer.value = "";
    this.save({ key, sentAt: Date.now() });
    try {
      const attachments = await Promise.all(this.files.value.map(encode));
      const work_dir = await directory?.();
      const session = await target(earlier);
      this.save({ session });
      await send({ session_id: session, content: text, attachments, work_dir }, key);
      this.sending.value = false;
      if (attachments.length) this.setFiles([]);
      this.edit({ text: "", session: undefined, settings: undefined });
      return session;
    } catch (error) {
      const inDoubt = hasCode(error, "unreachable") || hasCode(error, "unavailable");
      if (!inDoubt) this.save({ sentAt: undefined });
      this.problem.value = `${messageOf(error)}${inDoubt ? " Your message is kept." : ""}`;
      this.sending.value = false;
    }
  }
}

const encode = (file: File) =>
  new Promise<{ name: string; data: string }>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () =>
      resolve({ name: file.name, data: String(reader.result).replace(/^data:(.*,)?/, "") });
    reader.onerror = () =>
      reject(new Error(`${file.name} cannot be read. It may be a folder, or have changed.`));
    reader.readAsDataURL(file);
  });

const drafts = new Map<string, Draft>();

export function draftOf(id: string): Draft {
  const draft = drafts.get(id) ?? new Draft(id);
  drafts.set(id, draft);
  return draft;
}

export function forgetDraft(id: string) {
  drafts.delete(id);
  localStorage.removeItem(PREFIX + id);
  database.del(PREFIX + id).catch(() => {});
}

export function forgetDrafts() {
  for (const name of Object.keys(localStorage)) {
    if (name.startsWith(PREFIX)) forgetDraft(name.slice(PREFIX.length));
  }
}
