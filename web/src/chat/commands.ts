// Slash commands. The daemon defines them and carries them out; here is only where they lead.

import { call, get, hasCode, url } from "../api/client";
import type { Command, Session } from "../api/types";
import { chatHref, go, route } from "../app/route";
import { recent } from "../app/store";
import { announce } from "../ui/toast";
import { type Draft, draftOf } from "./draft";

export const listCommands = async () => (await get<{ commands: Command[] }>("/v1/commands")).commands;

/** The name, in lower case, of what is written as a command. */
export const slashName = (text: string) => text.match(/^\s*\/(\S+)/)?.[1]?.toLowerCase();

/**
 * Carries out the draft if it is a command, and tells whether it is dealt with. Any other `/name`
 * is for the agent. A new chat has no `id`, and `create` makes a session to stand in for it.
 */
export async function obey(draft: Draft, session: { id: string } | { create(): Promise<string> }) {
  const name = slashName(draft.saved.value.text);
  if (!name) return false;
  return draft.carryOut(async (text) => {
    if (!(await listCommands()).some((command) => command.name === name && !command.is_message)) return false;
    const from = route.value;
    const id = "id" in session ? session.id : await session.create();
    let place = id;
    const reply = await call<{ text: string; switch_to: string | null }>(
      "POST",
      url`/v1/sessions/${id}/commands`,
      { text },
    ).finally(async () => {
      if ("create" in session) place = await keepIfUsed(id);
    });
    if (reply.switch_to) place = name === "new" ? await keepIfUsed(reply.switch_to) : reply.switch_to;
    draftOf(place).answer.value = reply.text;
    announce(reply.text);
    void recent.reload();
    if (route.value === from && place !== (from.id ?? "")) go(place ? chatHref(place) : "#/chat");
    return true;
  });
}

/** A session that holds only settings hands them to the new chat, and goes. Returns the id of where to be. */
async function keepIfUsed(id: string) {
  const path = url`/v1/sessions/${id}`;
  const session = await get<Session>(path).catch((error) => {
    if (!hasCode(error, "not_found")) throw error;
  });
  if (!session) return "";
  if (session.front_end || session.title || session.schedules) return id;
  const { model, reasoning, permissions, work_dir, guide, persona } = session;
  draftOf("").configure({ model, reasoning, permissions, work_dir, guide, persona });
  await call("DELETE", path);
  return "";
}
