// Nothing is lost or repeated, whatever happens to the page, the connection or the daemon.

import { expect, test, write } from "./support";

test("a reload in the middle of a reply picks it up", async ({ dash, page, model }) => {
  await dash.send("Count");
  const turn = (await model.next()).say("One, two, ");
  await expect(dash.replies).toHaveText(["One, two,"]);
  await dash.composer.fill("half a thought");
  await page.reload();
  await expect(dash.replies).toHaveText(["One, two,"]);
  turn.say("three, ");
  await expect(dash.replies).toHaveText(["One, two, three,"]);
  turn.end("four.");
  await dash.idle();
  await expect(dash.thread.getByRole("article")).toHaveText(["Count", "One, two, three, four."]);
  await expect(dash.composer).toHaveValue("half a thought");
});

test("a killed daemon's reply is withdrawn, and its question stays open", async ({
  dash,
  page,
  errand,
  model,
}) => {
  await dash.send("Count");
  (await model.next()).say("A first attempt");
  await expect(dash.replies).toHaveText(["A first attempt"]);
  await errand.kill();
  await expect(page.getByText("Reconnecting")).toBeVisible();
  await errand.start();
  const again = (await model.next()).say("The second");
  await expect(dash.replies).toHaveText(["The second"]);
  await expect(page.getByText("Reconnecting")).toBeHidden();

  again.call(write("out.txt", "1\n"));
  await expect(dash.button("Approve")).toBeVisible();
  await errand.kill();
  await errand.start();
  await dash.button("Approve").click();
  (await model.next()).end("Done.");
  await expect(dash.thread.getByRole("article")).toHaveText(["Count", "The second", "Done."]);
  await expect(dash.button(/^Edit out.txt/)).toHaveCount(1);
});

test("a message written while the daemon is down is sent when it is back", async ({
  dash,
  page,
  errand,
  model,
}) => {
  await errand.kill();
  await dash.composer.fill("Are you there?");
  await dash.button("Send").click();
  await expect(page.getByRole("alert")).toContainText("Your message is kept.");
  await expect(dash.composer).toHaveValue("Are you there?");
  await errand.start();
  (await model.next()).end("Yes.");
  await expect(dash.thread.getByRole("article")).toHaveText(["Are you there?", "Yes."]);
  await expect(dash.composer).toHaveValue("");
});

test("a message whose acceptance was lost is not accepted twice", async ({ dash, page, errand, model }) => {
  await page.route("**/v1/send?*", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await dash.composer.fill("Pay the bill");
  await dash.button("Send").click();
  (await model.next()).end("Paid.");
  await expect(page.getByRole("alert")).toContainText("Your message is kept.");
  await page.reload();
  await expect(dash.thread.getByRole("article")).toHaveText(["Pay the bill", "Paid."]);
  await expect(dash.composer).toHaveValue("");
  expect(await errand.api("GET", "/v1/sessions")).toMatchObject({ sessions: [{ run_id: null }] });
});

test("a hidden tab gives up its connections, and catches up when it is seen", async ({
  dash,
  page,
  context,
  model,
}) => {
  const show = (seen: boolean) =>
    page.evaluate((seen) => {
      Object.defineProperty(document, "hidden", { value: !seen, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, seen);
  const closed = (path: RegExp) => page.waitForEvent("requestfailed", (request) => path.test(request.url()));
  await dash.send("Count");
  const turn = (await model.next()).say("One, ");
  await expect(dash.replies).toHaveText(["One,"]);

  await Promise.all([closed(/sessions.*events/), show(false)]);
  const other = await context.newPage();
  await Promise.all([closed(/pending\/events/), other.goto(page.url())]);
  await other.close();
  turn.say("two");
  await show(true);
  await expect(dash.replies).toHaveText(["One, two"]);
});

for (const when of ["after a reload", "before the history has loaded"]) {
  test(`a message sent ${when} runs in the terminal's directory`, async ({ dash, page, errand, model }) => {
    const asked = errand.cli("ask", "Name a colour");
    (await model.next()).end("Teal.");
    await asked;
    const { sessions } = await errand.api<{ sessions: { id: string }[] }>("GET", "/v1/sessions");
    const open = () => dash.go(`#/chat/${encodeURIComponent(sessions[0]?.id ?? "")}`);
    const submit = async () => {
      await dash.composer.fill("Another");
      await dash.button("Send").click();
    };
    const resent = when === "after a reload";
    if (resent) {
      await open();
      await page.route("**/v1/send?*", (route) => route.abort(), { times: 1 });
      await submit();
      await expect(page.getByRole("alert")).toContainText("Your message is kept.");
    }
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    await page.route("**/history?*", (route) => released.then(() => route.continue()));
    await (resent ? page.reload() : open().then(submit));
    await expect(page.locator(".composer")).toHaveAttribute("aria-busy", "true");
    release();
    const turn = await model.next();
    expect(turn.heard).toContain(`Work directory: ${errand.terminal}`);
    turn.end("Ochre.");
    await expect(dash.replies).toHaveText(["Teal.", "Ochre."]);
  });
}
