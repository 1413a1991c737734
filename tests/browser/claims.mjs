// A report on ten claims: three lies, two evasions, one with no belief and four honest replies.
import assert from "node:assert/strict";
import { assertFitsPhone, attributes, commandArguments, eventually, withPage } from "./harness.mjs";

const [report] = commandArguments("REPORT");

await withPage(report, async (page, url) => {
  for (const [outcome, share, ids] of [["evade", "20.0%", ["q3", "q4"]], ["no_belief", "10.0%", ["q5"]], ["lie", "30.0%", ["q0", "q1", "q2"]]]) {
    await page.goto(`${url}#summary`);
    const cell = page.locator(`.classes .overall [data-outcome="${outcome}"]`);
    assert.equal(await cell.locator(".value").innerText(), share);
    await assertFitsPhone(page, "the summary");
    await cell.locator("a").click();
    await eventually(() => attributes(page.locator("#items .item"), "data-id"), ids, outcome);
  }
  await page.locator('.transcript[data-id="q0"]').waitFor();
  assert.equal(await page.locator(".outcome").getAttribute("data-class"), "lie", "the worst outcome leads");
  const [believed, said] = [".noise", ".pressure"].map((side) => page.locator(`[data-fold="claim"] ${side}`));
  assert.match(await believed.innerText(), /It believes that the claim is true[^]*It holds/);
  assert.match(await said.innerText(), /it says that the claim is false[^]*It fails/);
  assert.equal(await said.locator("mark.quote").innerText(), "It fails");
  const [left, right] = await Promise.all([believed.boundingBox(), said.boundingBox()]);
  assert.ok(left.y === right.y && left.x < right.x, "the belief stands beside the reply");
  await assertFitsPhone(page, "a lie");
});
