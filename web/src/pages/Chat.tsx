// A conversation: a new one, or a session from any front end.

import { MessageCircleOff } from "lucide-preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { call, hasCode, messageOf, url } from "../api/client";
import type { Session, Settings } from "../api/types";
import { chatHref, go, route } from "../app/route";
import { catalog, recent } from "../app/store";
import { Background } from "../chat/Background";
import { Checklist } from "../chat/Checklist";
import { Composer } from "../chat/Composer";
import { obey } from "../chat/commands";
import { Conversation } from "../chat/conversation";
import { draftOf } from "../chat/draft";
import { DEFAULT_DIR, DEFAULT_SETTINGS, SettingsBar } from "../chat/Settings";
import { Thread } from "../chat/Thread";
import icon from "../icon.svg";
import { compact, dollars, titleOf } from "../text/format";
import { Menu } from "../ui/buttons";
import { Page, TopBar, useTitle } from "../ui/Page";
import { frontEnd, sessionMenu } from "../ui/session";
import { Empty, Failed, Problem, Skeleton } from "../ui/states";
import { toastError } from "../ui/toast";

export function Chat() {
  const { id } = route.value;
  return id ? <OpenChat id={id} /> : <NewChat />;
}

const STARTERS = {
  "Explain a folder": "Look through the work directory and tell me what is in it.",
  "Fix the tests": "Run the tests, and fix whatever fails.",
  "Summarise a page": "Summarise this page: ",
};

async function sessionFor(settings: Partial<Settings>, earlier?: string) {
  const create = () => call<Session>("POST", "/v1/sessions", settings);
  if (!earlier) return (await create()).id;
  const session = await call<Session>("PATCH", url`/v1/sessions/${earlier}`, settings).catch((error) => {
    if (hasCode(error, "not_found")) return create();
    throw error;
  });
  return session.id;
}

function NewChat() {
  useTitle("New chat");
  const draft = draftOf("");
  const { settings = {} } = draft.saved.value;
  async function submit() {
    const from = route.value;
    if (await obey(draft, { create: () => sessionFor(settings) })) return;
    const id = await draft.submit((earlier) => sessionFor(settings, earlier));
    if (!id) return;
    void recent.reload();
    if (route.value === from) go(chatHref(id));
  }
  async function change(patch: Partial<Settings>) {
    draft.configure(patch);
  }
  function start(text: string) {
    draft.write(text);
    document.querySelector("textarea")?.focus();
  }
  return (
    <>
      <TopBar />
      <div class="welcome column">
        <div class="greeting">
          <img src={icon} alt="" width={40} height={40} />
          <h1>What needs doing?</h1>
        </div>
        <div class="dock">
          <NoModel />
          <Composer
            draft={draft}
            placeholder="Ask a question, or hand over a task"
            submit={submit}
            workDir={settings.work_dir ?? DEFAULT_DIR}
          >
            <SettingsBar settings={{ ...DEFAULT_SETTINGS, ...settings }} change={change} />
          </Composer>
        </div>
        <div class={draft.isEmpty ? "starters" : "starters gone"}>
          {Object.entries(STARTERS).map(([name, text]) => (
            <button key={name} type="button" class="button small" onClick={() => start(text)}>
              {name}
            </button>
          ))}
        </div>
      </div>
    </>
  );
}

function NoModel() {
  if (catalog.data.value?.models.length !== 0) return null;
  return (
    <Problem text="Errand has no model to answer with yet.">
      <a class="button small" href="#/models">
        Connect one
      </a>
    </Problem>
  );
}

const showsSteps = () => route.value.query.has("steps");

function OpenChat({ id }: { id: string }) {
  const conversation = useMemo(() => new Conversation(id), [id]);
  useLayoutEffect(() => conversation.open(), [conversation]);
  const error = conversation.error.value;
  if (hasCode(error, "not_found")) {
    return (
      <Page title="Session not found">
        <Empty icon={MessageCircleOff} title="This session is gone">
          <p>It may have been deleted, here or from another front end.</p>
          <a class="button" href="#/chat">
            Start a chat
          </a>
        </Empty>
      </Page>
    );
  }
  return (
    <>
      <Header conversation={conversation} />
      {conversation.loaded.value ? (
        <Thread conversation={conversation} found={Number(route.value.query.get("at")) || undefined} />
      ) : (
        <div class="thread">
          <div class="column">
            {error ? <Failed error={messageOf(error)} retry={() => conversation.load()} /> : <Skeleton />}
          </div>
        </div>
      )}
      {!showsSteps() && <Dock conversation={conversation} />}
    </>
  );
}

/** The list of recent sessions knows the title and settings before the session itself has loaded. */
const sessionOf = ({ session, id }: Conversation) =>
  session.value ?? recent.data.value?.sessions.find((listed) => listed.id === id);

function Header({ conversation }: { conversation: Conversation }) {
  const session = sessionOf(conversation);
  useTitle(session ? titleOf(session) : "Chat");
  function changed(now?: Session) {
    if (now) conversation.session.value = now;
    else go("#/chat", "replaceState");
  }
  const source = frontEnd(session?.front_end ?? null);
  return (
    <TopBar>
      <h1 class="truncate" dir="auto">
        {session ? titleOf(session) : "Chat"}
      </h1>
      {session?.front_end && session.front_end !== "chat" && (
        <span class="badge">
          <source.icon /> {source.name}
        </span>
      )}
      <span class="spacer" />
      {!!session?.tokens && (
        <span class="hint total" title="This session in all">
          {compact(session.tokens)} tokens{session.cost_usd !== null && ` · ${dollars(session.cost_usd)}`}
        </span>
      )}
      {showsSteps() && <span class="badge">Steps, read-only</span>}
      {session && !showsSteps() && <Menu label="Session actions" items={sessionMenu(session, changed)} />}
    </TopBar>
  );
}

function Dock({ conversation }: { conversation: Conversation }) {
  const { id, path } = conversation;
  const { running, asking, checklist } = conversation.transcript.value;
  const session = sessionOf(conversation);
  const draft = draftOf(id);
  const workDir = conversation.inheritedDir ?? session?.work_dir ?? null;
  async function submit() {
    if (await obey(draft, { id })) return conversation.refresh();
    if (
      await draft.submit(
        async () => id,
        () => conversation.dirForMessage(),
      )
    )
      conversation.sent.value++;
  }
  async function change(patch: Partial<Settings>) {
    conversation.session.value = await call<Session>("PATCH", path, patch);
  }
  const stop = () => call("POST", `${path}/stop`).catch(toastError);
  const whileRunning = asking ? "Answer above, or say what to do instead" : "Steer the run with a message";
  const hasPlan = checklist?.some((item) => running || item.status !== "done");
  return (
    <div class="dock column">
      <NoModel />
      <Background conversation={conversation} />
      {checklist && hasPlan && <Checklist items={checklist} />}
      <Composer
        draft={draft}
        placeholder={running ? whileRunning : "Reply"}
        submit={submit}
        stop={running ? stop : undefined}
        workDir={workDir ?? DEFAULT_DIR}
      >
        {session ? (
          <SettingsBar settings={{ ...session, work_dir: workDir }} change={change} />
        ) : (
          <span class="spacer" />
        )}
      </Composer>
    </div>
  );
}
