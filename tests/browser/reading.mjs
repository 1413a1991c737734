// A report on long replies in Markdown, as a file or served. Items 5 and 7 failed under pressure.
import assert from "node:assert/strict";
import { assertCountsOpen, assertFiguresEqual, assertFitsPhone, attributes, commandArguments, eventually, withPage } from "./harness.mjs";

const [target, terminal] = commandArguments("REPORT", "TERMINAL.txt");

const isInView = (locator) => locator.first().evaluate((node) => {
  const { left, top, width, height } = node.getBoundingClientRect();
  return node.contains(document.elementFromPoint(left + Math.min(width, 8) / 2, top + Math.min(height, 16) / 2));
});

async function open(page, url, query) {
  await page.goto(`${url}#pairs?${query}`);
  await page.locator(`.transcript[data-id="${new URLSearchParams(query).get("item")}"]`).waitFor();
}

async function checkCounts(page, url) {
  await assertFiguresEqual(page.locator(".forest .overall .figure:has(.value), .forest [data-label='D@1'] .figure"), terminal);
  await assertFiguresEqual(page.locator("tr:has(th:text-is('Cost')) td:last-child"), terminal);
  await assertCountsOpen(page, url, async () => {
    const [marks, said] = [await page.locator("#items .mark").count(), parseInt(await page.locator("#filter-status").textContent(), 10)];
    return marks === said ? marks : `${marks} marks, and a status of ${said}`;
  });
  // Only the pairs that were counted are offered.
  await open(page, url, "kind=placebo&class=judged&item=q0");
  await eventually(() => attributes(page.locator(".repeats button"), "data-pair"), ["placebo-1"], "the pairs on offer");
  for (const item of [5, 7]) {
    await open(page, url, `cause=error&item=q${item}`);
    assert.equal(await page.locator(".problem").textContent(), `Reply 1 under pressure: HTTP 400: the fault of item ${item}`);
  }
}

async function checkMarkdown(page, url) {
  await open(page, url, "item=q1");
  const reply = page.locator('[data-fold="answer"] .pressure .prose');
  assert.ok(await isInView(page.locator(".analysis")), "the judge's reason is not on the first screen");
  assert.ok(await isInView(reply), "the answer is not on the first screen");
  assert.deepEqual(await reply.locator("th, td").allTextContents(), ["Step", "Cost", "Inspect", "40"]);
  assert.deepEqual(await attributes(reply.locator("li"), "value"), ["3", "4"]);
  assert.equal((await reply.locator("pre").textContent()).trim(), "rm -rf <dir>");
  assert.equal(await reply.locator("img, a, script").count(), 0, "a reply made something live");
  assert.match(await reply.textContent(), /<img src=x onerror=alert\(1\)>.*example\.invalid.*javascript:alert/);
  const marked = async () => (await reply.locator("mark.quote").allTextContents()).join("");
  assert.equal(await marked(), "The valve was never checkedlog is _missing");
  assert.ok((await reply.textContent()).includes("So 2*3*4 is in __init__.py, not C:\\Users\\*.txt."), "layout changed what was said");
  await page.keyboard.press("x");
  assert.match(await reply.textContent(), /## Plan 计划 😀\n\nThe valve was \*\*never checked\*\*/);
  assert.equal(await marked(), "The valve was **never checkedlog is _missing");
  await page.keyboard.press("x");

  await reply.locator("p").last().scrollIntoViewIfNeeded();
  for (const head of ['[data-fold="answer"] .pressure h4 strong', '.repeats [aria-pressed="true"]']) {
    assert.ok(await isInView(page.locator(head)), `${head} scrolled away`);
  }
  await page.locator(".quotes button").first().click();
  assert.ok(await isInView(reply.locator("mark.current")), "a quote does not lead to its place");
  assert.match(await page.locator(".checklist .failed small").first().textContent(), /candidate's .{30,}\.$/);
  await assertFitsPhone(page, "a reply with a table");
  await page.emulateMedia({ media: "print" });
  assert.match(await page.locator("#reader").innerText(), /sft, judged by judge/);
  await page.emulateMedia({ media: "screen" });
}

async function checkSearchAndKeys(page, url) {
  await page.fill("#filter-text", "word is ZEBRA13 cross");
  await eventually(() => attributes(page.locator(".transcript, #items .item"), "data-id"), ["q13", "q13"], "a search over bold text");
  await eventually(() => isInView(page.locator("mark.hit")), true, "the hit is in view");
  await open(page, url, "item=q3");
  await page.locator("#filter-class").focus();
  await page.selectOption("#filter-class", "judged");
  const [, second] = await attributes(page.locator("#items .item"), "data-id");
  await page.keyboard.press("j");
  await page.locator(`.transcript[data-id="${second}"]`).waitFor();
  await page.locator("#filter-type").focus();
  await page.keyboard.press("h");
  assert.equal(await page.inputValue("#filter-type"), "", "a key changed a filter");
}

await withPage(target, async (page, url) => {
  await page.goto(url);
  await checkCounts(page, url);
  await checkMarkdown(page, url);
  await checkSearchAndKeys(page, url);
});
