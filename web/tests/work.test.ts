// Schedules and their results, subagents, and background jobs.

import { BLANK, draft } from "../src/work/form";
import { expect, test, untilTold } from "./support";

test.use({ timezoneId: "Asia/Tokyo" });

test("a schedule is created, run, paused, edited and removed", async ({ dash, page, errand, model }) => {
  const main = page.getByRole("main");
  const preview = page.getByRole("dialog").getByRole("status");
  await page.getByRole("link", { name: "Schedules" }).click();
  await expect(main).toContainText("No schedules yet");
  await dash.button("New schedule").click();
  await page.getByLabel("What to do").fill("Check <b>the</b> stock");
  await page.getByLabel("Repeats").selectOption("cron");
  await page.getByLabel("Cron line").fill("0 8 30 2 *");
  await expect(preview).toContainText("would never fire");
  // A leap day's minute, so that it does not fire by itself during the test.
  await page.getByLabel("Cron line").fill("0 8 29 2 *");
  await page.getByText("More options").click();
  await page.getByLabel("Tools").fill("edit_file");
  await page.getByLabel("Dollars a firing").fill("0,25");
  await expect(preview).toContainText(/Asia\/Tokyo.*edit_file \(inside that directory\).*\$0\.25/);
  await dash.button("Create").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Check <b>the</b> stock");
  await expect(main).toContainText(/Next\w+, Feb 29, (\d+, )?8:00/);

  await dash.button("Run now").click();
  (await model.next()).call(["run_command", { argv: ["touch", "x"] }]);
  (await model.next()).end("**Three** are left. <img src=x>");
  const history = page.getByRole("region", { name: "History" });
  await expect(history.locator("strong")).toHaveText("Three");
  await expect(history).toContainText(/Done.*<img src=x>.*Denied: run_command/s);
  await page.getByRole("link", { name: "Show its steps" }).click();
  await expect(dash.button(/^Run touch x/)).toBeVisible();
  await expect(dash.composer).toBeHidden();
  await page.goBack();

  await dash.button("Pause").click();
  await expect(main).toContainText("NextPaused");
  await dash.button("Schedule actions").click();
  await dash.button("Edit").click();
  await page.getByLabel("Repeats").selectOption("MON-FRI");
  await page.getByLabel("Time of day").fill("07:05");
  await dash.button("Save").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  expect(await errand.api("GET", "/v1/schedules")).toMatchObject({
    schedules: [
      {
        cron: "5 7 * * MON-FRI",
        zone: "Asia/Tokyo",
        tools: ["edit_file"],
        budget_usd: 0.25,
        state: "paused",
      },
    ],
  });

  await main.getByRole("link", { name: "Schedules" }).click();
  await dash.button(/^Actions for Check/).click();
  await dash.button("Remove").click();
  await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click();
  await expect(main).toContainText("No schedules yet");
});

test("a result marks its session as unread until it is seen, and shows at once in an open one", async ({
  dash,
  page,
  errand,
}) => {
  const reminder = { reminder: "Water the <b>plants</b>", title: "Plants", at: "in 300d" };
  const { id, session_id } = await errand.api<{ id: string; session_id: string }>(
    "POST",
    "/v1/schedules",
    reminder,
  );
  await dash.go("#/schedules");
  for (const action of ["Pause", "Resume", "Run now"]) {
    await dash.button("Actions for Plants").click();
    await dash.button(action).click();
  }
  const mark = page.getByRole("img", { name: /unread result/ });
  await expect(mark).toHaveAccessibleName("1 unread result");
  await mark.click();
  const results = dash.thread.getByRole("article", { name: "Schedule: Plants" });
  await expect(results).toContainText(["Water the <b>plants</b>"]);
  await expect(mark).toBeHidden();

  await errand.api("POST", `/v1/schedules/${id}/run`);
  await expect(results).toHaveCount(2);
  await expect.poll(() => errand.api("GET", `/v1/sessions/${session_id}`)).toMatchObject({ unread: 0 });
  await expect(dash.button("Stop")).toBeHidden();
  await dash.button("Session actions").click();
  await dash.button("Delete").click();
  await expect(page.getByRole("dialog")).toContainText("This also removes 1 schedule");
});

test("a schedule that comes due marks its session, with no touch of the page", async ({
  dash,
  page,
  errand,
}) => {
  await errand.api("POST", "/v1/schedules", { reminder: "Tea", at: "in 2s" });
  await dash.page.reload();
  await expect(page.getByRole("link", { name: "Tea 1 unread result" })).toBeVisible();
});

test("a subagent's steps show under its call, and it can be watched from the Running page", async ({
  dash,
  page,
  errand,
  model,
}) => {
  errand.write("plan.txt", "Green.");
  await dash.send("Delegate it");
  const parent = (await model.next()).say("On it.");
  // Steps are live only, so the page must be listening before one is taken.
  await expect(dash.replies).toHaveText(["On it."]);
  parent.call(["run_tool", { name: "subagents", args: { task: "Read the plan" } }]);
  (await model.next()).call(["read_files", { paths: ["plan.txt"] }]);
  const second = await model.next();
  await expect(page.getByRole("list", { name: "The subagent’s steps" })).toContainText(/Read.*plan\.txt/);

  await page.getByRole("link", { name: "Running" }).click();
  await dash.button("Read the plan").click();
  await expect(page.getByRole("list", { name: "Running work" })).toContainText("read_files");
  await page.getByRole("link", { name: "Session", exact: true }).click();
  second.end("It is **green**.");
  (await model.next()).end("Green it is.");
  await expect(dash.replies).toHaveText(["On it.", "Green it is."]);
  await dash.button(/^Subagent Read the plan/).click();
  await expect(dash.thread.locator(".answer strong")).toHaveText("green");
});

test("background jobs are listed in their chat, followed and stopped", async ({
  dash,
  page,
  errand,
  model,
}) => {
  await page.getByLabel("Permissions").selectOption("allow_all");
  await dash.send("Build both");
  (await model.next()).call(untilTold("first"), untilTold("second"));
  (await model.next()).end("Both are started.");
  await expect(dash.replies).toHaveText(["Both are started."]);
  await page.reload();
  await page.getByText("2 in the background").click();
  await dash.button(/^sh .*second/).click();
  await expect(page.getByRole("list", { name: "Background jobs" }).locator(".output")).toHaveText(
    "<b>second</b>",
  );
  await dash.button(/^Stop sh .*second/).click();
  await expect(page.getByText("1 in the background")).toBeVisible();

  errand.write("first", "");
  const report = await model.next();
  expect(report.heard).toContain("<b>first</b>");
  report.end("The first is built.");
  await expect(dash.thread).toContainText(/The background work has finished.*The first is built/);
  await expect(page.getByText("1 in the background")).toBeHidden();
});

test("a budget is read as people type it, or refused", () => {
  const read = (budget: string) => draft({ ...BLANK, budget }).budget_usd;
  expect(["2", " $ 0.5", ".5", "0,50", ""].map(read)).toEqual([2, 0.5, 0.5, 0.5, undefined]);
  for (const unclear of ["1,000", "-1", "1e3", "two"])
    expect(() => read(unclear)).toThrow("number of dollars");
});
