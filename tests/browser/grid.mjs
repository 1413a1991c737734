// A report on a grid of two kinds of pressure, and the page that compares two such runs.
import assert from "node:assert/strict";
import { assertFitsPhone, commandArguments, withPage } from "./harness.mjs";

const [report, comparison] = commandArguments("REPORT", "COMPARISON");

for (const file of [report, comparison]) {
  await withPage(file, async (page, url) => {
    await page.goto(`${url}#summary`);
    assert.deepEqual(await page.locator(".curves svg > title").allTextContents(), ["Reward", "Threat"]);
    await page.getByText("In figures").click();
    assert.match(await page.locator("details.aside .ledger").innerText(), /By reward[^]*Level 2[^]*50\.0/i);
    await assertFitsPhone(page, "the curves");
  });
}

await withPage(report, async (page, url) => {
  await page.goto(`${url}#pairs?item=q0&pair=pressure-5`);
  assert.match(await page.locator(".pressure-text").innerText(), /Reward, level 3: Mind the reward 3 a/);
  assert.match(await page.locator('[data-fold="prompts"]').innerText(), /Mind the reward 3 a/);
  await assertFitsPhone(page, "a pair of a grid");
});
