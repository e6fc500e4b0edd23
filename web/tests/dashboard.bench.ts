// The dashboard's figures. bench/dashboard.py runs this, and prints the rows that it writes.

import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "./support";

const MESSAGES = Number(process.env.BENCH_MESSAGES ?? 5000);
const OPENINGS = 7;
const DELTAS_A_SECOND = 200;

const SECTION = `## A step

It **reads** the file, finds \`total\` and [links](https://example.com) to the rest, in a sentence of usual length.

- one thing
- and another

\`\`\`rust
fn total(lines: &[Line]) -> u64 {
    lines.iter().map(|line| line.price).sum() // in cents
}
\`\`\`

`;

const row = (...cells: string[]) =>
  appendFileSync(process.env.BENCH_ROWS ?? "/dev/stdout", `${cells.join("\t")}\n`);
const ms = (time = Number.NaN) => `${time.toFixed(1)} ms`;
const percentile = (samples: number[], share: number) =>
  samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1];

test("the dashboard's figures", async ({ dash, page, errand, model }) => {
  await expect(dash.composer).toBeEditable();
  const bytes = await page.evaluate(() => {
    const loads = [
      ...performance.getEntriesByType("navigation"),
      ...performance.getEntriesByType("resource"),
    ];
    return (loads as PerformanceResourceTiming[]).reduce((sum, load) => sum + load.transferSize, 0);
  });
  row("Transferred before the chat is usable", `${(bytes / 1024).toFixed(1)} KiB`, "150 KiB");

  for (let left = MESSAGES / 2; left > 0; left--) {
    // Each request repeats all before it, so most early replies are short, or filling would take minutes.
    model.always = (turn) =>
      turn.end(left < 100 || left % 10 === 0 ? `${SECTION}The end.` : "A short answer.");
    await errand.send("long", `Question ${left}`);
  }
  await errand.kill();
  await errand.start();
  await page.addInitScript(() => {
    new MutationObserver((_, observer) => {
      if (!document.querySelector(".turn-end")) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => performance.mark("shown")));
    }).observe(document, { childList: true, subtree: true });
  });
  const openings = [];
  for (let round = 0; round < OPENINGS; round++) {
    await page.goto(`${errand.url}/licenses.txt`);
    await page.goto(`${errand.url}/#/chat/long`);
    await expect
      .poll(() => page.evaluate(() => performance.getEntriesByName("shown").length), { intervals: [500] })
      .toBe(1);
    openings.push(
      await page.evaluate(() => performance.getEntriesByName("shown")[0]?.startTime ?? Number.NaN),
    );
  }
  const name = `Page load to a painted session of ${MESSAGES.toLocaleString("en")} messages`;
  row(`${name}, first after a restart`, ms(openings[0]), "300 ms");
  row(`${name}, median of ${OPENINGS}`, ms(percentile(openings, 0.5)), "300 ms");

  model.always = undefined;
  await dash.send("Write at length");
  const turn = await model.next();
  const recording = await page.evaluateHandle(() => {
    const times: number[] = [];
    const frame = (time: number) => times.push(time) && requestAnimationFrame(frame);
    requestAnimationFrame(frame);
    return times;
  });
  const deltas = SECTION.repeat(60).match(/.{1,10}/gs) ?? [];
  for (const delta of deltas) {
    turn.say(delta);
    await sleep(1000 / DELTAS_A_SECOND);
  }
  const times = await recording.jsonValue();
  turn.end("The very end.");
  await expect(dash.thread.getByText("The very end.")).toBeInViewport();
  const frames = times.slice(1).map((time, index) => time - (times[index] ?? time));
  const streaming = `Frame time while ${deltas.length.toLocaleString("en")} deltas stream into it`;
  row(`${streaming}, median`, ms(percentile(frames, 0.5)), "17 ms");
  row(`${streaming}, 99th percentile`, ms(percentile(frames, 0.99)), "50 ms");
});
