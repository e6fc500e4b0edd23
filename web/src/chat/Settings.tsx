// A session's model, reasoning, permission mode and work directory.

import { Folder, Shield, ShieldOff, SlidersHorizontal } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Settings } from "../api/types";
import { catalog } from "../app/store";
import { baseName, modelId } from "../text/format";
import { IconButton } from "../ui/buttons";
import { FormDialog, openDialog } from "../ui/Dialog";
import { Chip, Choice, type Options, SelectField, TextField } from "../ui/fields";
import { narrow } from "../ui/Page";
import { toastError } from "../ui/toast";

export const DEFAULT_DIR = "~/errand";

export const DEFAULT_SETTINGS: Settings = {
  model: "auto",
  reasoning: "auto",
  permissions: "ask",
  work_dir: null,
  guide: false,
};

const REASONING: Options = { auto: "Auto", none: "None", low: "Low", medium: "Medium", high: "High" };
const PERMISSIONS: Options = { ask: "Ask first", workspace: "Workspace", allow_all: "Allow all" };
const PERMITS: Options = {
  ask: "Errand asks before it edits a file or runs a command.",
  workspace: "Edits inside the work directory, and sandboxed commands without network, run unasked.",
  allow_all: "Everything runs unasked. The sandbox and the address guard still hold.",
};

function modelOptions(): Options {
  const names = catalog.data.value?.models.map(({ name }) => [name, name]) ?? [];
  return { auto: "Auto", ...Object.fromEntries(names) };
}

interface Props {
  settings: Settings;
  change(patch: Partial<Settings>): Promise<void>;
}

export function SettingsBar({ settings, change }: Props) {
  const bound = (name: "model" | "reasoning" | "permissions") => ({
    value: settings[name],
    onChange: (value: string) => change({ [name]: value }).catch(toastError),
  });
  const open = () => openDialog(<SettingsDialog settings={settings} change={change} />);
  const unguarded = settings.permissions === "allow_all";
  return (
    <>
      {narrow.value && <IconButton icon={SlidersHorizontal} label="Session settings" onClick={open} />}
      <Chip
        label="Permissions"
        icon={unguarded ? ShieldOff : Shield}
        class={unguarded ? "fixed warn" : "fixed"}
        options={PERMISSIONS}
        {...bound("permissions")}
      />
      {!narrow.value && (
        <button type="button" class="chip" title={settings.work_dir ?? "Work directory"} onClick={open}>
          <Folder />
          <span class="sr-only">Work directory:</span>
          <span class="truncate">{baseName(settings.work_dir ?? "errand")}</span>
        </button>
      )}
      <span class="spacer" />
      {!narrow.value && (
        <Chip
          label="Reasoning"
          shown={`${settings.reasoning === "none" ? "No" : REASONING[settings.reasoning]} reasoning`}
          class="fixed"
          options={REASONING}
          {...bound("reasoning")}
        />
      )}
      <Chip
        label="Model"
        shown={settings.model === "auto" ? "Auto model" : modelId(settings.model)}
        options={modelOptions()}
        {...bound("model")}
      />
    </>
  );
}

function SettingsDialog({ settings, change }: Props) {
  const [patch, setPatch] = useState<Partial<Settings>>({});
  const now = { ...settings, ...patch };
  const bound = (name: Exclude<keyof Settings, "guide">) => ({
    value: now[name] ?? "",
    onChange: (value: string) => setPatch({ ...patch, [name]: value }),
  });
  // Emptying the field goes back to the default directory.
  const emptied = settings.work_dir ? DEFAULT_DIR : null;
  const save = () =>
    change(patch.work_dir == null ? patch : { ...patch, work_dir: patch.work_dir.trim() || emptied });
  return (
    <FormDialog title="Session settings" verb="Save" action={save}>
      <TextField
        label="Work directory"
        placeholder={DEFAULT_DIR}
        hint="A folder on the machine where Errand runs. Commands start there."
        {...bound("work_dir")}
      />
      <Choice checked={now.guide} onChange={(guide) => setPatch({ ...patch, guide })}>
        Follow its AGENTS.md or CLAUDE.md
      </Choice>
      <SelectField
        label="Permissions"
        options={PERMISSIONS}
        hint={PERMITS[now.permissions]}
        {...bound("permissions")}
      />
      <div class="pair">
        <SelectField label="Model" options={modelOptions()} {...bound("model")} />
        <SelectField label="Reasoning" options={REASONING} {...bound("reasoning")} />
      </div>
    </FormDialog>
  );
}
