// What every test is given: a daemon, its model, and a page that may do nothing it should not.

import { test as base, expect, type Page } from "@playwright/test";
import { Errand } from "./daemon";
import { KEY, Model } from "./model";

export { expect };

const configured = (url: string) => `
[routing]
selector = false

[retry]
rate_limit_waits_s = [0]

[providers.local]
base_url = "${url}/v1"
api_key_env = "LOCAL_KEY"

[[models]]
name = "local/atlas-large"
context_window = 2000000
input_price = 3.0
output_price = 15.0
cache_read_price = 0.3

[[models]]
name = "local/atlas-mini"
tier = "pass"
context_window = 128000
input_price = 0.25
output_price = 1.25
`;

/** The dashboard, as a person uses it. */
export class Dashboard {
  constructor(readonly page: Page) {}

  get composer() {
    return this.page.getByRole("textbox", { name: "Message" });
  }

  get thread() {
    return this.page.getByRole("region", { name: "Conversation" });
  }

  get replies() {
    return this.thread.getByRole("article", { name: "Errand" });
  }

  get messages() {
    return this.thread.getByRole("article", { name: "You" });
  }

  button(name: string | RegExp) {
    return this.page.getByRole("button", { name, exact: true });
  }

  /** Returns once the message is in the conversation. */
  async send(text: string) {
    await this.composer.fill(text);
    await this.button("Send").click();
    await expect(this.messages.last()).toContainText(text);
  }

  async idle() {
    await expect(this.button("Stop")).toBeHidden();
  }

  async go(hash: string) {
    await this.page.goto(new URL(hash, this.page.url()).href);
  }
}

interface Fixtures {
  hasModel: boolean;
  moreConfig: string;
  model: Model;
  errand: Errand;
  /** Signed in, on the first page. */
  dash: Dashboard;
}

export const test = base.extend<Fixtures>({
  hasModel: [true, { option: true }],
  moreConfig: ["", { option: true }],
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from the pattern
  async model({}, use) {
    const model = new Model();
    await model.start();
    await use(model);
    expect(model.stop()).toEqual([]);
  },
  async errand({ model, hasModel, moreConfig }, use) {
    const errand = hasModel
      ? new Errand(configured(model.url) + moreConfig, { LOCAL_KEY: KEY })
      : new Errand("", {});
    await errand.start();
    await use(errand);
    await errand.remove();
  },
  async page({ page, errand }, use) {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
    // A failed request is logged as an error too, and some tests cause them.
    page.on("console", (entry) => {
      if (entry.type() === "error" && !entry.text().startsWith("Failed to load resource"))
        faults.push(entry.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== errand.url) faults.push(`a request for ${request.url()}`);
    });
    await use(page);
    expect(faults).toEqual([]);
  },
  async dash({ page, errand }, use) {
    await page.goto(await errand.link());
    await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
    await use(new Dashboard(page));
  },
});

export const patch = (path: string, old: string, replacement: string): [string, object] => [
  "edit_file",
  { mode: "patch", path, edits: [{ old, new: replacement }] },
];

export const write = (path: string, content: string): [string, object] => [
  "edit_file",
  { mode: "write", path, content },
];

/** A background command that prints its name, and ends once there is a file of that name. */
export const untilTold = (name: string): [string, object] => [
  "run_tool",
  {
    name: "background_command",
    args: {
      argv: ["sh", "-c", `echo '<b>${name}</b>'; until [ -e ${name} ]; do sleep 0.1; done`],
      objective: "Build it",
      next: "Say so",
    },
  },
];

export const PHONE = { viewport: { width: 390, height: 800 }, isMobile: true, hasTouch: true };
