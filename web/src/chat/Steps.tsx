// A subagent's latest steps, nested under its parent's call.

import { counted } from "../text/format";
import { viewOf } from "./tools";

const SHOWN = 4;

/** Each line is a tool's name and what it works on, or else a notice. */
export function Steps({ output }: { output: string }) {
  const lines = output.split("\n").filter(Boolean);
  const hidden = Math.max(0, lines.length - SHOWN);
  return (
    <ol class="steps" aria-label="The subagent’s steps">
      {hidden > 0 && <li>{counted(hidden, "earlier step")}</li>}
      {lines.slice(hidden).map((line, index) => {
        const [, tool, rest] = line.match(/^([a-z][\w-]*) (.*)$/) ?? [];
        const view = tool && viewOf(tool);
        return (
          <li key={hidden + index}>
            {view && <view.icon />}
            {view && <span class="verb">{view.verb}</span>}
            <span class="truncate">{rest ?? line}</span>
          </li>
        );
      })}
    </ol>
  );
}
