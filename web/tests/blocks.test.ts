// Reading a reply as it grows gives what reading it whole does.

import { expect, test } from "@playwright/test";
import { NO_BLOCKS, toBlocks } from "../src/text/blocks";

// biome-ignore format: a plain list
const PIECES = [
  "text", "**bold**", "`code`", "# Title", "- item", "1. first", "  - nested", "    indented", "> quote", "```js", "```",
  "| a | b |", "|---|---|", "---", "===", "<div>", "</div>", "- [x] done", "", "", "", "\r",
];

test("any text gives the same blocks however it is cut", () => {
  let seed = 1;
  const below = (limit: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  for (let round = 0; round < 500; round++) {
    const text = Array.from({ length: 25 }, () => PIECES[below(PIECES.length)]).join("\n");
    let blocks = NO_BLOCKS;
    for (let end = 0; end < text.length; end += 1 + below(12)) blocks = toBlocks(text.slice(0, end), blocks);
    expect(toBlocks(text, blocks).html, JSON.stringify(text)).toEqual(toBlocks(text).html);
  }
});

test("only the last two blocks are read again", () => {
  const blocks = toBlocks("One\n\nTwo\n\nThree\n\nFo");
  expect(blocks.settled).toEqual({ text: "One\n\nTwo\n\n", blocks: 2 });
});
