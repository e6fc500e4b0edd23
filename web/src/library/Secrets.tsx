// The names of the stored secrets. A value goes in, and never comes out.

import { KeyRound, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, get, url } from "../api/client";
import { useResource } from "../api/resource";
import { catalog } from "../app/store";
import { brand } from "../models/labels";
import { AddButton, IconButton } from "../ui/buttons";
import { confirm, FormDialog, openDialog } from "../ui/Dialog";
import { TextField } from "../ui/fields";
import { Section } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { toast } from "../ui/toast";

const PATH = "/v1/secrets";

type Listed = { secrets: string[] };

export function Secrets() {
  const list = useResource<Listed>(PATH);
  const changed = () => Promise.all([list.reload(), catalog.reload()]);
  return (
    <Section
      title="Secrets"
      about="Stored encrypted. The model, like this page, sees only their names."
      actions={<AddButton label="Add secret" onClick={() => openDialog(<SecretForm saved={changed} />)} />}
    >
      <Loaded from={list}>
        {({ secrets }) =>
          secrets.length ? (
            <ul class="card list">
              {secrets.map((name) => (
                <SecretItem key={name} name={name} changed={changed} />
              ))}
            </ul>
          ) : (
            <Empty icon={KeyRound} title="No secrets yet">
              <p>Keys for APIs and MCP servers belong here, and not in a chat.</p>
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}

function SecretItem({ name, changed }: { name: string; changed(): void }) {
  const provider = catalog.data.value?.providers.find(({ key_name }) => key_name === name);
  const remove = () =>
    confirm({
      title: `Delete ${name}?`,
      text: "Its value is erased for good, and whatever uses it stops working.",
      verb: "Delete",
      danger: true,
      action: () => call("DELETE", PATH + url`/${name}`).then(changed),
    });
  return (
    <li>
      <span class="tile">
        <KeyRound />
      </span>
      <div class="grow">
        <code class="name">{name}</code>
        {provider && (
          <span class="hint">
            The key of {brand(provider.name)}
            {provider.key === "environment" && ", but the daemon’s variable of this name wins"}
          </span>
        )}
      </div>
      <button
        type="button"
        class="button small"
        aria-label={`Replace ${name}`}
        onClick={() => openDialog(<SecretForm replaces={name} saved={changed} />)}
      >
        Replace
      </button>
      <IconButton icon={Trash2} label={`Delete ${name}`} onClick={remove} />
    </li>
  );
}

function SecretForm({ replaces, saved }: { replaces?: string; saved(): void }) {
  const [typedName, setName] = useState("");
  const [value, setValue] = useState("");
  const name = replaces ?? typedName.trim();
  async function save() {
    if (!replaces && (await get<Listed>(PATH)).secrets.includes(name))
      throw new Error(`${name} is stored already. To change it, choose Replace in the list.`);
    await call("PUT", PATH + url`/${name}`, { value });
    saved();
    toast(`${name} is stored.`);
  }
  return (
    <FormDialog title={replaces ? `Replace ${name}` : "Add a secret"} verb="Store" action={save}>
      {!replaces && (
        <TextField label="Name" placeholder="MY_API_KEY" required value={typedName} onChange={setName} />
      )}
      <TextField
        label="Value"
        hint={`Tools and MCP servers name it as \`{{secret:${name || "NAME"}}}\`.`}
        secret
        required
        value={value}
        onChange={setValue}
      />
    </FormDialog>
  );
}
