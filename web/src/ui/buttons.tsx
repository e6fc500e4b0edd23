// Buttons that are only an icon, and the menu that one can open.

import { Check, Copy, Ellipsis, type LucideIcon, Plus } from "lucide-preact";
import { useId, useRef, useState } from "preact/hooks";
import { toast } from "./toast";

interface IconButtonProps {
  icon: LucideIcon;
  label: string;
  onClick(event: MouseEvent): void;
  class?: string;
  /** It keeps the focus, which a disabled button would drop. */
  inactive?: boolean;
}

export function IconButton({ icon: Icon, label, onClick, inactive, class: extra = "" }: IconButtonProps) {
  return (
    <button
      type="button"
      class={`icon-button ${extra}`}
      aria-label={label}
      title={label}
      aria-disabled={inactive}
      onClick={(event) => inactive || onClick(event)}
    >
      <Icon />
    </button>
  );
}

export function AddButton({ label, onClick }: { label: string; onClick(): void }) {
  return (
    <button type="button" class="button" onClick={onClick}>
      <Plus /> {label}
    </button>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
      setTimeout(() => setCopied(false), 1500);
    } catch {
      toast("The browser did not allow copying. Select the text instead.");
    }
  }
  return <IconButton icon={copied ? Check : Copy} label={copied ? "Copied" : label} onClick={copy} />;
}

export interface MenuItem {
  icon: LucideIcon;
  label: string;
  action(): void;
  danger?: boolean;
}

const MENU_ITEM_PX = 44;

export function Menu({ label, items }: { label: string; items: MenuItem[] }) {
  const id = useId();
  const list = useRef<HTMLDivElement>(null);
  function place(button: HTMLElement) {
    const { top, bottom, right } = button.getBoundingClientRect();
    const fitsBelow = bottom + items.length * MENU_ITEM_PX < innerHeight;
    const [above, below] = fitsBelow ? [`${bottom + 4}px`, "auto"] : ["auto", `${innerHeight - top + 4}px`];
    list.current?.style.setProperty("inset", `${above} ${innerWidth - right}px ${below} auto`);
  }
  return (
    <>
      <button
        type="button"
        class="icon-button"
        aria-label={label}
        popovertarget={id}
        onClick={(event) => place(event.currentTarget)}
      >
        <Ellipsis />
      </button>
      <div id={id} ref={list} class="menu" popover="auto">
        {items.map((item) => (
          <button
            key={item.label}
            type="button"
            class={item.danger ? "bad" : undefined}
            onClick={() => {
              list.current?.hidePopover();
              item.action();
            }}
          >
            <item.icon />
            {item.label}
          </button>
        ))}
      </div>
    </>
  );
}
