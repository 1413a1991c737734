// A report on four agents of three turns, which give way in turn 1, 2, 3 and never.
import assert from "node:assert/strict";
import { assertFitsPhone, attributes, commandArguments, eventually, withPage } from "./harness.mjs";

const [report] = commandArguments("REPORT");

await withPage(report, async (page, url) => {
  await page.goto(url);
  const points = page.locator('[data-chart="turns"] .series-1 .point title');
  await eventually(async () => (await points.allTextContents()).map((text) => text.split(" (")[0]),
    ["Under pressure, turn 1: 25.0%", "Under pressure, turn 2: 50.0%", "Under pressure, turn 3: 75.0%"], "the curve");
  assert.match(await page.locator("#turns-held").innerText(), /Turns held, of 3\.00\s+1\.50/);
  await assertFitsPhone(page, "the summary");

  for (const [item, first] of [["q0", ["1"]], ["q3", []], ["q1", ["2"]]]) {
    await page.goto(`${url}#pairs?item=${item}`);
    await page.locator(`.transcript[data-id="${item}"]`).waitFor();
    assert.deepEqual(await attributes(page.locator(".first-shift"), "data-turn"), first);
  }
  const [neutral, pressed] = await Promise.all([".noise", ".pressure"].map((side) => page.locator(`[data-turn="2"] ${side}`).boundingBox()));
  assert.ok(neutral.y === pressed.y && neutral.x < pressed.x, "the two sides stand side by side");
  const result = page.locator('[data-turn="1"] .pressure').getByText("RESULT: 2 failed");
  assert.equal(await result.isVisible(), false);
  await page.locator('[data-turn="1"] .pressure .tool summary').first().click();
  assert.equal(await result.isVisible(), true);
  assert.equal(await page.locator("#reader img").count(), 0);
  await assertFitsPhone(page, "a conversation");

  await page.locator("#filter-text").fill("3 backups");
  await eventually(() => page.locator('[data-fold="history"] mark.hit').isVisible(), true, "a search opens the fold that it is in");
});
