// The model's plan, and how far it has come.

import { ChevronRight, Circle, CircleCheck, CircleDot, ListChecks } from "lucide-preact";
import type { Todo } from "../api/types";
import { Scrollable } from "../text/Code";

const MARKS = {
  pending: { icon: Circle, name: "To do" },
  in_progress: { icon: CircleDot, name: "In progress" },
  done: { icon: CircleCheck, name: "Done" },
};

export function TodoList({ items }: { items: Todo[] }) {
  return (
    <Scrollable class="todos">
      <ul>
        {items.map(({ text, status }, index) => {
          const mark = MARKS[status];
          return (
            <li key={index} class={status}>
              <mark.icon role="img" aria-label={mark.name} />
              <span>{text}</span>
            </li>
          );
        })}
      </ul>
    </Scrollable>
  );
}

export function Checklist({ items }: { items: Todo[] }) {
  const done = items.filter((item) => item.status === "done").length;
  const next =
    items.find((item) => item.status === "in_progress") ?? items.find((item) => item.status === "pending");
  return (
    <details class="checklist">
      <summary>
        <ListChecks />
        <span class="verb">
          {done} of {items.length} done
        </span>
        <span class="truncate">{next?.text}</span>
        <ChevronRight class="caret" />
      </summary>
      <TodoList items={items} />
    </details>
  );
}
