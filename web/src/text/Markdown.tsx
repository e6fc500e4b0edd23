// What a model wrote, as formatted text that can neither run nor fetch anything.

import { memo } from "preact/compat";
import { useMemo, useRef } from "preact/hooks";
import { NO_BLOCKS, toBlocks } from "./blocks";
import { CodeBlock, Scrollable } from "./Code";
import { sanitize } from "./sanitize";

export function Markdown({ text, growing = false }: { text: string; growing?: boolean }) {
  const earlier = useRef(NO_BLOCKS);
  // The whole is read once more at the end, since a link's definition may come after its use.
  earlier.current = useMemo(() => toBlocks(text, growing ? earlier.current : NO_BLOCKS), [text, growing]);
  const { html } = earlier.current;
  return (
    <div class="markdown">
      {html.map((block, index) => (
        <Block key={index} html={block} growing={growing && index === html.length - 1} />
      ))}
    </div>
  );
}

const Block = memo(({ html, growing }: { html: string; growing: boolean }) => (
  <>
    {sanitize(html, {
      a(link, children) {
        const href = link.getAttribute("href");
        if (!href) return children();
        return (
          <a href={href} title={href} target="_blank" rel="noopener noreferrer">
            {children()}
          </a>
        );
      },
      p: (_, children) => <p dir="auto">{children()}</p>,
      // The page has the one first-level heading.
      h1: (_, children) => <h2 class="largest">{children()}</h2>,
      pre: (pre) => (
        <CodeBlock
          code={pre.textContent.replace(/\n$/, "")}
          language={pre.firstElementChild?.className.replace("language-", "") ?? ""}
          growing={growing}
        />
      ),
      table: (_, children) => (
        <Scrollable class="table">
          <table>{children()}</table>
        </Scrollable>
      ),
    })}
  </>
));
