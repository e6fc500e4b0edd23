// What models, tools and files say stays text.

import { expect, test, write } from "./support";

/** Every address is the scripted model's, which fails the test if it is asked for one. */
const attacks = (host: string) =>
  [
    "<script>alert(1)</script>",
    `<img src="${host}/img" onerror="alert(2)">`,
    `text <code><img src=${host}/after-code onerror=alert(3) </code> <svg onload=alert(4)></svg>`,
    `<iframe src="${host}/frame"></iframe><link rel="stylesheet" href="${host}/css"><style>*{background:url(${host}/bg)}</style>`,
    `<form action="${host}/form"><button class="button primary">Approve</button></form>`,
    `<meta http-equiv="refresh" content="0;url=${host}/refresh"><a href="javascript:alert(5)">raw</a>`,
    "[plain](javascript:alert(6)) [cased](JaVaScRiPt:alert(7)) [entity](java&#115;cript:alert(8)) <javascript:alert(9)>",
    "[data](data:text/html,x) [relative](/v1/sessions) [route](#code=abc) [reference][r]\n\n[r]: javascript:alert(10)",
    `![secret](${host}/leak?key=1) [title](${host}/link "x\\" onmouseover=\\"alert(11)")`,
    '```"><img src=x onerror=alert(12)>\n</code></pre><img src=x onerror=alert(13)>\n```',
    "```html\n<script>alert(14)</script>\n```",
  ].join("\n\n");

test("scripts, handlers, links and images stay inert", async ({ dash, page, errand, model }) => {
  const hostile = attacks(model.url);
  errand.write("page.html", hostile);
  await dash.send("<img src=x onerror=alert(0)> read it");
  const turn = (await model.next()).think(hostile).say(hostile);
  await dash.button("Reasoning").click();
  turn.call(["read_files", { paths: ["page.html"] }], write("<img src=x>.txt", hostile));
  await dash.button(/^Read page.html/).click();
  await expect(dash.thread.locator(".output")).toContainText("<script>alert(1)</script>");
  await expect(dash.replies.locator(".hljs-name").first()).toHaveText("script");
  await expect(dash.replies).toContainText("<script>alert(1)</script>");
  await expect(dash.button("Approve")).toHaveCount(1);

  await expect(dash.thread.locator("script, img, iframe, link, style, meta, svg:not(.lucide)")).toHaveCount(
    0,
  );
  const attributes = await dash.thread
    .locator("*")
    .evaluateAll((all) => all.flatMap((element) => element.getAttributeNames()));
  expect(attributes.filter((name) => /^(on|src|style|action)/.test(name))).toEqual([]);
  const links = await dash.thread
    .locator("a")
    .evaluateAll((all) => all.map((link) => `${link.getAttribute("rel")} ${link.getAttribute("href")}`));
  expect(links).toContain(`noopener noreferrer ${model.url}/leak?key=1`);
  expect(links.filter((link) => !link.startsWith(`noopener noreferrer ${model.url}/`))).toEqual([]);

  await dash.go("#/sessions?q=onerror");
  await expect(page.locator("mark").first()).toHaveText("onerror");
  await expect(page.locator("main img")).toHaveCount(0);
});

test("a confirmation spells out what cannot be seen", async ({ dash, page, model }) => {
  await dash.send("Write it");
  (await model.next()).call(write("a.sh", "safe \u202edangerous\u2066\x1b[2K\rhidden\u200b\u{e0041}\n"));
  const card = page.getByRole("group", { name: "Approval needed" });
  await expect(card.locator(".added")).toHaveText(
    "+safe U+202EdangerousU+2066U+001B[2KCRhiddenU+200BU+E0041",
  );
});

test("Markdown nested past all reason is still shown", async ({ dash, model }) => {
  await dash.send("Nest");
  (await model.next()).end(`${">".repeat(600)} deep\n\n${"> - ".repeat(3000)}deeper`);
  await dash.idle();
  await expect(dash.replies).toContainText("deeper");
});
