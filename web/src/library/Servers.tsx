// The MCP servers that Errand uses: how each is doing, and adding, restarting and removing one.

import { ChevronRight, Plug, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { split } from "shlex";
import { call, get, url } from "../api/client";
import { POLL_MS, useAction, useRefresh, useResource } from "../api/resource";
import type { McpServer } from "../api/types";
import { Exact, Ticked } from "../text/Code";
import { counted } from "../text/format";
import { AddButton, CopyButton, IconButton } from "../ui/buttons";
import { confirm, FormDialog, openDialog } from "../ui/Dialog";
import { Segments, TextArea, TextField } from "../ui/fields";
import { Section } from "../ui/Page";
import { Empty, Loaded, Problem } from "../ui/states";
import { announce } from "../ui/toast";

const PATH = "/v1/mcp/servers";

type Listed = { servers: McpServer[] };

const STATES: Record<McpServer["state"], { name: string; tone: string }> = {
  starting: { name: "Starting", tone: "" },
  ready: { name: "Ready", tone: "good" },
  failed: { name: "Failed", tone: "bad" },
  needs_sign_in: { name: "Needs sign-in", tone: "warn" },
  disabled: { name: "Disabled", tone: "" },
};

export function Servers() {
  const list = useResource<Listed>(PATH);
  // These change by themselves: by a retry, or by a sign-in in a terminal.
  const unsettled = list.data?.servers.some(({ state }) => state !== "ready" && state !== "disabled");
  useRefresh(list, unsettled ? POLL_MS : undefined);
  return (
    <Section
      title="MCP servers"
      about="Their tools join Errand’s own. Changes are saved to config.toml."
      actions={
        <AddButton label="Add server" onClick={() => openDialog(<ServerForm added={list.reload} />)} />
      }
    >
      <Loaded from={list}>
        {({ servers }) =>
          servers.length ? (
            <ul class="card list">
              {servers.map((server) => (
                <ServerItem key={server.name} server={server} changed={list.reload} />
              ))}
            </ul>
          ) : (
            <Empty icon={Plug} title="No servers yet">
              <p>
                <Ticked text="Add one by its command or URL, or bring another program’s with `errand mcp import FILE`." />
              </p>
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}

function ServerItem({ server, changed }: { server: McpServer; changed(): void }) {
  const { name, target, state, tools, problems } = server;
  const { busy, error, run } = useAction();
  const path = PATH + url`/${name}`;
  async function restart() {
    const [now] = (await call<Listed>("POST", `${path}/restart`)).servers;
    changed();
    if (now) announce(`${name}: ${STATES[now.state].name}.`);
  }
  const remove = () =>
    confirm({
      title: `Remove ${name}?`,
      text: "It is stopped, and its entry leaves `config.toml`, with the secrets that were stored for it.",
      verb: "Remove",
      danger: true,
      action: () => call("DELETE", path).then(changed),
    });
  const login = `errand mcp login ${name}`;
  return (
    <li class="tall">
      <div class="grow titled">
        <span class="name">{name}</span>
        <span class={`badge ${STATES[state].tone}`}>{STATES[state].name}</span>
      </div>
      {state !== "disabled" && (
        <button
          type="button"
          class="button small"
          aria-label={`Restart ${name}`}
          aria-busy={busy}
          onClick={() => run(restart)}
        >
          Restart
        </button>
      )}
      <IconButton icon={Trash2} label={`Remove ${name}`} onClick={remove} />
      <div class="below">
        <code class="hint">
          <Exact text={target} inline />
        </code>
        <Problem text={error} />
        {state === "needs_sign_in" ? (
          <>
            <p class="hint">
              To sign in, run this on the machine where Errand runs. It opens the server’s page.
            </p>
            <div class="command">
              <code>{login}</code>
              <CopyButton text={login} label="Copy the command" />
            </div>
          </>
        ) : (
          problems.map((text) => (
            <p key={text} class={`hint lines ${state === "failed" ? "bad" : "warn"}`}>
              <Ticked text={text} />
            </p>
          ))
        )}
        {tools.length > 0 && (
          <details>
            <summary class="fold hint">
              {counted(tools.length, "tool")} <ChevronRight class="caret" />
            </summary>
            <ul class="tags">
              {tools.map((tool) => (
                <li key={tool}>
                  <a class="badge" href={url`#/library/tools?q=${tool}`}>
                    {tool.replace(`mcp__${name}__`, "")}
                  </a>
                </li>
              ))}
            </ul>
          </details>
        )}
      </div>
    </li>
  );
}

/** Lines such as `NAME=value`. A fault is named by its number, since the line may hold a secret. */
function pairs(text: string, separator: string, field: string) {
  const entries = text.split("\n").flatMap((line, index) => {
    if (!line.trim()) return [];
    const at = line.indexOf(separator);
    const name = line.slice(0, Math.max(0, at)).trim();
    if (!name)
      throw new Error(`${field}, line ${index + 1}: give a name, then \`${separator}\`, then its value.`);
    return [
      [
        name,
        line
          .slice(at + 1)
          .trim()
          .replace(/^(["'])(.*)\1$/, "$2"),
      ],
    ];
  });
  return Object.fromEntries(entries);
}

function ServerForm({ added }: { added(): void }) {
  const [form, setForm] = useState({ name: "", kind: "command", command: "", env: "", url: "", headers: "" });
  const bound = (field: keyof typeof form) => ({
    value: form[field],
    onChange: (value: string) => setForm({ ...form, [field]: value }),
  });
  async function add() {
    const name = form.name.trim();
    const server =
      form.kind === "command"
        ? { command: split(form.command), env: pairs(form.env, "=", "Variables") }
        : { url: form.url.trim(), headers: pairs(form.headers, ":", "Headers") };
    // The route would replace it.
    if ((await get<Listed>(PATH)).servers.some((other) => other.name === name))
      throw new Error(`There is a server named ${name} already. Remove it first, or choose another name.`);
    await call("PUT", PATH + url`/${name}`, server);
    added();
  }
  const kept = "Whatever looks like a secret goes to the secret store.";
  return (
    <FormDialog title="Add an MCP server" verb="Add" action={add}>
      <TextField label="Name" placeholder="files" required {...bound("name")} />
      <Segments label="Reached by" options={{ command: "A command", url: "A URL" }} {...bound("kind")} />
      {form.kind === "command" ? (
        <>
          <TextField
            label="Command"
            placeholder="npx -y @modelcontextprotocol/server-memory"
            hint="It runs with your rights, outside the sandbox. Quotes group words; `~` and `$NAME` are not expanded."
            required
            {...bound("command")}
          />
          <TextArea
            label="Variables"
            placeholder="NAME=value"
            hint={`One a line. ${kept}`}
            rows={2}
            code
            {...bound("env")}
          />
        </>
      ) : (
        <>
          <TextField
            label="URL"
            placeholder="https://example.com/mcp"
            hint="If it wants a sign-in, the list will say how."
            required
            {...bound("url")}
          />
          <TextArea
            label="Headers"
            placeholder="Authorization: Bearer …"
            hint={`One a line. ${kept}`}
            rows={2}
            code
            {...bound("headers")}
          />
        </>
      )}
    </FormDialog>
  );
}
