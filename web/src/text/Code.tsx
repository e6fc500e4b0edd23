// Code, and text in which every character matters: commands, paths and diffs.

import type { ComponentChild, ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { CopyButton } from "../ui/buttons";
import { sanitize } from "./sanitize";

/** Longer code stays plain, since highlighting it would hold up the page. */
const MAX_HIGHLIGHTED = 30_000;

/** A box that the keyboard can scroll. */
export function Scrollable(props: { class: string; children: ComponentChildren }) {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari does not focus scrolling boxes by itself
  return <div tabIndex={0} {...props} />;
}

interface CodeProps {
  code: string;
  language: string;
  growing: boolean;
  /** In place of the language's name. */
  title?: ComponentChildren;
}

export function CodeBlock({ code, language, growing, title }: CodeProps) {
  const [coloured, setColoured] = useState<{ code: string; nodes: ComponentChild[] }>();
  const [done, rest] = growing ? splitAtLastLine(code) : [code, ""];
  useEffect(() => {
    if (!language || !done || done.length > MAX_HIGHLIGHTED) return;
    let current = true;
    const colour = async () => {
      const html = (await import("./highlight")).highlight(done, language);
      if (html && current) setColoured({ code: done, nodes: sanitize(html) });
    };
    // Growing code is coloured when it pauses, for longer the longer it is. Offline, it stays plain.
    const timer = setTimeout(() => colour().catch(() => {}), growing ? done.length / 20 : 0);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [done, language, growing]);
  const usable = coloured && code.startsWith(coloured.code) ? coloured : { code: "", nodes: [] };
  return (
    <div class="code-block">
      <div class="code-head">
        <span class="truncate">{title ?? (language || "text")}</span>
        <CopyButton text={done + rest} label="Copy code" />
      </div>
      <Scrollable class="code-body">
        <pre>
          <code>{usable.nodes}</code>
          <code>{code.slice(usable.code.length)}</code>
        </pre>
      </Scrollable>
    </div>
  );
}

function splitAtLastLine(code: string): [string, string] {
  const at = code.lastIndexOf("\n") + 1;
  return [code.slice(0, at), code.slice(at)];
}

/** Controls but tab and line feed, direction changes, and whatever else is blank but not a space. */
const UNSEEN = /((?![\t\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])/u;

const UNSEEN_OR_BREAK = new RegExp(`(\\n|${UNSEEN.source.slice(1, -1)})`, "u");

/**
 * Text with its unseen characters spelled out, so that it cannot read as other than it is.
 * `inline` is for text among Errand's own words, and spells out line breaks too.
 */
export function Exact({ text, inline }: { text: string; inline?: boolean }) {
  return (
    <span class="exact" dir="ltr">
      {text.split(inline ? UNSEEN_OR_BREAK : UNSEEN).map((part, index) =>
        index % 2 ? (
          <span key={index} class="unseen">
            {nameOf(part)}
          </span>
        ) : (
          part
        ),
      )}
    </span>
  );
}

const NAMES: Record<string, string> = { "\r": "CR", "\n": "LF" };

const nameOf = (char: string) =>
  NAMES[char] ?? `U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;

const LINE_KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

/** A unified diff, as stretches of lines of one kind. */
function stretches(diff: string) {
  const lines = diff.replace(/\n$/, "").split("\n");
  const header = lines[0]?.startsWith("--- ") ? 2 : 0;
  const found: { kind: string; lines: string[] }[] = [];
  lines.forEach((line, index) => {
    const kind = index < header ? "header" : (LINE_KINDS[line.charAt(0)] ?? "same");
    const last = found.at(-1);
    if (last?.kind === kind) last.lines.push(line);
    else found.push({ kind, lines: [line] });
  });
  return found;
}

export function Diff({ diff }: { diff: string }) {
  return (
    <Scrollable class="diff">
      {stretches(diff).map(({ kind, lines }, index) => (
        <pre key={index} class={kind}>
          <Exact text={lines.join("\n")} />
        </pre>
      ))}
    </Scrollable>
  );
}

export function DiffExtent({ diff }: { diff: string }) {
  const all = stretches(diff);
  const count = (kind: string) =>
    all.reduce((sum, part) => sum + (part.kind === kind ? part.lines.length : 0), 0);
  return (
    <span class="extent">
      <span class="good">+{count("added")}</span> <span class="bad">−{count("removed")}</span>
    </span>
  );
}

/** The daemon's messages mark commands and names with backticks. */
export function Ticked({ text }: { text: string }) {
  return (
    <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>
  );
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colours and cursor moves
const ESCAPES = /\x1b\[[0-9;?]*[A-Za-z]/g;

/** What a program printed. With `follow`, its end stays in view as it grows. */
export function Output({ text, follow }: { text: string; follow: boolean }) {
  const pre = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => {
    const box = pre.current?.parentElement;
    if (box && follow) box.scrollTop = box.scrollHeight;
  }, [text, follow]);
  return (
    <Scrollable class="output">
      <pre ref={pre}>{text.replace(ESCAPES, "")}</pre>
    </Scrollable>
  );
}
