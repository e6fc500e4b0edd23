// Every tool that the model can call: what it takes, and the files of those that are not built in.

import { FileCode, Globe, Package, Plug, SearchX, Trash2 } from "lucide-preact";
import { call, url } from "../api/client";
import { useResource } from "../api/resource";
import type { Tool } from "../api/types";
import { viewOf } from "../chat/tools";
import { CodeBlock, Exact, Ticked } from "../text/Code";
import { IconButton } from "../ui/buttons";
import { confirm, Dialog, openDialog } from "../ui/Dialog";
import { Section } from "../ui/Page";
import { matches, SearchField, searched } from "../ui/search";
import { Empty, Loaded, Problem } from "../ui/states";

const GROUPS: { title: string; about: string; kinds: Tool["kind"][]; none?: string }[] = [
  {
    title: "Self-made",
    about: "Scripts and API requests, written by Errand or by you.",
    kinds: ["script", "api"],
    none: "None yet. Ask for one in a chat: Errand writes it, tests it and calls it.",
  },
  {
    title: "Packs",
    about: "Folders of tools that were installed together.",
    kinds: ["ext"],
    none: "None yet. `errand ext add PATH` installs one.",
  },
  {
    title: "Built in",
    about: "Most cost only their name, until the model wants one.",
    kinds: ["core", "deferred"],
  },
  { title: "From MCP servers", about: "They run outside the sandbox.", kinds: ["mcp"] },
];

const ICONS = { script: FileCode, api: Globe, ext: Package, mcp: Plug, core: undefined, deferred: undefined };

export function Tools() {
  const list = useResource<{ tools: Tool[] }>("/v1/tools");
  return (
    <>
      <SearchField label="Search tools" />
      <Loaded from={list}>
        {({ tools }) => {
          const found = tools.filter((tool) => matches(tool.name, tool.description));
          if (found.length === 0) {
            return (
              <Empty icon={SearchX} title="Nothing found">
                <p role="status">No tool’s name or description holds all of these words.</p>
              </Empty>
            );
          }
          return GROUPS.map(({ title, about, kinds, none }) => {
            const members = found.filter((tool) => kinds.includes(tool.kind));
            if (members.length === 0 && (!none || searched())) return null;
            return (
              <Section key={title} title={title} about={about}>
                <ul class="card list">
                  {members.length === 0 && none && (
                    <li class="muted">
                      <p>
                        <Ticked text={none} />
                      </p>
                    </li>
                  )}
                  {members.map((tool) => (
                    <ToolItem key={tool.name} tool={tool} removed={list.reload} />
                  ))}
                </ul>
              </Section>
            );
          });
        }}
      </Loaded>
    </>
  );
}

function ToolItem({ tool, removed }: { tool: Tool; removed(): void }) {
  const { name, kind, description, problem } = tool;
  const Icon = ICONS[kind] ?? viewOf(name).icon;
  const remove = () =>
    confirm({
      title: `Remove ${name}?`,
      text: "Its folder is moved to `tools/.removed` in Errand’s home.",
      verb: "Remove",
      danger: true,
      action: () => call("DELETE", url`/v1/tools/${name}`).then(removed),
    });
  return (
    <li class="linked">
      <span class="tile">
        <Icon />
      </span>
      <button type="button" class="grow" onClick={() => openDialog(<ToolDialog tool={tool} />)}>
        <code class="name">{name}</code>
        <span class={problem ? "hint clamp bad" : "hint clamp"}>
          <Ticked text={problem ?? description} />
        </span>
      </button>
      {problem && <span class="badge bad">Broken</span>}
      {(kind === "script" || kind === "api") && (
        <IconButton icon={Trash2} label={`Remove ${name}`} onClick={remove} />
      )}
    </li>
  );
}

function ToolDialog({ tool }: { tool: Tool }) {
  const { name, kind, description, parameters, problem } = tool;
  const taken = Object.entries(parameters.properties ?? {});
  return (
    <Dialog title={name} wide>
      <Problem text={problem ?? undefined} />
      {description && (
        <p class="lines">
          <Ticked text={description} />
        </p>
      )}
      {!problem && taken.length === 0 && <p class="muted">It names no arguments.</p>}
      {taken.length > 0 && (
        <dl class="card list" aria-label="Arguments">
          {taken.map(([argument, schema]) => (
            <div key={argument}>
              <dt>
                <code>{argument}</code>
              </dt>
              <dd class="grow">
                {schema.description}
                <span class="hint">
                  {[
                    schema.enum?.join(", ") ?? [schema.type].flat().join(" or "),
                    parameters.required?.includes(argument) && "required",
                  ]
                    .filter(Boolean)
                    .join(" · ")}
                </span>
              </dd>
            </div>
          ))}
        </dl>
      )}
      {kind === "ext" && (
        <p class="hint">
          <Ticked text={`\`errand ext remove ${name.split("_")[1]}\` removes its whole pack.`} />
        </p>
      )}
      {["script", "api", "ext"].includes(kind) && <Files name={name} />}
    </Dialog>
  );
}

function Files({ name }: { name: string }) {
  const source = useResource<{ files: { name: string; text: string }[] }>(url`/v1/tools/${name}`);
  return (
    <Loaded from={source}>
      {({ files }) =>
        files.map((file) => (
          <CodeBlock
            key={file.name}
            title={<Exact text={file.name} inline />}
            code={file.text.trimEnd()}
            language={file.name.split(".").at(-1) ?? ""}
            growing={false}
          />
        ))
      }
    </Loaded>
  );
}
