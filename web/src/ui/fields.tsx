// Form controls, each with its label.

import { ChevronDown, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId } from "preact/hooks";
import { Ticked } from "../text/Code";

interface Valued {
  label: string;
  value: string;
  onChange(value: string): void;
  hint?: string;
}

interface TextProps extends Valued {
  placeholder?: string;
  secret?: boolean;
  type?: "time";
  required?: boolean;
  autofocus?: boolean;
}

export function TextField({ label, hint, onChange, secret, type, ...input }: TextProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        {...(secret ? { type: "password" } : type ? { type } : { type: "text" })}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        aria-describedby={hint && `${id}-hint`}
        onInput={(event) => onChange(event.currentTarget.value)}
        {...input}
      />
      <Hint of={id} text={hint} />
    </div>
  );
}

interface AreaProps extends Omit<TextProps, "secret" | "type"> {
  rows: number;
  /** For what a program reads: in the fixed-width font, and with no corrections. */
  code?: boolean;
}

export function TextArea({ label, hint, onChange, code, ...area }: AreaProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <textarea
        id={id}
        dir="auto"
        {...(code && { class: "mono", autocapitalize: "off" as const, spellcheck: false })}
        aria-describedby={hint && `${id}-hint`}
        onInput={(event) => onChange(event.currentTarget.value)}
        {...area}
      />
      <Hint of={id} text={hint} />
    </div>
  );
}

function Hint({ of, text }: { of: string; text?: string }) {
  if (!text) return null;
  return (
    <p id={`${of}-hint`} class="hint">
      <Ticked text={text} />
    </p>
  );
}

/** Each value, and what it is called. */
export type Options = Record<string, string>;

type SelectProps = Valued & { options: Options };

/** A value that is not among the options is listed too, or another would be shown in its place. */
function Select({ label, value, options, onChange, id }: SelectProps & { id?: string }) {
  return (
    <select
      id={id}
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {Object.entries({ ...options, [value]: options[value] ?? value }).map(([value, name]) => (
        <option key={value} value={value}>
          {name}
        </option>
      ))}
    </select>
  );
}

export function SelectField(props: SelectProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <Select id={id} {...props} />
      <ChevronDown class="caret" />
      {props.hint && <p class="hint">{props.hint}</p>}
    </div>
  );
}

/** A small label with the system's own list laid invisibly over it. */
export function Chip(props: SelectProps & { icon?: LucideIcon; shown?: string; class?: string }) {
  return (
    <span class={`chip ${props.class ?? ""}`} title={props.label}>
      {props.icon && <props.icon />}
      <span class="truncate" aria-hidden="true">
        {props.shown ?? props.options[props.value] ?? props.value}
      </span>
      <ChevronDown class="caret" />
      <Select {...props} />
    </span>
  );
}

interface ChoiceProps {
  checked: boolean;
  onChange(checked: boolean): void;
  /** Makes it one of a group of which only one can be chosen. */
  group?: string;
  children: ComponentChildren;
}

export function Choice({ checked, onChange, group, children }: ChoiceProps) {
  return (
    <label class="choice">
      <input
        {...(group ? { type: "radio", name: group } : { type: "checkbox" })}
        checked={checked}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      {children}
    </label>
  );
}

export function Segments({ label, value, options, onChange }: SelectProps) {
  const group = useId();
  return (
    <div class="segments" role="radiogroup" aria-label={label}>
      {Object.entries(options).map(([option, name]) => (
        <Choice key={option} group={group} checked={option === value} onChange={() => onChange(option)}>
          {name}
        </Choice>
      ))}
    </div>
  );
}

export const submitted = (action: () => unknown) => (event: Event) => {
  event.preventDefault();
  action();
};

export const toggled = <T,>(list: T[], item: T, on: boolean) =>
  on ? [...list, item] : list.filter((other) => other !== item);
