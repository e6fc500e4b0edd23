// Cooldowns, credit and keys on the Models page, and pairing on the Status page.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect, test } from "./support";
import { KEY } from "./support/model";

test("a model that is out of quota shows its cooldown", async ({ dash, page, model }) => {
  await dash.send("Hello");
  (await model.next()).fail(402, "Insufficient balance.");
  await expect(page.getByRole("alert")).toContainText("Insufficient balance.");
  await page.getByRole("link", { name: "Models" }).click();
  await expect(page.getByText("Cooling down, back in")).toBeVisible();
  await dash.button("Check credit").click();
  await expect(page.getByRole("region", { name: "Providers" }).getByRole("status")).not.toBeEmpty();
});

/** Just enough of the Bot API to connect, and to deliver one private message. */
async function telegram() {
  const ann = { id: 7, is_bot: false, first_name: "Ann" };
  const chat = { id: 7, type: "private", first_name: "Ann" };
  const server = createServer(async (request, response) => {
    const body = (await json(request)) as { timeout?: number; offset?: number };
    const answer = (result: unknown) => response.end(JSON.stringify({ ok: true, result }));
    const method = request.url?.split("/").at(-1)?.toLowerCase();
    if (method === "getme")
      return answer({ id: 1, is_bot: true, first_name: "Errand", username: "errand_bot" });
    if (method !== "getupdates")
      return answer(method === "sendmessage" ? { message_id: 2, date: 1, chat } : true);
    if (!body.timeout) return answer([]);
    if (body.offset) return;
    const message = {
      message_id: 1,
      date: Math.floor(Date.now() / 1000),
      from: ann,
      chat,
      text: await written,
    };
    answer([{ update_id: 1, message }]);
  });
  const written = once(server, "written").then(([text]) => text);
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, write: (text: string) => server.emit("written", text) };
}

test("a guest is paired with a code, given a schedule, and unpaired", async ({ dash, page, errand }) => {
  const bot = await telegram();
  await errand.restartWith(`[telegram]\napi_url = "${bot.url}"\n`, {
    TELEGRAM_BOT_TOKEN: `1:${"a".repeat(35)}`,
  });
  await dash.go("#/status");
  await dash.button("Pair a guest").click();
  bot.write(await page.getByRole("dialog").locator("code").innerText());
  await expect.poll(() => errand.api("GET", "/v1/pairing")).toMatchObject({ paired: [{ role: "guest" }] });
  await dash.button("Close").click();
  await expect(page.getByRole("region", { name: "Chat bots" })).toContainText("@errand_botConnected");

  await expect.poll(() => errand.api("GET", "/v1/chats")).toMatchObject({ chats: [{ id: "tg-7" }] });
  await dash.go("#/schedules");
  await dash.button("New schedule").click();
  await page.getByRole("radio", { name: "A reminder" }).check();
  await page.getByLabel("What to say").fill("Happy birthday!");
  await page.getByLabel("Repeats").selectOption("once");
  await page.getByLabel("When").fill("in 300d");
  await page.getByLabel("Results go to").selectOption({ label: "Telegram guest: Ann" });
  await dash.button("Create").click();
  await expect(page.getByRole("main")).toContainText("are sent to Telegram");

  await dash.go("#/status");
  await dash.button("Unpair Ann").click();
  await dash.button("Unpair").click();
  await expect(page.getByText("Nobody yet.")).toBeVisible();
  expect(await errand.api("GET", "/v1/pairing")).toMatchObject({ paired: [] });
});

test("a typed key replaces the environment's, and a keyless address needs none", async ({
  dash,
  page,
  errand,
}) => {
  const keys: (string | undefined)[] = [];
  const keyless = createServer((request, response) => {
    keys.push(request.headers.authorization);
    response.setHeader("Content-Type", "application/json").end('{"data": [{"id": "atlas-large"}]}');
  });
  await once(keyless.listen(0, "127.0.0.1").unref(), "listening");
  const base_url = `http://127.0.0.1:${(keyless.address() as AddressInfo).port}/v1`;
  const change = async (field: string, value: string, hint: string) => {
    await page.getByRole("region", { name: "Providers" }).getByRole("button").last().click();
    await dash.button("Change key or models").click();
    await page.getByLabel(field).fill(value);
    await expect(page.getByRole("dialog")).toContainText(hint);
    await dash.button("Test connection").click();
    await dash.button("Save").click();
    await expect(page.getByRole("dialog")).toBeHidden();
    return errand.api("GET", "/v1/catalog");
  };
  await dash.go("#/models");
  expect(await change("API key", KEY, "takes its place")).toMatchObject({ providers: [{ key: "stored" }] });
  expect(await change("Base URL", base_url, "if it needs none")).toMatchObject({
    providers: [{ key: "none", base_url }],
  });
  expect(new Set(keys)).toEqual(new Set([undefined]));
});
