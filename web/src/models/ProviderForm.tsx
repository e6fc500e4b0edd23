// Adding or changing a provider: its address and key, a test, and then its models.

import { CircleCheck, Plug } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, url } from "../api/client";
import { useAction } from "../api/resource";
import type { Catalog, Preset, Provider, ProviderTest } from "../api/types";
import { catalog } from "../app/store";
import { modelId } from "../text/format";
import { closeDialog, Dialog, openDialog } from "../ui/Dialog";
import { Choice, SelectField, submitted, TextField, toggled } from "../ui/fields";
import { Problem } from "../ui/states";
import { toast } from "../ui/toast";
import { brand, modelFacts } from "./labels";

const KINDS = {
  openai: "OpenAI chat completions",
  "openai-responses": "OpenAI responses",
  anthropic: "Anthropic",
  gemini: "Gemini",
  ollama: "Ollama",
};
/** Some providers list hundreds; the filter finds the rest. */
const MAX_LISTED = 100;

export function ProviderChoices({ presets }: { presets: Preset[] }) {
  function choose(preset?: Preset) {
    const saved = catalog.data.value?.providers.find((provider) => provider.name === preset?.name);
    openDialog(<ProviderForm preset={preset} saved={saved} />);
  }
  const tiles = (needsKey: boolean) =>
    presets
      .filter((preset) => preset.needs_key === needsKey)
      .map((preset) => (
        <button key={preset.name} type="button" class="preset" onClick={() => choose(preset)}>
          <Monogram name={preset.name} />
          {brand(preset.name)}
        </button>
      ));
  return (
    <>
      <fieldset class="presets">
        <legend>With an API key</legend>
        {tiles(true)}
      </fieldset>
      <fieldset class="presets">
        <legend>On your own hardware, or elsewhere</legend>
        {tiles(false)}
        <button type="button" class="preset" onClick={() => choose()}>
          <span class="tile">
            <Plug />
          </span>
          Other server
        </button>
      </fieldset>
    </>
  );
}

export function Monogram({ name }: { name: string }) {
  return (
    <span class="tile monogram" aria-hidden="true">
      {brand(name).charAt(0).toUpperCase()}
    </span>
  );
}

export function ProviderForm({ preset, saved }: { preset?: Preset; saved?: Provider }) {
  const known = saved ?? preset;
  const [fields, setFields] = useState({
    name: known?.name ?? "",
    kind: known?.kind ?? "openai",
    base_url: known?.base_url ?? "",
    api_key: "",
  });
  const [test, setTest] = useState<ProviderTest>();
  const [unlisted, setUnlisted] = useState(false);
  const { providers = [], models = [] } = catalog.data.value ?? {};
  const [chosen, setChosen] = useState(() =>
    models
      .filter((model) => saved && model.name.startsWith(`${saved.name}/`))
      .map((model) => modelId(model.name)),
  );
  const { busy, error, run } = useAction();
  const bound = (field: keyof typeof fields) => ({
    value: fields[field],
    onChange(value: string) {
      setFields({ ...fields, [field]: value });
      setTest(undefined);
    },
  });

  // Only what differs is sent, so that a preset's address is not frozen into the configuration.
  const [name, address, key] = [fields.name.trim(), fields.base_url.trim(), fields.api_key.trim()];
  // The daemon sends no key to an address that it was not given for.
  const leavesKey = !!saved?.key_name && address.replace(/\/+$/, "") !== saved.base_url;
  const body = {
    kind: fields.kind === known?.kind ? undefined : fields.kind,
    base_url: address === known?.base_url ? undefined : address,
    api_key: key || (leavesKey ? "" : undefined),
  };
  async function check() {
    if (!saved && providers.some((provider) => provider.name === name)) {
      throw new Error(`There is a provider named ${name} already. Choose another name.`);
    }
    setTest(await call<ProviderTest>("POST", "/v1/catalog/test", { name, ...body }));
  }
  async function save() {
    const whole = { ...body, models: chosen.length ? chosen : undefined };
    catalog.set(await call<Catalog>("PUT", url`/v1/catalog/providers/${name}`, whole));
    closeDialog();
    toast(`${brand(name)} is ready.`);
  }

  const ready = test?.ok || (test && unlisted);
  const kept = {
    stored: "Leave it empty to keep the stored key.",
    environment: `Leave it empty to use ${saved?.key_name} from the environment. A key given here takes its place.`,
    none: undefined,
  };
  return (
    <Dialog
      title={saved ? `Change ${brand(saved.name)}` : `Connect ${preset ? brand(preset.name) : "a server"}`}
    >
      <form class="stack" onSubmit={submitted(() => run(ready ? save : check))}>
        {!known && (
          <div class="pair">
            <TextField label="Name" placeholder="local" required {...bound("name")} />
            <SelectField label="API format" options={KINDS} {...bound("kind")} />
          </div>
        )}
        {!preset?.needs_key && (
          <TextField
            label="Base URL"
            placeholder="http://127.0.0.1:8080/v1"
            required
            {...bound("base_url")}
          />
        )}
        <TextField
          label={preset?.needs_key || saved ? "API key" : "API key, if it needs one"}
          hint={
            leavesKey
              ? "The old key does not go to a new address. Give one, or leave it empty if it needs none."
              : (kept[saved?.key ?? "none"] ??
                "It is stored encrypted, and never shown again or given to a model.")
          }
          secret
          {...bound("api_key")}
        />
        {test?.ok && (
          <p class="success" role="status">
            <CircleCheck /> {test.message}
          </p>
        )}
        {test && !test.ok && (
          <Problem text={test.message}>
            {!unlisted && (
              <button type="button" class="button small" onClick={() => setUnlisted(true)}>
                Go on anyway
              </button>
            )}
          </Problem>
        )}
        {ready && <ModelPicker listed={test.models} chosen={chosen} onChange={setChosen} isNew={!saved} />}
        <Problem text={error} />
        <div class="actions end">
          <button type="button" class="button" onClick={closeDialog}>
            Cancel
          </button>
          <button type="submit" class="button primary" aria-busy={busy}>
            {ready ? "Save" : "Test connection"}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

interface PickerProps {
  listed: ProviderTest["models"];
  chosen: string[];
  onChange(chosen: string[]): void;
  isNew: boolean;
}

function ModelPicker({ listed, chosen, onChange, isNew }: PickerProps) {
  const [filter, setFilter] = useState("");
  const [atFirst] = useState(chosen);
  const typed = filter.trim();
  const facts = new Map(listed.map((model) => [model.id, modelFacts(model)]));
  const known = [...new Set([...atFirst, ...facts.keys(), ...chosen])];
  const matching = known.filter((id) => id.toLowerCase().includes(typed.toLowerCase())).slice(0, MAX_LISTED);
  return (
    <>
      <TextField
        label="Models"
        placeholder="Filter, or type a model’s id"
        hint={
          isNew && chosen.length === 0 ? "Choose none, and Errand picks for you." : `${chosen.length} chosen`
        }
        value={filter}
        onChange={setFilter}
      />
      <div class="picker">
        {[...matching, ...(typed && !known.includes(typed) ? [typed] : [])].map((id) => (
          <Choice key={id} checked={chosen.includes(id)} onChange={(on) => onChange(toggled(chosen, id, on))}>
            <span class="grow truncate">{id}</span>
            <span class="hint">{facts.get(id) ?? "not listed"}</span>
          </Choice>
        ))}
      </div>
    </>
  );
}
