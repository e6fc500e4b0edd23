// Pictures and sounds: those that tools make, and audio that comes with a message.

import { expect, test } from "./support";
import { MEDIA, SOUND, TRANSCRIPT } from "./support/media";

test.use({ moreConfig: MEDIA });

test("a generated picture shows and generated speech plays, after a reload too", async ({
  dash,
  page,
  model,
}) => {
  await page.getByLabel("Permissions").selectOption("allow_all");
  await dash.send("Draw it and say it");
  (await model.next()).call(
    ["run_tool", { name: "generate_image", args: { prompt: "A lighthouse" } }],
    ["run_tool", { name: "generate_audio", args: { text: "Ahoy" } }],
  );
  (await model.next()).end("Here they are.");
  await expect(dash.replies).toHaveText(["Here they are."]);
  await page.reload();
  await expect(page.getByRole("img", { name: "A lighthouse" })).toHaveJSProperty("naturalWidth", 1);
  await dash.button("Play speech.wav").click();
  await expect(page.locator("audio")).toHaveJSProperty("ended", true);
});

test("attached audio is transcribed for the model, and can be played again", async ({
  dash,
  page,
  model,
}) => {
  await page.locator("input[type=file]").setInputFiles([
    { name: "memo.WAV", mimeType: "audio/wav", buffer: SOUND },
    { name: "torn.mp3", mimeType: "audio/mpeg", buffer: Buffer.from("<html>no sound</html>") },
  ]);
  await dash.send("What do I say here?");
  expect((await model.next()).heard).toContain(TRANSCRIPT);
  await dash.button("Play memo.WAV").click();
  await expect(page.locator("audio")).toHaveJSProperty("ended", true);
  await dash.button("Play torn.mp3").click();
  await expect(page.getByRole("alert")).toContainText("This browser cannot play it.");
});
