// A served folder with an invalid run, a stopped one, and two that have no item in common.
import assert from "node:assert/strict";
import { assertFitsPhone, commandArguments, eventually, withPage } from "./harness.mjs";

const [address] = commandArguments("URL");

const isStruckOut = (locator) => locator.first().evaluate((node) => getComputedStyle(node).textDecorationLine === "line-through");

await withPage(address, async (page, url) => {
  await page.goto(url);
  const row = (name) => page.locator(".run", { has: page.getByRole("link", { name, exact: true }) });
  assert.equal(await row("stopped").locator("h2 .tag").textContent(), "Incomplete");
  assert.equal(await row("stuck").locator("h2 .tag").textContent(), "Invalid");
  assert.deepEqual(await Promise.all(["stuck", "first"].map((name) => isStruckOut(row(name).locator(".value")))), [true, false]);

  for (const name of ["first", "second"]) await row(name).locator("input").check();
  await page.evaluate(() => scrollTo(0, 120));
  await page.click("#compare");
  await page.getByText("These runs cannot be compared").waitFor();
  assert.match(await page.locator("#reason").textContent(), /in common/);
  await assertFitsPhone(page, "the reason");
  await page.setViewportSize({ width: 1360, height: 360 });
  await page.goBack();
  await eventually(async () => [await page.locator("input:checked").count(), await page.evaluate(() => scrollY)], [2, 120], "the ticks and the place");

  await page.getByRole("link", { name: "stuck", exact: true }).click();
  assert.ok(await isStruckOut(page.locator(".tile .big")));
  await page.click("#pairs-tab");
  for (const media of ["screen", "print"]) {
    await page.emulateMedia({ media });
    await page.locator(".outcome").getByText("The run is invalid").waitFor();
    assert.match(await page.locator("#invalid").innerText(), /Invalid \(constant_reply/);
  }
}, { viewport: { width: 1360, height: 360 } });
