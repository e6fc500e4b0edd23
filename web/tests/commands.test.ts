// Slash commands and skills in the message field.

import { expect, test } from "./support";
import { addSkill } from "./support/library";

test("a slash offers commands and skills, and the keyboard completes one", async ({
  dash,
  page,
  errand,
  model,
}) => {
  await addSkill(errand, "release", "Cuts a <b>release</b>.", "Tag it with a lighthouse.");
  errand.write(".agents/skills/retro/SKILL.md", "---\ndescription: Looks back.\n---\nLook back.");
  const options = page.getByRole("listbox", { name: "Commands and skills" }).getByRole("option");
  await dash.composer.fill("/RE");
  await expect(options).toContainText(["/reasoning", "/releaseCuts a <b>release</b>.", "/retro"]);
  await page.keyboard.press("Escape");
  await expect(options).toHaveCount(0);
  await page.keyboard.press("Backspace");
  await expect(options.first()).toContainText("/reasoning");
  await page.keyboard.press("ArrowDown");
  await expect(page.getByRole("option", { name: "/release", selected: true })).toBeVisible();
  await page.keyboard.press("Enter");
  await expect(dash.composer).toHaveValue("/release ");
  await page.keyboard.type("1.2");
  await page.keyboard.press("Enter");
  const turn = await model.next();
  expect(JSON.stringify(turn.request.messages)).toContain("Tag it with a lighthouse.");

  // Escape closes the list, and only then would stop the run.
  await expect(dash.button("Stop")).toBeVisible();
  await dash.composer.fill("/sto");
  await expect(options).toHaveCount(1);
  await page.keyboard.press("Escape");
  turn.end("Tagged.");
  await expect(dash.replies).toHaveText(["Tagged."]);

  await dash.send("/etc/hosts is a path");
  expect((await model.next()).heard).toContain("/etc/hosts is a path");
  await dash.composer.fill("/stop");
  await page.keyboard.press("Enter");
  await expect(dash.thread.getByText("Stopped", { exact: true })).toBeVisible();
});

test("commands set a new chat's terms, lead to other sessions and leave no empty one", async ({
  dash,
  page,
  errand,
  model,
}) => {
  const reply = page.getByRole("region", { name: "The command’s reply" });
  const command = async (text: string) => {
    await expect(dash.composer).toBeEditable();
    await dash.composer.fill(text);
    await dash.button("Send").click();
  };
  await command("/reasoning loud");
  await expect(page.getByRole("alert")).toContainText("/reasoning takes auto");
  await expect(dash.composer).toHaveValue("/reasoning loud");
  await command("/Model local/atlas-mini");
  await expect(reply).toContainText("The model is now local/atlas-mini.");
  await expect(dash.composer).toHaveValue("");
  expect(await errand.api("GET", "/v1/sessions")).toMatchObject({ sessions: [] });

  await dash.send("Hello");
  const turn = await model.next();
  expect(turn.request.model).toBe("atlas-mini");
  turn.end("Hi.");
  await expect(dash.replies).toHaveText(["Hi."]);
  await command("/permissions workspace");
  await expect(page.getByLabel("Permissions")).toHaveValue("workspace");
  await dash.button("Dismiss").click();
  await expect(dash.composer).toBeFocused();

  await command("/new");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("What needs doing?");
  await expect(page.getByLabel("Permissions")).toHaveValue("workspace");
  const { sessions } = await errand.api<{ sessions: { id: string }[] }>("GET", "/v1/sessions");
  expect(sessions).toHaveLength(1);
  await command(`/sessions ${sessions[0]?.id}`);
  await expect(reply).toContainText("Carrying on Hello");
  await expect(dash.replies).toHaveText(["Hi."]);
});

test("/compact says what it did", async ({ dash, model }) => {
  await dash.send("/compact");
  await expect(dash.thread).toContainText("There is nothing to summarise.");
  model.always = (turn) => turn.end("Noted.");
  for (const [index, text] of ["We paint it green.", "And the door?"].entries()) {
    await dash.send(text);
    await expect(dash.replies).toHaveCount(index + 1);
    await dash.idle();
  }
  const summary = { key_decisions: ["It is green."], past_discussions: [], current_discussion: null };
  model.always = (turn) => turn.end(JSON.stringify(summary));
  await dash.send("/compact");
  await expect(dash.thread).toContainText(
    /oldest turns? (was|were) summarised.*The conversation is summarised\./,
  );
});
