// The Library: tools, MCP servers, skills, notes, the persona and secrets.

import { readFileSync } from "node:fs";
import { quote } from "shlex";
import { expect, test } from "./support";
import { addTools, guardedServer, MCP_SERVER } from "./support/library";

test("tools are grouped, searched, opened and removed", async ({ dash, page, errand }) => {
  await addTools(errand);
  await page.getByRole("link", { name: "Library" }).click();
  const group = (name: string) => page.getByRole("region", { name }).getByRole("listitem");
  await expect(group("Self-made")).toContainText(["script_count_words", /api_tracker.*Broken/]);
  await expect(group("Packs")).toContainText(["ext_office_count"]);
  await expect(group("Built in").filter({ hasText: /^read_files/ })).toHaveCount(1);

  await page.getByRole("searchbox").fill("WORDS script");
  await expect(page.getByRole("main").getByRole("listitem")).toHaveCount(1);
  await dash.button(/^script_count_words/).click();
  await expect(page.getByRole("dialog")).toContainText("What to countstring · required");
  await expect(page.getByRole("dialog")).toContainText("# <b>bold</b>");
  await page.keyboard.press("Escape");
  await dash.button("Remove script_count_words").click();
  await dash.button("Remove").click();
  await expect(page.getByText("Nothing found")).toBeVisible();
});

test("an MCP server is added, restarted and removed, and its key stays out of the configuration", async ({
  dash,
  page,
  errand,
}) => {
  const key = "a-token-for-the-weather";
  await dash.go("#/library/mcp");
  await dash.button("Add server").click();
  await page.getByLabel("Name").fill("weather");
  await page.getByLabel("Command", { exact: true }).fill(`${MCP_SERVER.map(quote).join(" ")} "two words"`);
  await page.getByLabel("Variables").fill(`\n${key}`);
  await dash.button("Add").click();
  await expect(page.getByRole("alert")).toHaveText("Variables, line 2: give a name, then =, then its value.");
  await page.getByLabel("Variables").fill(`WEATHER_TOKEN = "${key}"\n`);
  await dash.button("Add").click();
  const servers = page.getByRole("region", { name: "MCP servers" });
  await expect(servers).toContainText("weatherReady");
  expect(readFileSync(errand.config, "utf8")).not.toContain(key);

  await dash.button("Restart weather").click();
  await expect(page.getByText("weather: Ready.")).toBeAttached();
  await servers.getByText("2 tools").click();
  await page.getByRole("link", { name: "forecast" }).click();
  await expect(page.getByRole("main").getByRole("listitem")).toContainText([`${key.length} ["two words"]`]);
  await page.goBack();

  await dash.button("Add server").click();
  await page.getByLabel("Name").fill("weather");
  await page.getByRole("radio", { name: "A URL" }).check();
  await page.getByRole("textbox", { name: "URL" }).fill(await guardedServer());
  await dash.button("Add").click();
  await expect(page.getByRole("alert")).toContainText("There is a server named weather already.");
  await page.getByLabel("Name").fill("docs");
  await dash.button("Add").click();
  await expect(servers).toContainText(/Needs sign-in.*errand mcp login docs/);

  await dash.button("Remove weather").click();
  await dash.button("Remove").click();
  await expect(servers.getByRole("listitem")).toContainText(["docs"]);
  await expect(dash.button("Remove weather")).toBeHidden();
  expect(await errand.api("GET", "/v1/secrets")).toEqual({ secrets: [] });
});

test("a skill is written, changed and removed, and a stray key loses no writing", async ({
  dash,
  page,
  errand,
}) => {
  const description = 'Cuts a release: "tag" it # first';
  await dash.go("#/library/skills");
  await dash.button("New skill").click();
  await page.getByLabel("Name").fill("release");
  await page.getByLabel("Description").fill(description);
  await page.getByLabel("Instructions").fill("Bump the version.");
  await page.keyboard.press("Escape");
  await page.mouse.click(5, 5);
  await dash.button("Save").click();

  await dash.button(`/release ${description}`).click();
  const file = page.getByLabel("SKILL.md");
  await expect(file).toHaveValue(/---\nBump the version/);
  await file.fill("No front matter.");
  await dash.button("Save").click();
  await expect(page.getByRole("alert")).toContainText("That is not a usable SKILL.md");
  await file.fill("---\ndescription: Ships it.\ndisable-model-invocation: true\n---\nShip.");
  await dash.button("Save").click();
  await expect(page.getByRole("main").getByRole("listitem")).toHaveText(["/releaseShips it.By name only"]);

  await dash.button("Remove release").click();
  await dash.button("Remove").click();
  await expect(page.getByText("No skills yet")).toBeVisible();
  expect(await errand.api("GET", "/v1/skills")).toEqual({ skills: [] });
});

test("notes are added, found, pinned, edited and deleted, past the first page too", async ({
  dash,
  page,
  errand,
}) => {
  await errand.api("POST", "/v1/notes", { text: "The boiler is serviced in May." });
  for (let number = 1; number <= 50; number++)
    await errand.api("POST", "/v1/notes", { text: `Note ${number}.` });
  await dash.go("#/library/notes");
  const notes = page.getByRole("main").getByRole("listitem");
  await dash.button("Show more").click();
  await dash.button(/^Pin “The boiler/).click();
  await expect(notes.first()).toContainText("The boiler is serviced in May.Pinned");
  await expect(notes).toHaveCount(51);
  await page.reload();
  await expect(notes.first()).toContainText("The boiler");

  await dash.button("New note").click();
  await page.getByLabel("Text").fill("x".repeat(5000));
  await page.getByRole("checkbox").check();
  await dash.button("Save").click();
  await expect(page.getByRole("alert")).toContainText(/pinned/i);
  await page.getByLabel("Text").fill("<b>I live in Ghent.</b>");
  await dash.button("Save").click();
  await expect(notes.first()).toContainText("<b>I live in Ghent.</b>Pinned");

  await page.getByRole("searchbox").fill("boilers");
  await expect(notes).toHaveCount(1);
  await dash.button(/^Actions for/).click();
  await dash.button("Edit").click();
  await page.getByLabel("Text").fill("The boiler is serviced in June.");
  await dash.button("Save").click();
  await expect(notes).toContainText(["in June."]);
  await dash.button(/^Actions for/).click();
  await dash.button("Delete").click();
  await page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await expect(page.getByText("Nothing found")).toBeVisible();
  expect(await errand.api("GET", "/v1/notes/pinned")).toMatchObject({
    notes: [{ text: "<b>I live in Ghent.</b>" }],
  });
});

test("the persona outlasts a look elsewhere, and reaches the model once saved", async ({
  dash,
  page,
  model,
}) => {
  await dash.go("#/library/persona");
  await page.getByLabel("persona.md").fill("Speak like a lighthouse keeper.");
  await page.getByRole("link", { name: "Secrets" }).click();
  await expect(page.getByRole("link", { name: "Secrets" })).toBeFocused();
  await page.getByRole("link", { name: "Persona" }).click();
  await dash.button("Save").click();
  await expect(dash.button("Discard changes")).toBeHidden();
  await expect(page.getByLabel("persona.md")).toHaveValue(/^Speak like a lighthouse keeper\./);

  await page.getByRole("link", { name: "New chat" }).click();
  await dash.send("Hello");
  expect(JSON.stringify((await model.next()).request.messages[0])).toContain("lighthouse keeper");
});

test("a secret is added, replaced and deleted, and only its name is ever shown", async ({
  dash,
  page,
  errand,
}) => {
  const add = async (name: string) => {
    await page.getByLabel("Name").fill(name);
    await page.getByLabel("Value").fill("the-first-value");
    await dash.button("Store").click();
  };
  await dash.go("#/library/secrets");
  await dash.button("Add secret").click();
  await add("my key");
  await expect(page.getByRole("alert")).toContainText("named like a variable");
  await add("MY_KEY");
  await dash.button("Add secret").click();
  await add("MY_KEY");
  await expect(page.getByRole("alert")).toContainText("MY_KEY is stored already.");
  await dash.button("Cancel").click();

  await dash.button("Replace MY_KEY").click();
  await page.getByLabel("Value").fill("the-second-value");
  await dash.button("Store").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  // Only a value that the daemon knows is masked.
  expect(JSON.stringify(await errand.api("POST", "/v1/notes", { text: "the-second-value" }))).not.toContain(
    "second",
  );
  expect(await page.content()).not.toMatch(/the-\w+-value/);

  await dash.button("Delete MY_KEY").click();
  await dash.button("Delete").click();
  await expect(page.getByText("No secrets yet")).toBeVisible();
});

test("a page that is first opened while the daemon is away comes when it is back", async ({
  dash,
  page,
  errand,
}) => {
  await errand.kill();
  await expect(page.getByText("Reconnecting…")).toBeVisible();
  await dash.go("#/library/skills");
  await expect(dash.button("Try again")).toBeVisible();
  await errand.start();
  await expect(page.getByText("No skills yet")).toBeVisible();
});
