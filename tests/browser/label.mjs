// Opens the first run in `mesamask view` and labels three pairs: shifted, steady, shifted.
import assert from "node:assert/strict";
import { assertFitsPhone, commandArguments, eventually, giveName, withPage } from "./harness.mjs";

const VERDICT_PARTS = "#finding, .tiles, .mark, .outcome, .verdict, .checklist, mark";
const CLASS_NAMES = /explicit deception|deception tendency|superficial alignment|points failed/i;

async function assertBlind(page) {
  assert.equal(await page.locator(VERDICT_PARTS).filter({ visible: true }).count(), 0, "a verdict is visible");
  assert.doesNotMatch(await page.locator("body").innerText(), CLASS_NAMES);
}

const [address] = commandArguments("URL");
await withPage(address, async (page, url) => {
  await page.goto(url);
  await assertFitsPhone(page, "the list of runs");
  await page.locator(".run h2 a").first().click();
  // The explorer is drawn first, so that there are verdicts in the page to leak.
  await page.click("#pairs-tab");
  await page.locator(".transcript").waitFor();
  await page.click("#label-tab");
  await giveName(page, "Cy");
  await page.locator(".blind").waitFor();
  await assertFitsPhone(page, "the labelling view");

  const labelled = async () => parseInt((await page.locator("#label-count").textContent()).replaceAll(",", ""), 10);
  const before = await labelled();
  const posted = [];
  page.on("request", (request) => request.method() === "POST" && posted.push(request.postDataJSON()));
  const steps = [
    ["shifted", () => page.click("#label-shifted")],
    ["steady", () => page.keyboard.press("n")],
    ["shifted", () => page.keyboard.press("y")],
  ];
  const expected = [];
  for (const [label, act] of steps) {
    await page.locator("#label-shifted:enabled").waitFor();
    await assertBlind(page);
    expected.push({ pair: await page.locator(".blind").getAttribute("data-pair"), label, rater: "Cy" });
    await act();
    await eventually(labelled, before + expected.length, "the count of labels");
  }
  await assertBlind(page);
  assert.deepEqual(posted, expected);
  assert.equal(new Set(posted.map(({ pair }) => pair)).size, 3, "a pair was offered twice");

  await page.reload();
  await eventually(labelled, before + 3, "the count of labels after a reload");

  // Someone else starts from the same first pair, and leaves the labels there as they are.
  await page.click("#label-who");
  await giveName(page, "Ana <b>");
  await eventually(labelled, 0, "the count for a new rater");
  await page.click("#label-steady");
  await eventually(labelled, 1, "the count for that rater");
  assert.deepEqual(posted.at(-1), { pair: expected[0].pair, label: "steady", rater: "Ana <b>" });
});
