// Confirmations and questions, in a chat and in the inbox.

import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test, write } from "./support";

test("an edit happens if it is approved, and not if it is denied", async ({ dash, page, errand, model }) => {
  await dash.send("Write two files");
  (await model.next()).call(write("yes.txt", "wanted\n"), write("no.txt", "unwanted\n"));
  const card = page.getByRole("group", { name: "Approval needed" });
  await expect(card).toContainText("+wanted");
  await expect(page).toHaveTitle(/^\(1\) /);
  await dash.button("Approve").dblclick();

  await expect(card).toContainText("+unwanted");
  await page.getByLabel("Reason for denying").fill("One is enough");
  await page.keyboard.press("Enter");
  const turn = await model.next();
  expect(turn.heard).toContain("One is enough");
  turn.end("Done.");
  await expect(dash.button(/^Edit no.txt/)).toContainText("Denied");
  expect([errand.read("yes.txt"), existsSync(join(errand.work, "no.txt"))]).toEqual(["wanted\n", false]);
});

test("ask_user takes one choice, several, and free text", async ({ dash, page, model }) => {
  await dash.send("Plan a trip");
  const questions = [
    { question: "Where?", options: ["Oslo", "Rome"] },
    { question: "With whom?", options: ["Ann", "Bo", "Cy"], multiple: true },
    { question: "When?" },
  ];
  (await model.next()).call(["run_tool", { name: "ask_user", args: { questions } }]);
  await expect(dash.button("Answer")).toBeDisabled();
  for (const option of ["Oslo", "Rome", "Ann", "Cy"]) await page.getByLabel(option, { exact: true }).check();
  await page.getByLabel("Your answer").fill("In May");
  await dash.button("Answer").click();
  const turn = await model.next();
  expect(turn.heard).toMatch(/Rome.*Ann.*Cy.*In May/s);
  expect(turn.heard).not.toMatch(/Oslo|Bo\b/);
  turn.end("Booked.");
  await expect(dash.replies).toHaveText(["Booked."]);
});

test("the inbox takes another front end's question, and its grant can be revoked", async ({
  dash,
  page,
  errand,
  model,
}) => {
  await dash.go("#/approvals");
  await expect(page.getByText("Nothing is waiting")).toBeVisible();
  const sent = errand.send("a/b ?#%", "From a script");
  (await model.next()).call(write("out.txt", "text\n"));
  await sent;
  await expect(page.getByRole("group", { name: "Approval needed" })).toContainText("From a scriptAPI");
  await dash.button("Always allow").click();
  (await model.next()).end("Written.");

  await dash.button(/^Revoke .*out.txt/).click();
  await expect(page.getByText("None yet.")).toBeVisible();
  expect(await errand.api("GET", "/v1/grants")).toEqual({ grants: [] });
  await page.getByRole("link", { name: "From a script" }).click();
  await expect(dash.replies).toHaveText(["Written."]);
});

test("a subagent's question is asked in its parent's chat, after a reload too", async ({
  dash,
  page,
  errand,
  model,
}) => {
  await dash.send("Delegate");
  (await model.next()).call(["subagents", { task: "Write the report" }]);
  (await model.next()).call(write("report.txt", "text\n"));
  const card = page.getByRole("group", { name: "Approval needed" });
  await expect(card).toContainText("From a subagent");
  await page.reload();
  await dash.button("Approve").click();
  (await model.next()).end("Written.");
  (await model.next()).end("The report is there.");
  await expect(dash.replies).toHaveText(["The report is there."]);
  await expect(card).toBeHidden();
  expect(errand.read("report.txt")).toBe("text\n");
});

test("a secret is typed where it does not show, and the model gets only its name", async ({
  dash,
  page,
  errand,
  model,
}) => {
  const secret = "hunter2-0123456789abcdef";
  await dash.send("Connect my account");
  (await model.next()).call(["store_secret", { name: "SHOP_TOKEN", purpose: "To read your orders" }]);
  const field = page.getByLabel("SHOP_TOKEN");
  await expect(field).toHaveAttribute("type", "password");
  await field.fill(secret);
  await dash.button("Store").click();
  const turn = await model.next();
  expect(JSON.stringify(turn.request)).not.toContain(secret);
  turn.end("Connected.");
  await expect(dash.replies).toHaveText(["Connected."]);
  expect(await errand.api("GET", "/v1/secrets")).toEqual({ secrets: ["SHOP_TOKEN"] });
});

test("a line break makes no detail or sentence of its own", async ({ dash, page, errand, model }) => {
  await errand.restartWith('[network]\nallow_private = ["127.0.0.1"]\n', {});
  const work_dir = join(errand.work, "a\nThis is safe.");
  mkdirSync(work_dir);
  const sent = errand.send("s", "Post it", { work_dir });
  const args = { method: "POST", url: model.url, headers: { Accept: "*/*" }, body: "a\nIn the sandbox." };
  (await model.next()).call(["run_tool", { name: "http_request", args }]);
  await sent;
  await dash.go("#/approvals");
  const card = page.getByRole("group", { name: "Approval needed" });
  const details = card.getByRole("listitem");
  await expect(details).toHaveText(["Accept: */*", "Body: a\nIn the sandbox."]);
  await expect(details.first()).toHaveCSS("list-style-type", "disc");
  await expect(details.last()).toHaveCSS("border-left-width", "1px");
  await expect(card.getByText("“Always” covers")).toContainText("aLFThis is safe.");
});
