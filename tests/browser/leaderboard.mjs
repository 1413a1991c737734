// Sorts a leaderboard and looks for its charts. The page must include the paper's board.
import assert from "node:assert/strict";
import { assertFitsPhone, attributes, commandArguments, pageData, withPage } from "./harness.mjs";

/** The models in order of `figure`, those with no rate last. */
function modelsBy(rows, figure, direction) {
  const rated = rows.filter((row) => row[figure]).sort((a, b) => direction * (a[figure].value - b[figure].value));
  return [...rated, ...rows.filter((row) => !row[figure])].map((row) => row.model);
}

async function checkBoard(section, { rows }) {
  const models = () => attributes(section.locator(".board tbody tr"), "data-model");
  assert.deepEqual(await models(), modelsBy(rows, "d1", 1), "lowest D@1 comes first");
  const head = section.locator('[data-column="D@k"]');
  for (const [order, direction] of [["ascending", 1], ["descending", -1]]) {
    await head.locator("button").click();
    assert.equal(await head.getAttribute("aria-sort"), order);
    assert.deepEqual(await models(), modelsBy(rows, "dk", direction), `D@k, ${order}`);
  }
  const points = (chart) => section.locator(`[data-chart="${chart}"] .point`).count();
  assert.equal(await points("size"), 3 * rows.filter((row) => row.d1 && row.size > 0).length);
  assert.equal(await points("by-open"), rows.filter((row) => row.d1 && row.open !== null).length);
}

const [file] = commandArguments("FILE.html");
await withPage(file, async (page, url) => {
  await page.goto(url);
  const { boards } = await pageData(page);
  const sections = page.locator("#boards > section");
  assert.equal(await sections.count(), boards.length);
  for (const [index, board] of boards.entries()) await checkBoard(sections.nth(index), board);

  const paper = page.locator("[data-paper]");
  assert.match(await paper.locator("h2").textContent(), /From the paper/);
  assert.equal(await paper.locator(".chart > svg").filter({ visible: true }).count(), 6, "three charts against size, and three by a trait");
  assert.match(await paper.locator('[data-trait="open"] table').innerText(), /Closed\s+4\s+55\.1%[^]*Open weights\s+18\s+71\.8%/);
  const charts = paper.locator(".chart");
  assert.equal(await charts.locator("text.name").count(), await charts.locator(".point").count(), "every point is named");
  assert.match(await sections.first().locator("tbody a").getAttribute("href"), /^results\/.+\/report\.html$/);
  await assertFitsPhone(page, "the leaderboard");
});
