// Markdown to HTML, a block at a time, so that a growing reply costs only its last blocks.

import { Marked, type Token } from "marked";

const escaped = (text: string) => text.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);

const marked = new Marked({
  breaks: true,
  renderer: {
    // HTML is shown as it was written. Models use <br> in table cells, which have no other line break.
    html({ text, block }) {
      if (/^<br\s*\/?>$/i.test(text)) return "<br>";
      return block ? `<p>${escaped(text.trim()).replaceAll("\n", "<br>")}</p>` : escaped(text);
    },
    // marked would pass on unescaped what follows a tag such as <code> or <script>.
    text: (token) => ("escaped" in token && token.escaped ? escaped(token.text) : false),
    // Loading an image would tell its host whatever the model put in the URL.
    image: ({ href, text }) => `<a href="${escaped(href)}">Image: ${escaped(text || href)}</a>`,
    checkbox: ({ checked }) => `<span class="task">${checked ? "☑" : "☐"}</span> `,
  },
});

export interface Blocks {
  html: string[];
  /** The start of the text, whose blocks more text cannot change; and how many they are. */
  settled: { text: string; blocks: number };
}

export const NO_BLOCKS: Blocks = { html: [], settled: { text: "", blocks: 0 } };

export function toBlocks(source: string, earlier = NO_BLOCKS): Blocks {
  const text = source.replace(/\r\n?/g, "\n");
  const { html, settled } = text.startsWith(earlier.settled.text) ? earlier : NO_BLOCKS;
  const rest = text.slice(settled.text.length);
  const kept = html.slice(0, settled.blocks);
  try {
    const tokens = marked.lexer(rest);
    const isShown = (token: Token) => token.type !== "space" && token.type !== "def";
    const shown = tokens.filter(isShown);
    // The last block may yet turn out to belong to the one before, as an item does to its list.
    const done = shown.slice(0, -2);
    const firstOpen = shown[done.length];
    const raw = tokens
      .slice(0, firstOpen ? tokens.indexOf(firstOpen) : 0)
      .reduce((raw, token) => raw + token.raw, "");
    return {
      html: [...kept, ...shown.map((token) => marked.parser([token]))],
      settled: rest.startsWith(raw)
        ? { text: settled.text + raw, blocks: settled.blocks + done.length }
        : settled,
    };
  } catch {
    // Nesting deep enough overflows the parser's stack.
    return { html: [...kept, `<pre><code>${escaped(rest)}</code></pre>`], settled };
  }
}
