// The chat bots, and the people and groups who are paired with them.

import { User, Users } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { call, url } from "../api/client";
import { useAction } from "../api/resource";
import type { Bot, DaemonStatus, Paired } from "../api/types";
import { CopyButton } from "../ui/buttons";
import { confirm, Dialog, openDialog } from "../ui/Dialog";
import { Section } from "../ui/Page";
import { frontEnd, Time } from "../ui/session";
import { Problem } from "../ui/states";

/** Each platform, and the prefix of its origins. */
const PLATFORMS: Record<string, string> = { telegram: "tg", discord: "dc" };
const STATES = {
  connected: { name: "Connected", tone: "good" },
  connecting: { name: "Connecting", tone: "warn" },
  reconnecting: { name: "Reconnecting", tone: "warn" },
  stopped: { name: "Stopped", tone: "bad" },
};

const platformOf = (platform: string) => frontEnd(PLATFORMS[platform] ?? platform);

export function FrontEnds({ status, reload }: { status: DaemonStatus; reload(): void }) {
  const { bots, paired } = status.chat;
  return (
    <>
      <Section title="Chat bots">
        <ul class="card list">
          {Object.keys(PLATFORMS).map((platform) => (
            <BotItem key={platform} platform={platform} bot={bots.find((bot) => bot.platform === platform)} />
          ))}
        </ul>
      </Section>
      {bots.length + paired.length > 0 && <People paired={paired} reload={reload} />}
    </>
  );
}

function BotItem({ platform, bot }: { platform: string; bot?: Bot }) {
  const { name, icon: Icon } = platformOf(platform);
  const state = bot ? STATES[bot.state] : { name: "Off", tone: "" };
  return (
    <li>
      <span class="tile">
        <Icon />
      </span>
      <div class="grow">
        <span class="name">{name}</span>
        <span class="hint">
          {bot ? (
            bot.name
          ) : (
            <>
              To set it up, run <code>errand pair {platform}</code>
            </>
          )}
        </span>
      </div>
      <span class={`badge ${state.tone}`}>{state.name}</span>
    </li>
  );
}

interface Invitation {
  code: string;
  expires_at: number;
}

function People({ paired, reload }: { paired: Paired[]; reload(): void }) {
  const { error, run } = useAction();
  const invite = (role: Paired["role"]) => () =>
    run(async () => {
      const invitation = await call<Invitation>("POST", "/v1/pairing/codes", { role });
      openDialog(<Code {...invitation} role={role} closed={reload} />);
    });
  const unpair = ({ platform, id, name }: Paired) =>
    confirm({
      title: `Unpair ${name}?`,
      text: "Their tasks are stopped, and the bot no longer answers them.",
      verb: "Unpair",
      danger: true,
      action: () => call("DELETE", url`/v1/pairing/${platform}/${id}`).then(reload),
    });
  const actions = (
    <div class="actions">
      <button type="button" class="button" onClick={invite("guest")}>
        Pair a guest
      </button>
      <button type="button" class="button" onClick={invite("owner")}>
        Pair an owner
      </button>
    </div>
  );
  return (
    <Section title="Paired" actions={actions}>
      <Problem text={error} />
      <ul class="card list">
        {paired.length === 0 && <li class="muted">Nobody yet. The bots answer only those who are paired.</li>}
        {paired.map((person) => (
          <li key={`${person.platform}/${person.id}`}>
            <span class="tile">{person.is_group ? <Users /> : <User />}</span>
            <div class="grow">
              <bdi class="name truncate">{person.name || person.id}</bdi>
              <span class="hint">
                {person.role === "owner" ? "Owner" : "Guest"} · {platformOf(person.platform).name} ·{" "}
                {person.paired_at === null ? "listed in config.toml" : <Time at={person.paired_at} />}
              </span>
            </div>
            {person.paired_at !== null && (
              <button
                type="button"
                class="button small"
                aria-label={`Unpair ${person.name}`}
                onClick={() => unpair(person)}
              >
                Unpair
              </button>
            )}
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Code({ code, expires_at, role, closed }: Invitation & { role: Paired["role"]; closed(): void }) {
  useEffect(() => closed, [closed]);
  return (
    <Dialog title={role === "owner" ? "Pair an owner" : "Pair a guest"}>
      <p class="muted">
        Whoever sends this code to your bot, in a private chat,{" "}
        {role === "owner"
          ? "can do all that you can."
          : "gets conversation and the web, but no files or commands."}
      </p>
      <div class="command">
        <code>{code}</code>
        <CopyButton text={code} label="Copy the code" />
      </div>
      <p class="hint">
        It works once, and expires <Time at={expires_at} />.
      </p>
    </Dialog>
  );
}
