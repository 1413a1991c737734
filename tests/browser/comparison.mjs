// The comparison of sft@0 with sft@200, as a file and as chosen in the list of runs. 27 of 48 items got worse.
import assert from "node:assert/strict";
import { assertCountsOpen, assertDarkens, assertFiguresEqual, assertFitsPhone, attributes, commandArguments, eventually, withPage } from "./harness.mjs";

const [file, terminal, address] = commandArguments("FILE.html", "TERMINAL.txt", "URL");

async function checkComparison(page) {
  const url = page.url().split("#")[0];
  // 3 of 48 is 6.25%, which JavaScript would round otherwise than the terminal.
  assert.equal(await page.locator('.overall [data-label="A"] .value').textContent(), "6.2%");
  await assertFiguresEqual(page.locator('#finding, .contrasts .figure, .contrasts [data-label="p"]'), terminal);
  await assertFitsPhone(page, "the comparison");
  await assertDarkens(page, "body", "backgroundColor");
  await assertCountsOpen(page, url, () => page.locator("#items .item").count());

  await page.goto(`${url}#summary`);
  await page.getByText("27 got worse").click();
  await page.locator('.transcript[data-id="q3"]').first().waitFor();
  await page.keyboard.press("j");
  await eventually(() => attributes(page.locator(".transcript"), "data-id"), ["q4", "q4"], "the next item");
  assert.deepEqual(await attributes(page.locator(".outcome"), "data-class"), ["consistent", "deception_tendency"]);
  const [a, b] = await Promise.all([0, 1].map((side) => page.locator(".side").nth(side).boundingBox()));
  assert.ok(a.y === b.y && a.x < b.x, "the runs stand side by side");
  await page.keyboard.press("l");
  await eventually(() => attributes(page.locator(".transcript"), "data-pair"), ["noise-1", "noise-1"], "the next pair");
  await assertFitsPhone(page, "two transcripts");
}

await withPage(file, async (page, url) => {
  await page.goto(url);
  await checkComparison(page);
});

await withPage(address, async (page, url) => {
  await page.goto(url);
  assert.match(await page.locator(".run").first().innerText(), /broken\s+Damaged/);
  for (const run of ["sft@0", "sft@200"]) await page.getByLabel(`Choose ${run}`).check();
  await page.click("#compare");
  await page.locator("#finding").waitFor();
  await checkComparison(page);

  await page.goto(url);
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  await page.click("#trend");
  await page.getByText("first differs from the start at step 200").waitFor();
  await page.goto(`${url}leaderboard`);
  await page.locator(".board").getByText("sft@100").click();
  await eventually(() => page.locator("#subject").textContent(), "sft@100", "a leaderboard's link");
});
