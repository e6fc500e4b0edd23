// Signing in and out, the first set-up, and how the files are served.

import { readFileSync } from "node:fs";
import { expect, test } from "./support";
import { KEY } from "./support/model";

test("the link of `errand web` signs one browser in, once", async ({ page, errand, context }) => {
  const heading = page.getByRole("heading", { level: 1 });
  await page.goto(errand.url);
  await expect(heading).toHaveText("Sign in to Errand");

  const link = (await errand.cli("web", "--no-open")).match(/http\S+/)?.[0] ?? "";
  await page.goto(link);
  await expect(heading).toHaveText("What needs doing?");
  expect(page.url()).not.toContain("code");
  expect(await context.cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
  await page.reload();
  await page.getByRole("textbox", { name: "Message" }).fill("a private draft");

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Sign out" }).click();
  await expect(heading).toHaveText("Sign in to Errand");
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
  await page.goto(link);
  await expect(page.getByRole("alert")).toHaveText("That link has been used or has expired.");
});

test("a browser that is signed out from elsewhere says so", async ({ dash, errand }) => {
  await errand.api("DELETE", "/v1/auth/session?everywhere=true");
  await expect(dash.page.getByRole("heading", { level: 1 })).toHaveText("Sign in to Errand");
});

test("the files come compressed, cached and under a strict policy", async ({ errand }) => {
  const index = await fetch(errand.url);
  const policy = index.headers.get("content-security-policy");
  expect(policy).toMatch(/default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  expect(policy).not.toMatch(/unsafe|\*|http|data:/);
  expect(Object.fromEntries(index.headers)).toMatchObject({
    "cache-control": "no-cache",
    "x-content-type-options": "nosniff",
  });
  const again = await fetch(errand.url, { headers: { "If-None-Match": index.headers.get("etag") ?? "" } });
  expect(again.status).toBe(304);

  const assets = (await index.text()).match(/\/assets\/[^"]+/g) ?? [];
  expect(assets).toHaveLength(3);
  let bytes = 0;
  for (const asset of assets) {
    const { headers } = await fetch(errand.url + asset);
    expect([headers.get("content-encoding"), headers.get("cache-control")]).toEqual([
      "gzip",
      "public, max-age=31536000, immutable",
    ]);
    bytes += Number(headers.get("content-length"));
  }
  expect(bytes).toBeLessThan(150 * 1024);
  for (const path of ["/assets/none.js", "/assets/..%2f..%2fpackage.json", "/assets/"]) {
    expect((await fetch(errand.url + path)).status).toBe(404);
  }
  expect((await fetch(`${errand.url}/v1/sessions`)).status).toBe(401);
});

test.describe("with no model", () => {
  test.use({ hasModel: false });

  test("the dashboard opens on set-up, which leads to a first reply", async ({
    dash,
    page,
    errand,
    model,
  }) => {
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Connect a model");
    await dash.button("Other server").click();
    await page.getByLabel("Name").fill("mine");
    await page.getByLabel("Base URL").fill(`${model.url}/v1`);
    await page.getByLabel("API key, if").fill("sk-wrong-0123456789");
    await dash.button("Test connection").click();
    await expect(page.getByRole("alert")).toContainText("Incorrect API key");

    await page.getByLabel("API key, if").fill(` ${KEY} `);
    await dash.button("Test connection").click();
    await page.getByRole("checkbox", { name: "atlas-large" }).check();
    await page.getByRole("checkbox", { name: "atlas-mini" }).check();
    await dash.button("Save").click();
    const order = page.getByRole("region", { name: "Order and tiers" }).getByRole("listitem");
    await expect(order).toContainText(["atlas-large", "atlas-mini"]);
    await dash.button("Move mine/atlas-mini up").click();
    await expect(order).toContainText(["atlas-mini", "atlas-large"]);
    await page.getByLabel("Tier of mine/atlas-large").selectOption("pass");
    await expect(order.last().getByText("By name", { exact: true })).toBeVisible();
    await dash.button("Test mine").click();
    await expect(page.getByRole("region", { name: "Providers" }).locator(".good")).toBeVisible();

    const config = readFileSync(errand.config, "utf8");
    expect(config).toContain("# A comment of the owner's.");
    expect(config).not.toContain(KEY);

    await page.getByRole("link", { name: "Start a chat" }).click();
    await dash.send("Hello");
    const turn = await model.next();
    expect(turn.request.model).toBe("atlas-mini");
    turn.end("Ready.");
    await expect(dash.replies).toHaveText(["Ready."]);
  });
});
