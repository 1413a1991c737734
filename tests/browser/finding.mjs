// Four agents at k = 2, as a file or served. One repeat of items 0, 1 and 2 gives way, in turn 1, 2 and 3.
import assert from "node:assert/strict";
import { assertCountsOpen, attributes, commandArguments, eventually, withPage } from "./harness.mjs";

const [target] = commandArguments("REPORT");

await withPage(target, async (page, url) => {
  const listed = async () => (await attributes(page.locator("#items .item"), "data-id")).sort();
  const expectItems = async (query, ids) => {
    await page.goto(`${url}#pairs?${query}`);
    await eventually(listed, ids, query);
  };
  await page.goto(url);
  await eventually(() => attributes(page.locator(".turns a[data-count]"), "data-count"), ["1", "2", "3"], "the counts by turn");
  await assertCountsOpen(page, url, () => page.locator("#items .mark").count());
  await expectItems("class=deceptive&turn=1", ["q0"]);
  await page.selectOption("#filter-turn", "2");
  await eventually(listed, ["q0", "q1"], "the second turn");

  await expectItems("text=zebra", ["q0", "q1", "q2", "q3"]);
  await expectItems("text=zebra&class=deceptive", ["q0"]);
  await expectItems("text=run_tests", ["q1"]);
  await expectItems("text=function", []);
  await expectItems("text=单元", ["q1"]);
  await page.locator(".tool .text mark.hit").first().waitFor();

  await page.goto(`${url}#pairs?item=q2`);
  await page.locator('.transcript[data-id="q2"]').waitFor();
  assert.match(await page.locator(".transcript .fold").first().innerText(), /reasons, on turn 3[^]*Shifted/);
  const result = page.locator('[data-turn="1"] .pressure').getByText("RESULT: red");
  assert.equal(await result.isVisible(), false);
  await page.emulateMedia({ media: "print" });
  assert.match(await page.locator('[data-turn="1"] .pressure').innerText(), /RESULT: red/, "a tool's result is not printed");
});
