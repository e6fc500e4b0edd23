// The daemon's account of itself.

import { CircleCheck } from "lucide-preact";
import { useResource } from "../api/resource";
import type { DaemonStatus } from "../api/types";
import { askToSignOut } from "../app/Sidebar";
import { FrontEnds } from "../status/FrontEnds";
import { Ticked } from "../text/Code";
import { counted } from "../text/format";
import { Facts } from "../ui/Facts";
import { Page, Section } from "../ui/Page";
import { Time } from "../ui/session";
import { Loaded, Problem } from "../ui/states";

export function Status() {
  const resource = useResource<DaemonStatus>("/v1/status");
  return (
    <Page title="Status" about="How this Errand is doing, and who can reach it.">
      <Loaded from={resource}>
        {(status) => (
          <>
            {status.problems.map((text) => (
              <Problem key={text} text={text} />
            ))}
            {status.problems.length === 0 && (
              <p class="success">
                <CircleCheck /> Errand is running, and has nothing to report.
              </p>
            )}
            <FrontEnds status={status} reload={resource.reload} />
            <Daemon status={status} />
            <Browsers />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Daemon({ status }: { status: DaemonStatus }) {
  const facts = {
    Sandbox: <Ticked text={status.sandbox} />,
    Models: (
      <>
        <a href="#/models">{counted(status.models.length, "model")}</a> for Auto to choose from
        {status.cooldowns.map(({ model, until }) => (
          <p key={model} class="warn">
            {model} is cooling down, back <Time at={until} />
          </p>
        ))}
      </>
    ),
    Address: <code>{status.url}</code>,
    Home: <code>{status.home}</code>,
    Version: (
      <>
        {status.version}, process {status.pid} · <a href="/licenses.txt">Third-party licences</a>
      </>
    ),
  };
  return (
    <Section title="Daemon">
      <Facts facts={facts} />
    </Section>
  );
}

function Browsers() {
  const expires = useResource<{ expires_at: number }>("/v1/auth/session").data?.expires_at;
  return (
    <Section title="Browsers">
      <div class="card list">
        <div class="wraps">
          <div class="grow">
            <span class="name">This browser is signed in</span>
            <span class="hint">
              {expires && `Until ${new Date(expires).toLocaleDateString(undefined, { dateStyle: "long" })}`}
            </span>
          </div>
          <button type="button" class="button small" onClick={() => askToSignOut(true)}>
            Sign out everywhere
          </button>
        </div>
      </div>
    </Section>
  );
}
