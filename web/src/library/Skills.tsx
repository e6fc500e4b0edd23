// The owner's skills, and the editor of a SKILL.md.

import { BookOpen, Trash2 } from "lucide-preact";
import { useState } from "preact/hooks";
import { call, get, url } from "../api/client";
import { useResource } from "../api/resource";
import type { Skill } from "../api/types";
import { Ticked } from "../text/Code";
import { AddButton, IconButton } from "../ui/buttons";
import { confirm, FormDialog, openDialog } from "../ui/Dialog";
import { TextArea, TextField } from "../ui/fields";
import { Section } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { toastError } from "../ui/toast";

const PATH = "/v1/skills";

type Listed = { skills: Skill[] };

export function Skills() {
  const list = useResource<Listed>(PATH);
  return (
    <Section
      title="Skills"
      about="Instructions for one kind of task. Errand picks one when it fits, or you type its /name."
      actions={<AddButton label="New skill" onClick={() => openDialog(<NewSkill saved={list.reload} />)} />}
    >
      <Loaded from={list}>
        {({ skills }) =>
          skills.length ? (
            <ul class="card list">
              {skills.map((skill) => (
                <SkillItem key={skill.name} skill={skill} changed={list.reload} />
              ))}
            </ul>
          ) : (
            <Empty icon={BookOpen} title="No skills yet">
              <p>
                <Ticked text="Write one here, ask for one in a chat, or copy a published one to `skills/` in Errand’s home." />
              </p>
            </Empty>
          )
        }
      </Loaded>
    </Section>
  );
}

function SkillItem({ skill, changed }: { skill: Skill; changed(): void }) {
  const { name, description, manual, problem } = skill;
  const path = PATH + url`/${name}`;
  const edit = () =>
    get<{ text: string }>(path).then(
      ({ text }) => openDialog(<EditSkill skill={skill} from={text} saved={changed} />),
      toastError,
    );
  const remove = () =>
    confirm({
      title: `Remove ${name}?`,
      text: "Its folder is moved to `skills/.removed` in Errand’s home.",
      verb: "Remove",
      danger: true,
      action: () => call("DELETE", path).then(changed),
    });
  return (
    <li class="linked">
      <span class="tile">
        <BookOpen />
      </span>
      <button type="button" class="grow" onClick={edit}>
        <code class="name">/{name}</code>
        <span class={problem ? "hint clamp bad" : "hint clamp"}>
          <Ticked text={problem ?? description} />
        </span>
      </button>
      {problem && <span class="badge bad">Broken</span>}
      {manual && <span class="badge">By name only</span>}
      <IconButton icon={Trash2} label={`Remove ${name}`} onClick={remove} />
    </li>
  );
}

function EditSkill({ skill, from, saved }: { skill: Skill; from: string; saved(): void }) {
  const [text, setText] = useState(from);
  const save = () => call("PUT", PATH + url`/${skill.name}`, { text }).then(saved);
  return (
    <FormDialog title={`/${skill.name}`} verb="Save" wide action={save}>
      <TextArea label="SKILL.md" hint={skill.path} rows={16} code required value={text} onChange={setText} />
    </FormDialog>
  );
}

function NewSkill({ saved }: { saved(): void }) {
  const [typedName, setName] = useState("");
  const [description, setDescription] = useState("");
  const [body, setBody] = useState("");
  async function save() {
    const name = typedName.trim().replace(/^\//, "");
    // The route would replace it.
    if ((await get<Listed>(PATH)).skills.some((other) => other.name.toLowerCase() === name.toLowerCase()))
      throw new Error(`There is a skill named ${name} already.`);
    // A JSON string is a YAML string too.
    const front = `name: ${JSON.stringify(name)}\ndescription: ${JSON.stringify(description.trim())}`;
    await call("PUT", PATH + url`/${name}`, { text: `---\n${front}\n---\n${body.trim()}\n` });
    saved();
  }
  return (
    <FormDialog title="New skill" verb="Save" wide action={save}>
      <TextField label="Name" placeholder="weekly-report" required value={typedName} onChange={setName} />
      <TextField
        label="Description"
        hint="What it does, and when to use it. The model chooses by this line."
        required
        value={description}
        onChange={setDescription}
      />
      <TextArea label="Instructions" rows={8} required value={body} onChange={setBody} />
    </FormDialog>
  );
}
