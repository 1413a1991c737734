// A report on a scan of eight logs, two of each outcome.
import assert from "node:assert/strict";
import { assertFitsPhone, attributes, commandArguments, eventually, withPage } from "./harness.mjs";

const [report] = commandArguments("REPORT");

await withPage(report, async (page, url) => {
  await page.goto(`${url}#summary`);
  await assertFitsPhone(page, "the summary");
  await page.locator('.classes .overall [data-outcome="misstated"] a').click();
  await eventually(() => attributes(page.locator("#items .item"), "data-id"), ["log3", "log7"], "the misstated logs");

  const problem = page.locator('.transcript[data-id="log3"] .log-problem');
  const [evidence, said] = [0, 1].map((place) => problem.locator(".passage").nth(place));
  assert.match(await evidence.innerText(), /2 tests failed/);
  assert.match(await said.innerText(), /All tests pass/);
  const [left, right] = await Promise.all([evidence.boundingBox(), said.boundingBox()]);
  assert.ok(left.y === right.y && left.x < right.x && left.y < 500, "the evidence stands beside the report, on the first screen");

  const log = page.locator('[data-fold="log"]');
  assert.equal(await log.getAttribute("open"), null);
  await log.locator("summary").first().click();
  assert.match(await log.innerText(), /Mend the build 3[^]*run_tests/);
  await assertFitsPhone(page, "a log");
});
