// Providers and their keys, and the order and tiers of their models.

import { ArrowDown, ArrowUp, Pencil, Trash2, Wallet, X } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { call, get, url } from "../api/client";
import { useAction } from "../api/resource";
import type { Catalog, Model, Provider, ProviderTest } from "../api/types";
import { catalog } from "../app/store";
import { brand, modelFacts } from "../models/labels";
import { Monogram, ProviderChoices, ProviderForm } from "../models/ProviderForm";
import { modelId } from "../text/format";
import { AddButton, IconButton, Menu } from "../ui/buttons";
import { confirm, Dialog, openDialog } from "../ui/Dialog";
import { Chip } from "../ui/fields";
import { Page, Section } from "../ui/Page";
import { Time } from "../ui/session";
import { Loaded, Problem } from "../ui/states";
import { announce } from "../ui/toast";

const TIERS = {
  S: "S: the hardest work",
  A: "A: everyday tasks",
  B: "B: conversation",
  C: "C: quick look-ups",
  pass: "Only when chosen by name",
};

export function Models() {
  useEffect(() => void catalog.reload(), []);
  const data = catalog.data.value;
  const [startedEmpty, setStartedEmpty] = useState(false);
  useEffect(() => setStartedEmpty((was) => was || data?.models.length === 0), [data]);
  // That one advises a terminal's user, and this page is the remedy.
  const problems = data?.problems
    .filter((text) => !text.startsWith("Errand has no model yet"))
    .map((text) => <Problem key={text} text={text} />);
  if (data?.providers.length === 0) {
    return (
      <Page
        title="Connect a model"
        about="Errand brings the tools, and you choose who does the thinking. You can add more later."
      >
        {problems}
        <ProviderChoices presets={data.presets} />
      </Page>
    );
  }
  const start = startedEmpty && !!data?.models.length && (
    <a class="button primary" href="#/chat">
      Start a chat
    </a>
  );
  return (
    <Page
      title="Models"
      about="Changes are saved to config.toml, and hold from the next message."
      actions={start}
    >
      {problems}
      <Loaded from={{ data, error: catalog.error.value, reload: catalog.reload }}>
        {(data) => (
          <>
            <Order models={data.models} />
            <Providers {...data} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Order({ models }: { models: Model[] }) {
  const { error, run } = useAction();
  const save = (next: Model[], said: string) =>
    run(async () => {
      const body = { models: next.map(({ name, tier }) => ({ name, tier })) };
      const focused = document.activeElement;
      catalog.set(await call<Catalog>("PUT", "/v1/catalog/models", body));
      announce(said);
      // An element that is moved loses the focus.
      requestAnimationFrame(() => focused instanceof HTMLElement && focused.focus());
    });
  return (
    <Section
      title="Order and tiers"
      about="Auto picks a tier for the kind of work, then the first model in it. If that one fails, the next takes over."
    >
      <Problem text={error} />
      <ol class="card list">
        {models.length === 0 && (
          <li class="muted">No model yet. Change a provider below to choose its models.</li>
        )}
        {models.map((model, index) => {
          const { name, tier, cooldown } = model;
          const others = models.toSpliced(index, 1);
          const move = (to: number) => () =>
            save(others.toSpliced(to, 0, model), `${name} is now number ${to + 1}.`);
          return (
            <li key={name} class="wraps">
              <div class="grow">
                <span class="name truncate">{modelId(name)}</span>
                <span class="hint">
                  {[brand(name.split("/")[0] ?? ""), modelFacts(model)].filter(Boolean).join(" · ")}
                </span>
                {cooldown && (
                  <span class="hint warn">
                    Cooling down, back <Time at={cooldown.until} />: {cooldown.reason}
                  </span>
                )}
              </div>
              <div class="controls">
                <Chip
                  label={`Tier of ${name}`}
                  class="outlined"
                  shown={tier === "pass" ? "By name" : `Tier ${tier}`}
                  options={TIERS}
                  value={tier}
                  onChange={(tier) => save(models.with(index, { ...model, tier }), "Saved.")}
                />
                <IconButton
                  icon={ArrowUp}
                  label={`Move ${name} up`}
                  inactive={index === 0}
                  onClick={move(index - 1)}
                />
                <IconButton
                  icon={ArrowDown}
                  label={`Move ${name} down`}
                  inactive={index === others.length}
                  onClick={move(index + 1)}
                />
                <IconButton
                  icon={X}
                  label={`Remove ${name}`}
                  inactive={others.length === 0}
                  onClick={() => askToRemove(name, others)}
                />
              </div>
            </li>
          );
        })}
      </ol>
      <p class="hint">Prices are in dollars per million tokens.</p>
    </Section>
  );
}

function askToRemove(name: string, others: Model[]) {
  const models = others.map(({ name, tier }) => ({ name, tier }));
  confirm({
    title: `Remove ${modelId(name)}?`,
    text: "Its entry leaves `config.toml`, with any prices and limits set there.",
    verb: "Remove",
    danger: true,
    action: () => call<Catalog>("PUT", "/v1/catalog/models", { models }).then(catalog.set),
  });
}

interface Quota {
  provider: string;
  message: string;
}

function Providers({ providers, presets }: Catalog) {
  const [quotas, setQuotas] = useState<Quota[]>([]);
  const { busy, error, run } = useAction();
  const checkQuota = async () =>
    setQuotas((await get<{ providers: Quota[] }>("/v1/providers/quota")).providers);
  const add = () =>
    openDialog(
      <Dialog title="Add a provider">
        <ProviderChoices presets={presets} />
      </Dialog>,
    );
  const actions = (
    <div class="actions">
      <button type="button" class="button" aria-busy={busy} onClick={() => run(checkQuota)}>
        <Wallet /> Check credit
      </button>
      <AddButton label="Add provider" onClick={add} />
    </div>
  );
  return (
    <Section title="Providers" actions={actions}>
      <Problem text={error} />
      <ul class="card list">
        {providers.map((provider) => (
          <ProviderItem
            key={provider.name}
            provider={provider}
            quota={quotas.find((quota) => quota.provider === provider.name)}
          />
        ))}
      </ul>
    </Section>
  );
}

function ProviderItem({ provider, quota }: { provider: Provider; quota?: Quota }) {
  const { name, base_url, key, key_name } = provider;
  const [result, setResult] = useState<ProviderTest>();
  const { busy, error, run } = useAction();
  const test = async () => {
    setResult(undefined);
    setResult(await call<ProviderTest>("POST", "/v1/catalog/test", { name }));
  };
  const remove = () =>
    confirm({
      title: `Remove ${brand(name)}?`,
      text: "Its models go with it, and so does a key that was entered here. Sessions and usage stay.",
      verb: "Remove",
      danger: true,
      action: () => call<Catalog>("DELETE", url`/v1/catalog/providers/${name}`).then(catalog.set),
    });
  const keyed = { stored: "key stored", environment: `key from ${key_name}`, none: "no key" };
  return (
    <li>
      <Monogram name={name} />
      <div class="grow">
        <span class="name">{brand(name)}</span>
        <span class="hint">
          {base_url} · {keyed[key]}
        </span>
        <div role="status">
          {quota && <p class="hint">{quota.message}</p>}
          {(error || result) && (
            <p class={`hint ${result?.ok ? "good" : "bad"}`}>{error ?? result?.message}</p>
          )}
        </div>
      </div>
      <button
        type="button"
        class="button small"
        aria-label={`Test ${name}`}
        aria-busy={busy}
        onClick={() => run(test)}
      >
        Test
      </button>
      <Menu
        label={`Actions for ${name}`}
        items={[
          {
            icon: Pencil,
            label: "Change key or models",
            action: () => openDialog(<ProviderForm saved={provider} />),
          },
          { icon: Trash2, label: "Remove", action: remove, danger: true },
        ]}
      />
    </li>
  );
}
