// Finding, carrying on, renaming, exporting and deleting sessions.

import { expect, test } from "./support";

test("a terminal's session is carried on, renamed, exported and deleted", async ({
  dash,
  page,
  errand,
  model,
}) => {
  const asked = errand.cli("ask", "Name a colour");
  (await model.next()).end("Teal.");
  await asked;
  await page.keyboard.press("Control+k");
  await page.getByRole("link", { name: /Name a colour Terminal/ }).click();
  await expect(dash.button(/Work directory/)).toContainText("project");
  await dash.send("Another");
  const turn = await model.next();
  expect(JSON.stringify(turn.request.messages)).toContain("Teal.");
  expect(turn.heard).toContain(`Work directory: ${errand.terminal}`);
  turn.end("Ochre.");
  await expect(dash.replies).toHaveText(["Teal.", "Ochre."]);

  const choose = async (item: string) => {
    await dash.button("Session actions").click();
    await dash.button(item).click();
  };
  await choose("Rename");
  await page.getByRole("textbox", { name: "Title" }).fill("Colours");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("navigation").getByRole("link", { name: "Colours" })).toBeVisible();
  const [download] = await Promise.all([page.waitForEvent("download"), choose("Export as Markdown")]);
  expect(download.suggestedFilename()).toBe("Colours.md");
  expect((await (await download.createReadStream()).toArray()).join()).toMatch(/Teal.*Ochre/s);

  const address = page.url();
  await choose("Delete");
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await expect(page.getByText("Your sessions will be listed here.")).toBeVisible();
  await page.goto(address);
  await expect(page.getByText("This session is gone")).toBeVisible();
});

test("a long session opens at its end, scrolls back whole, and opens at a message found", async ({
  dash,
  page,
  errand,
  model,
}) => {
  const TURNS = 50;
  const numbers = Array.from({ length: TURNS }, (_, index) => index);
  model.always = (turn) =>
    turn.end(`Answer ${turn.heard.match(/\d+$/)}${/ 3$/.test(turn.heard) ? " zebra" : ""}`);
  for (const number of numbers) await errand.send("long", `Question ${number}`);

  await dash.go("#/chat/long");
  await expect(dash.replies.last()).toBeInViewport();
  expect(await dash.messages.count()).toBeLessThan(TURNS / 2);
  const first = dash.thread.getByText(await dash.messages.nth(1).innerText());
  await page.locator(".scroller").evaluate((box) => box.scrollTo(0, 0));
  await expect.poll(() => dash.messages.count()).toBeGreaterThan(TURNS / 2 - 5);
  await expect(first).toBeInViewport();
  await expect(async () => {
    await page.locator(".scroller").evaluate((box) => box.scrollTo(0, 0));
    expect(await dash.messages.allInnerTexts()).toEqual(numbers.map((number) => `Question ${number}`));
  }).toPass({ intervals: [50], timeout: 20_000 });

  await page.getByRole("link", { name: "Sessions" }).click();
  await page.getByRole("searchbox").fill("zebr");
  await page.getByRole("link", { name: /Answer 3 zebra/ }).click();
  await expect(dash.thread.getByText("Answer 3 zebra")).toBeInViewport();
  await dash.button("Go to the latest").click();
  await expect(dash.thread.getByText(`Answer ${TURNS - 1}`)).toBeInViewport();
});
