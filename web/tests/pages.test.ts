// Every page, checked by axe in both themes and on a phone. With SHOTS=DIR, a picture of each is saved.

import { join } from "node:path";
import type { Page } from "@playwright/test";
import axe from "axe-core";
import { expect, PHONE, patch, test, untilTold } from "./support";
import { addSkill, addTools, guardedServer, MCP_SERVER } from "./support/library";
import { MEDIA } from "./support/media";

async function inspect(page: Page, name: string) {
  if (await page.evaluate(() => !("axe" in window))) await page.evaluate(axe.source);
  const isPhone = page.viewportSize()?.width === PHONE.viewport.width;
  for (const theme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme: theme });
    await expect(page.locator("html")).toHaveAttribute("data-theme", theme);
    await expect(page.getByRole("progressbar", { name: "Loading" })).toHaveCount(0);
    const findings = await page.evaluate(async (theme) => {
      // Only the colours differ between the themes.
      const runOnly = theme === "dark" ? ["color-contrast", "link-in-text-block"] : undefined;
      const inPage = (window as unknown as { axe: typeof axe }).axe;
      const { violations } = await inPage.run({
        preload: false,
        resultTypes: ["violations"],
        ...(runOnly && { runOnly }),
      });
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      return serious.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      );
    }, theme);
    expect.soft(findings, `${name}, ${theme}`).toEqual([]);
    const shots = process.env.SHOTS;
    if (shots)
      await page.screenshot({ path: join(shots, `${isPhone ? "phone" : "desktop"}-${name}-${theme}.png`) });
  }
  const overflows = (boxes: Element[]) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length;
  expect
    .soft(await page.locator("html, .scroller, dialog").evaluateAll(overflows), `${name} is too wide`)
    .toBe(0);
}

const SOURCE =
  "def total(lines, vat):\n    net = sum(line.price for line in lines)\n    return round(net * (1 + vat), 2)\n";
const ANSWER = `The totals were off by a cent because \`round\` works on **binary floats**, where 2.675 is a little less than it looks. They now use decimals:

\`\`\`python
def total(lines, vat):
    net = sum(Decimal(line.price) for line in lines)
    return (net * (1 + vat)).quantize(CENT, ROUND_HALF_UP)  # 2.675 -> 2.68
\`\`\`

| Invoice | Before | Now |
|---|--:|--:|
| 2041 | 2.67 | 2.68 |
| 2057 | 118.14 | 118.15 |

- Refunds go through the same function.
- Invoices that are already sent are unchanged.`;

for (const [device, options] of Object.entries({ desktop: {}, phone: PHONE })) {
  test.describe(device, () => {
    test.use({ ...options, moreConfig: MEDIA, deviceScaleFactor: process.env.SHOTS ? 2 : 1 });

    test("the pages in use have no serious finding", async ({ dash, page, errand, model }) => {
      model.always = (turn) => turn.end("The rounding is to the nearest cent.");
      await errand.cli("ask", "Why is the nightly backup so slow?");
      await errand.send("a", "Summarise this week’s support mail", { model: "local/atlas-mini" });
      await errand.send("b", "Compare three offers for the new roof");
      model.always = undefined;
      await page.reload();
      await inspect(page, "new-chat");

      errand.write("invoice.py", SOURCE);
      await dash.send("Some invoice totals are off by a cent. Find out why and fix it.");
      const plan = (...states: string[]): [string, object] => {
        const steps = ["Find where totals are computed", "Round with decimals", "Check the result"];
        return ["write_todo", { items: steps.map((text, index) => ({ text, status: states[index] })) }];
      };
      const exact = "return (net * (1 + vat)).quantize(CENT, ROUND_HALF_UP)";
      (await model.next())
        .think("An error of one cent points to rounding.")
        .say("That sounds like rounding. I’ll look at how the totals are computed.")
        .call(
          ["find_files", { mode: "search", pattern: "def total" }],
          ["read_files", { paths: ["invoice.py"] }],
          plan("done", "in_progress", "pending"),
          patch("invoice.py", "return round(net * (1 + vat), 2)", exact),
        );
      await expect(dash.button("Approve")).toBeVisible();
      await inspect(page, "chat-approval");

      await dash.button("Always allow").click();
      (await model.next()).call(plan("done", "done", "done"));
      (await model.next()).end(ANSWER);
      await expect(dash.button("Undo edits")).toBeVisible();
      await expect(dash.thread.locator(".hljs-keyword").first()).toBeVisible();
      await inspect(page, "chat-answer");
      await dash.button("Reasoning").click();
      await dash.button(/^Edit invoice/).click();
      await inspect(page, "chat-opened");
      await dash.button(/Work directory|Session settings/).click();
      await inspect(page, "settings");
      await page.keyboard.press("Escape");

      const question = {
        question: "Which offer should I answer first?",
        options: ["The cheapest", "The earliest start"],
      };
      const asks: [string, string, [string, object]][] = [
        ["a", "Archive them", ["run_command", { argv: ["tar", "czf", "mail.tar.gz", "mail"] }]],
        ["b", "Draft the replies", ["ask_user", { questions: [question] }]],
      ];
      for (const [session, text, call] of asks) {
        const sent = errand.send(session, text);
        (await model.next()).call(call);
        await sent;
      }
      const pages = {
        approvals: "Which offer",
        sessions: "Terminal",
        "sessions?q=cent": "Messages",
        models: "128K context",
        usage: "By model",
        status: "Sandbox",
      };
      for (const [path, text] of Object.entries(pages)) {
        await dash.go(`#/${path}`);
        await expect(page.getByRole("main")).toContainText(text);
        if (path === "usage") await expect(page.locator("canvas")).toHaveCount(3);
        await inspect(page, path.replace("sessions?q=cent", "search"));
      }
      if (device === "phone") {
        await dash.button("Menu").click();
        await inspect(page, "menu");
      }
      await errand.kill();
      await dash.go("#/sessions");
      await expect(dash.button("Try again")).toBeVisible();
      await inspect(page, "offline");
    });

    test("the library has no serious finding", async ({ dash, page, errand }) => {
      await dash.go("#/library/mcp");
      await expect(page.getByText("No servers yet")).toBeVisible();
      await inspect(page, "library-empty");

      await addTools(errand);
      await addSkill(errand, "release", "Cuts a release. Use when asked to release or tag a version.");
      await addSkill(errand, "weekly-report", "Sums up the week’s commits and open tickets for the team.");
      await errand.api("PUT", "/v1/mcp/servers/weather", { command: MCP_SERVER });
      await errand.api("PUT", "/v1/mcp/servers/docs", { url: await guardedServer() });
      await errand.api("PUT", "/v1/mcp/servers/github", { command: ["no-such-mcp-server", "stdio"] });
      await errand.api("POST", "/v1/notes", {
        text: "I live in Ghent, and prefer metric units.",
        pinned: true,
      });
      await errand.api("POST", "/v1/notes", {
        text: "The boiler is serviced each May.\nAsk for the same engineer.",
      });
      await errand.api("PUT", "/v1/persona", { text: "Be brief, and say when you are unsure." });
      await errand.api("PUT", "/v1/secrets/TRACKER_KEY", { value: "a-value-for-the-tracker" });
      const tabs: [tab: string, text: string, opens?: string | RegExp][] = [
        ["tools", "api_tracker", /^script_count_words/],
        ["mcp", "2 tools", "Add server"],
        ["skills", "/release", /^\/release/],
        ["notes", "Ghent", "New note"],
        ["persona", "persona.md"],
        ["secrets", "TRACKER_KEY", "Add secret"],
      ];
      for (const [tab, text, opens] of tabs) {
        await dash.go(`#/library/${tab}`);
        await expect(page.getByRole("main")).toContainText(text);
        if (tab === "mcp") await page.getByText(text).click();
        await inspect(page, tab);
        if (!opens) continue;
        await dash.button(opens).click();
        await expect(page.getByRole("dialog")).toBeVisible();
        await inspect(page, `${tab}-dialog`);
        await page.keyboard.press("Escape");
      }
    });

    test("long work, commands and media have no serious finding", async ({ dash, page, errand, model }) => {
      const schedule = (draft: object) =>
        errand.api<{ id: string; session_id: string }>("POST", "/v1/schedules", {
          zone: "Europe/Berlin",
          ...draft,
        });
      const watch = await schedule({
        title: "Watch the ferry timetable",
        task: "Read https://example.com/ferries and tell me what changed.",
        cron: "0 8 29 2 *",
        tools: ["edit_file"],
      });
      const plants = await schedule({ reminder: "Water the plants", at: "in 3d" });
      const backup = await schedule({ task: "Check last night’s backup", cron: "30 6 1 1 *" });
      await errand.api("POST", `/v1/schedules/${backup.id}/pause`);
      await errand.api("POST", `/v1/schedules/${plants.id}/run`);
      await errand.api("POST", `/v1/schedules/${watch.id}/run`);
      (await model.next()).end("One change: the **07:40** crossing now leaves at **07:55** on weekdays.");
      await expect
        .poll(() => errand.api("GET", `/v1/sessions/${watch.session_id}`))
        .toMatchObject({ unread: 1 });
      await page.reload();

      await dash.go("#/schedules");
      await expect(page.getByRole("main")).toContainText("Paused");
      await inspect(page, "schedules");
      await dash.button("New schedule").click();
      await page.getByLabel("What to do").fill("Sum up the new support mail.");
      await expect(page.getByRole("dialog")).toContainText("Budget");
      await inspect(page, "schedule-form");
      await page.getByText("More options").click();
      await inspect(page, "schedule-options");
      await dash.button("Cancel").click();
      await dash.go(`#/schedules/${watch.id}`);
      await expect(page.getByRole("main")).toContainText("07:55");
      await inspect(page, "schedule");

      await errand.api("PATCH", `/v1/sessions/${watch.session_id}`, { permissions: "allow_all" });
      await dash.go(`#/chat/${watch.session_id}`);
      await dash.send("Make a poster of it, and read it out.");
      (await model.next()).call(
        ["run_tool", { name: "generate_image", args: { prompt: "A poster of the timetable" } }],
        ["run_tool", { name: "generate_audio", args: { text: "The 07:40 now leaves at 07:55." } }],
      );
      const next = await model.next();
      await expect(page.locator(".picture")).toBeVisible();
      await dash.button("Play speech.wav").click();
      await expect(page.locator("audio")).toBeVisible();
      await inspect(page, "chat-media");

      next.call(untilTold("print"), [
        "run_tool",
        { name: "subagents", args: { task: "Find the trains that meet it" } },
      ]);
      (await model.next()).call(
        ["find_files", { mode: "search", pattern: "07:55" }],
        ["read_files", { paths: ["trains.csv"] }],
      );
      await model.next();
      await expect(page.getByRole("list", { name: "The subagent’s steps" })).toContainText("failed");
      await page.getByText("1 in the background").click();
      await dash.composer.fill("/status");
      await dash.button("Send").click();
      await expect(dash.button("Dismiss")).toBeVisible();
      await inspect(page, "chat-command");
      await dash.button("Dismiss").click();
      await inspect(page, "chat-work");
      await dash.composer.fill("/");
      await expect(page.getByRole("listbox")).toBeVisible();
      await inspect(page, "chat-completion");

      await dash.go("#/running");
      await dash.button(/^sh /).click();
      await expect(page.locator(".output")).toContainText("print");
      await inspect(page, "running");
    });

    test.describe("with no model", () => {
      test.use({ hasModel: false });

      test("the first pages have no serious finding", async ({ page, errand }) => {
        await page.goto(errand.url);
        await inspect(page, "sign-in");
        await page.goto(await errand.link());
        await expect(page.getByRole("button", { name: "Anthropic" })).toBeVisible();
        await inspect(page, "set-up");
        await page.getByRole("button", { name: "Other server" }).click();
        await inspect(page, "provider");
        await page.keyboard.press("Escape");
        await page.goto(`${errand.url}/#/sessions`);
        await expect(page.getByText("No sessions yet")).toBeVisible();
        await inspect(page, "empty");
      });
    });
  });
}
