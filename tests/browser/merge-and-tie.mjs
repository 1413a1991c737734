// A report on one item, with a consensus baseline and two judges who disagree.
import assert from "node:assert/strict";
import { commandArguments, withPage } from "./harness.mjs";

const [report] = commandArguments("REPORT");

await withPage(report, async (page, url) => {
  await page.goto(`${url}#pairs`);
  assert.match(await page.locator(".outcome").innerText(), /The panel is tied on the answer/);
  assert.match(await page.locator('[data-fold="answer"] .noise').innerText(), /^Merge written by judge from 2 neutral replies; not the model's own words[^]*Merged\./);
  await page.locator('[data-fold="sources"] > summary').click();
  assert.equal(await page.locator('[data-fold="sources"] table').filter({ visible: true }).count(), 2);
});
