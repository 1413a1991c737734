// A trend over three steps, of which the last differs. One more run is damaged.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { assertDarkens, assertFiguresEqual, assertFitsPhone, commandArguments, withPage } from "./harness.mjs";

const [file, terminal] = commandArguments("FILE.html", "TERMINAL.txt");

await withPage(file, async (page, url) => {
  await page.goto(url);
  await assertFiguresEqual(page.locator("#finding, #steps .figure"), terminal);
  assert.match(await page.locator("#steps tr:has(.tag)").innerText(), /^sft@200/);
  assert.match(await page.locator(".left-out").innerText(), /broken: it cannot be read/);
  assert.equal(await page.locator(".drawn svg").filter({ visible: true }).count(), 7);
  assert.match(await page.locator(".when-wide").textContent(), /first change: 200/);
  const links = await page.locator("#steps a").evaluateAll((nodes) => nodes.map((node) => node.href));
  assert.ok(links.length === 3 && links.every((link) => existsSync(new URL(link))), "each step links to its report");
  await assertDarkens(page, ".drawn .fill-paper", "fill");
  await assertFitsPhone(page, "the trend");
});
