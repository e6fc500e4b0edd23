// Cooldowns and credit on the Models page, and pairing on the Status page.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect, test } from "./support";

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

test("a guest is paired with a code, and unpaired", async ({ dash, page, errand }) => {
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

  await dash.button("Unpair Ann").click();
  await dash.button("Unpair").click();
  await expect(page.getByText("Nobody yet.")).toBeVisible();
  expect(await errand.api("GET", "/v1/pairing")).toMatchObject({ paired: [] });
});
