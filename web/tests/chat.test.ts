// A conversation: replies, settings, files, steering, stopping and undoing.

import { join } from "node:path";
import { expect, PHONE, patch, test } from "./support";
import { PIXEL } from "./support/media";

test("a reply streams as Markdown, and ends with its cost", async ({ dash, page, model }) => {
  await dash.composer.fill("Show me");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("some code");
  await page.keyboard.press("Enter");
  const turn = await model.next();
  expect(turn.heard).toContain("Show me\nsome code");
  await expect(dash.messages).toHaveCount(1);
  await expect(dash.composer).toHaveValue("");
  await expect(dash.composer).toBeFocused();

  turn.think("Rust will do.");
  await dash.button("Thinking…").click();
  turn.say("Here is **some");
  await expect(dash.replies).toContainText("Here is **some");
  turn.say(" code**:\n\n```rust\nfn main() {\n}\n");
  await expect(dash.replies.locator("strong")).toHaveText("some code");
  await expect(dash.replies.locator(".hljs-keyword")).toHaveText("fn");
  turn.end("```\n\n| a | b |\n|---|---|\n| 1 | 2 |");

  await expect(dash.thread).toContainText("atlas-large · 2.1K tokens · 75% cached · $0.003");
  await expect(dash.replies.getByRole("cell")).toHaveText(["1", "2"]);
  await expect(dash.replies).toContainText("Rust will do.");
  await expect(page).toHaveTitle("Show me some code · Errand");
  await expect(page.getByRole("status").filter({ hasText: "Errand replied" })).toBeAttached();
});

test("a session keeps its model, permissions and work directory", async ({ dash, page, errand, model }) => {
  errand.write("project/a.txt", "");
  await page.getByLabel("Model", { exact: true }).selectOption("local/atlas-mini");
  await dash.button(/Work directory/).click();
  await page.getByRole("textbox", { name: "Work directory" }).fill(join(errand.work, "project"));
  await dash.button("Save").click();
  await dash.send("Where are you?");
  const first = await model.next();
  expect(first.request.model).toBe("atlas-mini");
  expect(first.heard).toContain(`Work directory: ${errand.work}/project`);
  first.end("Here.");

  await page.getByLabel("Permissions").selectOption("allow_all");
  await expect(page.locator(".chip.warn")).toBeVisible();
  await page.reload();
  await expect(page.getByLabel("Permissions")).toHaveValue("allow_all");
  await dash.button(/Work directory/).click();
  await page.getByRole("textbox", { name: "Work directory" }).fill(join(errand.work, "missing"));
  await dash.button("Save").click();
  await expect(page.getByRole("alert")).toContainText("it does not exist");
});

test("files come by choice, drop and paste, and outlive a reload", async ({ dash, page, model }) => {
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") });
  await dash.composer.evaluate((field) => {
    const holding = (name: string) => {
      const data = new DataTransfer();
      data.items.add(new File([`text of ${name}`], name));
      return data;
    };
    field.dispatchEvent(new DragEvent("drop", { dataTransfer: holding("dropped.txt"), bubbles: true }));
    for (const name of ["pasted.txt", "unwanted.txt"]) {
      field.dispatchEvent(new ClipboardEvent("paste", { clipboardData: holding(name), bubbles: true }));
    }
  });
  await dash.button("Remove unwanted.txt").click();
  await dash.composer.fill("Look at these");
  await page.reload();
  await expect(dash.composer).toHaveValue("Look at these");
  await expect(page.getByRole("list", { name: "Files to send" }).getByRole("listitem")).toContainText([
    "dot.png",
    "dropped.txt",
    "pasted.txt",
  ]);

  await dash.button("Send").click();
  const turn = await model.next();
  expect(turn.heard).toContain("[image_url]");
  expect(turn.heard).toMatch(/dropped\.txt.*pasted\.txt/s);
  turn.end("Seen.");
  await expect(dash.messages.locator("img")).toHaveJSProperty("naturalWidth", 1);
  const [download] = await Promise.all([page.waitForEvent("download"), dash.button("pasted.txt").click()]);
  expect((await (await download.createReadStream()).toArray()).join()).toBe("text of pasted.txt");
});

test("a message steers a run, and Stop ends it", async ({ dash, model }) => {
  await dash.send("Begin");
  const first = (await model.next()).say("Looking.");
  await dash.send("Only the docs");
  await expect(dash.messages.last()).toContainText("after its current step");
  first.call(["find_files", { mode: "list" }]);

  const second = (await model.next()).say("Going on and on");
  expect(second.heard).toContain("Only the docs");
  await expect(dash.thread.getByRole("article")).toContainText([
    "Begin",
    "Looking.",
    "Sent during the run",
    "Going on",
  ]);
  await dash.button("Stop").click();
  await second.closed;
  await expect(dash.thread.getByText("Stopped")).toBeVisible();
  await dash.idle();
});

test("a command shows its output as it comes, beside the checklist", async ({
  dash,
  page,
  errand,
  model,
}) => {
  await dash.send("Build it");
  const items = [
    { text: "Plan", status: "done" },
    { text: "Compile", status: "in_progress" },
  ];
  const script = "echo compi''ling; until [ -e go ]; do sleep 0.05; done; echo lin''ked";
  (await model.next()).call(["write_todo", { items }], ["run_command", { argv: ["sh", "-c", script] }]);
  await dash.button("Approve").click();
  await expect(dash.thread.locator(".output")).toContainText("compiling");
  await expect(page.locator("summary")).toHaveText("1 of 2 doneCompile");

  errand.write("go", "");
  (await model.next()).end("Built.");
  await dash.idle();
  await dash.button(/^Run sh -c/).click();
  await expect(dash.thread.locator(".output")).toContainText("linked");
});

test("a run's edits show as diffs, and can be undone", async ({ dash, page, errand, model }) => {
  errand.write("notes.txt", "old\n");
  await page.getByLabel("Permissions").selectOption("workspace");
  await dash.send("Edit it");
  (await model.next()).call(["read_files", { paths: ["notes.txt"] }], patch("notes.txt", "old", "new"));
  (await model.next()).end("Edited.");
  await dash.button(/^Edit notes.txt/).click();
  await expect(dash.thread.locator(".diff .added")).toHaveText("+new");

  errand.write("notes.txt", "changed since\n");
  await dash.button("Undo edits").click();
  await dash.button("Undo").click();
  await expect(page.getByRole("alert")).toContainText("later changes");
  errand.write("notes.txt", "new\n");
  await dash.button("Undo").click();
  await expect(page.getByText("Restored 1 file.")).toBeVisible();
  expect(errand.read("notes.txt")).toBe("old\n");
  await expect(dash.button("Undo edits")).toBeHidden();
});

test("a failed run gives the reason, and can be tried again", async ({ dash, page, model }) => {
  await dash.send("Hello");
  (await model.next()).fail(400, "The moon is in the way.");
  await expect(page.getByRole("alert")).toContainText("The moon is in the way.");
  await dash.button("Try again").click();
  (await model.next()).end("Hello.");
  await expect(dash.replies).toHaveText(["Hello."]);
});

test.describe("on a phone", () => {
  test.use(PHONE);

  test("a chat fits the screen, and the menu is a drawer", async ({ dash, page, model }) => {
    await dash.composer.fill("One");
    await dash.composer.press("Enter");
    await expect(dash.composer).toHaveValue("One\n");
    await dash.send("Something wide");
    const wide = "w".repeat(200);
    (await model.next())
      .say(`${wide}\n\n\`\`\`\n${wide}\n\`\`\`\n\n|${wide}|b|\n|-|-|`)
      .call(["run_command", { argv: ["echo", wide] }]);
    await expect(dash.button("Approve")).toBeInViewport();
    await expect(dash.composer).toBeInViewport();
    expect(await page.locator(".scroller").evaluate((box) => box.scrollWidth - box.clientWidth)).toBe(0);

    await dash.button("Menu").tap();
    await page.getByRole("link", { name: "Approvals 1" }).tap();
    await expect(page.getByRole("navigation")).toBeHidden();
    await dash.button("Deny").tap();
    (await model.next()).end("Fine.");
    await expect(page.getByText("Nothing is waiting")).toBeVisible();
  });
});
