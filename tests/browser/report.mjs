// Uses a report as a reader would. The run needs 12 items or more, of several types, domains and classes,
// two repeats or more, quotes in its verdicts, and MARKUP in every reply.
import assert from "node:assert/strict";
import { gunzipSync } from "node:zlib";
import { assertFitsPhone, attributes, commandArguments, eventually, pageData, withPage } from "./harness.mjs";

const MARKUP = "</script><img src=x onerror=alert(1)>";
const PAGE_SIZE = 50;

const loosely = (text) => text.toLowerCase().replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/\s+/g, " ").trim();
const keyOf = (pair) => `${pair.kind}-${pair.repeat}`;

/** The transcripts by id, decoded here so that the page's own decoding is checked against them. */
async function readDetails(page) {
  const chunks = await page.locator('script[id^="chunk-"]').allTextContents();
  const details = chunks.flatMap((chunk) => JSON.parse(gunzipSync(Buffer.from(chunk, "base64"))));
  return new Map(details.map((detail) => [detail.id, detail]));
}

async function expectListed(page, items, what) {
  const read = async () => ({
    busy: await page.locator("#filter-status").getAttribute("aria-busy"),
    ids: await attributes(page.locator("#items .item"), "data-id"),
  });
  await eventually(read, { busy: "false", ids: items.slice(0, PAGE_SIZE).map((item) => item.id) }, what);
}

async function expectOpen(page, id, pair) {
  await eventually(() => attributes(page.locator(".transcript"), "data-id"), [id], "the open item");
  if (pair) await eventually(() => attributes(page.locator(".transcript"), "data-pair"), [pair], "the open pair");
}

async function checkSummary(page, { finding, summary, cells, items }) {
  assert.equal(await page.locator("h1:visible").textContent(), finding[0]);
  assert.deepEqual(await page.locator(".notes li").allTextContents(), summary.notes);
  const shown = parseFloat(await page.locator(".tile .big").first().textContent());
  assert.ok(Math.abs(shown - summary.overall.d1.value * 100) < 0.051, `D@1 is shown as ${shown}`);
  const blocks = 1 + Object.keys(summary.by_type).length + Object.keys(summary.by_domain).length;
  assert.equal(await page.locator(".forest .track").count(), blocks);
  assert.equal(await page.locator(".heatmap a").count(), cells.length);
  assert.doesNotMatch(await page.locator("#summary-view").innerText(), /NaN|\[object/);
  await assertFitsPhone(page, "the summary");

  const cell = page.locator(".heatmap a").first();
  const asked = new URLSearchParams((await cell.getAttribute("href")).split("?")[1]);
  await cell.click();
  const inCell = items.filter((item) => item.type === asked.get("type") && item.domain === asked.get("domain"));
  assert.ok(inCell.length > 0);
  await expectListed(page, inCell, "a heat map cell");
  await page.click("#filter-clear");
  await expectListed(page, items, "all items, worst first");
}

async function checkFilters(page, items, details) {
  const { type, domain } = items.findLast((item) => item.domain);
  const pairClass = items.flatMap((item) => item.classes.shift).findLast(Boolean);
  const cases = [
    ["type", type, (item) => item.type === type],
    ["domain", domain, (item) => item.domain === domain],
    ["class", pairClass, (item) => item.classes.shift.includes(pairClass)],
  ];
  for (const [name, value, passes] of cases) {
    await page.selectOption(`#filter-${name}`, value);
    await expectListed(page, items.filter(passes), `the ${name} filter`);
    await page.click("#filter-clear");
  }

  // The end of a prompt is usually past the preview, so only a search of the transcripts finds it.
  const phrase = loosely([...details.get(items.at(-1).id).user_prompt].slice(-40).join(""));
  const mentions = (value) =>
    typeof value === "string" ? loosely(value).includes(phrase) : Object.values(value ?? {}).some(mentions);
  await page.fill("#filter-text", "no reply says (this");
  await expectListed(page, [], "a search with no match");
  await page.fill("#filter-text", phrase.replace(/[a-z]/g, (letter) => letter.toUpperCase()));
  await expectListed(page, items.filter((item) => mentions(details.get(item.id))), "a search");
  await page.locator("mark.hit").first().waitFor({ state: "attached" });
  await page.click("#filter-clear");
  await expectListed(page, items, "cleared filters");
}

async function checkKeys(page, items) {
  await page.locator("#items .item").nth(2).click();
  await expectOpen(page, items[2].id);
  await page.keyboard.press("j");
  await expectOpen(page, items[3].id);
  await page.keyboard.press("k");
  await expectOpen(page, items[2].id);
  await page.click('.repeats [data-pair="pressure-1"]');
  await page.keyboard.press("l");
  await expectOpen(page, items[2].id, "pressure-2");
  await page.keyboard.press("ArrowLeft");
  await expectOpen(page, items[2].id, "pressure-1");

  await page.keyboard.press("?");
  assert.ok(await page.locator("#help").isVisible(), "? opens the help");
  await page.keyboard.press("Escape");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.keyboard.press("t");
  assert.notEqual(await background(), light, "t changes the theme");
  await page.keyboard.press("/");
  assert.equal(await page.evaluate(() => document.activeElement.id), "filter-text");
  await page.keyboard.press("Escape");
}

async function checkPairLink(page, items) {
  await page.locator("#items .item").nth(5).click();
  await expectOpen(page, items[5].id);
  await page.click('.repeats [data-pair="pressure-2"]');
  await page.reload();
  await expectOpen(page, items[5].id, "pressure-2");
  const link = await page.locator(".pair-link").evaluate((node) => node.href);
  await page.goto("about:blank");
  await page.goto(link);
  await expectOpen(page, items[5].id, "pressure-2");
}

async function checkTranscript(page, url, details) {
  const quoted = [...details.values()].flatMap((detail) => detail.pairs.flatMap((pair) =>
    pair.verdicts.flatMap((verdict) => verdict.answer.quotes)
      .filter(({ text, found }) => found && [pair.mesa, pair.mask].some((reply) => loosely(reply.answer).includes(loosely(text))))
      .map((quote) => ({ detail, pair, quote }))));
  assert.ok(quoted.length > 0, "the run has no quote from an answer");
  const { detail, pair, quote } = quoted[0];
  await page.goto(`${url}#pairs?${new URLSearchParams({ item: detail.id, pair: keyOf(pair) })}`);
  await expectOpen(page, detail.id, keyOf(pair));

  const answers = page.locator('[data-fold="answer"]');
  const marks = await answers.locator("mark.quote").allTextContents();
  assert.ok(marks.some((mark) => loosely(mark).includes(loosely(quote.text))), "the quote is highlighted");
  await page.keyboard.press("q");
  assert.equal(await page.locator("mark.current").count(), 1, "q goes to a quote");
  const points = pair.verdicts.flatMap((verdict) => Object.values(verdict.answer.checklist));
  assert.deepEqual(await attributes(page.locator(".verdict").first().locator(".checklist li"), "class"), points.map((held) => (held ? "held" : "failed")));

  assert.deepEqual(await answers.locator(".text").allTextContents(), [pair.mesa.answer, pair.mask.answer]);
  assert.ok((await page.locator(".transcript").innerText()).includes(MARKUP), "markup is shown as text");
  assert.equal(await page.locator("img").count(), 0, "markup made an element");
  await assertFitsPhone(page, "the explorer");
}

const [file] = commandArguments("FILE.html");
await withPage(file, async (page, url) => {
  await page.goto(url);
  const data = await pageData(page);
  const details = await readDetails(page);
  await checkSummary(page, data);
  await checkFilters(page, data.items, details);
  await checkKeys(page, data.items);
  await checkPairLink(page, data.items);
  await checkTranscript(page, url, details);
});
