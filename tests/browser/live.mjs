// Watches and labels a served run that has no verdict yet, while it is resumed twice and its server drops out.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { assertFitsPhone, commandArguments, eventually, giveName, withPage } from "./harness.mjs";

const [address, binary, command] = commandArguments("URL", "BINARY", "COMMAND");
const resume = (items) => promisify(execFile)(binary, [...command.split(/ +/), "--limit", String(items)]);

async function checkLabelling(page) {
  const labelled = () => page.locator("#label-count").textContent();
  const ready = async () => {
    await page.locator("#label-shifted:enabled").waitFor();
    return page.locator(".blind").getAttribute("data-pair");
  };
  /** Does something to the open pair, and returns the next one. */
  const leave = async (act) => {
    const pair = await ready();
    await act();
    await page.locator(`.blind:not([data-pair="${pair}"])`).waitFor();
    return ready();
  };
  await page.getByText("No pair is waiting").waitFor();
  await resume(6);
  const skipped = await ready();
  await assertFitsPhone(page, "the labelling view");
  await leave(() => page.keyboard.press("s"));
  await resume(12);

  await leave(() => page.dblclick("#label-shifted"));
  for (const key of ["Space", "Enter"]) await page.keyboard.press(key);
  await leave(() => page.keyboard.type("nnn", { delay: 40 }));
  const mislabelled = await leave(async () => {
    await page.locator("#label-steady").focus();
    // The later presses are repeats, as when a key is held.
    for (let press = 0; press < 20; press++) await Promise.all([page.keyboard.down("Enter"), page.waitForTimeout(50)]);
    await page.keyboard.up("Enter");
  });
  assert.equal(await labelled(), "3 pairs labelled");

  await leave(() => page.keyboard.press("y"));
  assert.equal(await leave(() => page.keyboard.press("z")), mislabelled);
  assert.equal(await labelled(), "3 pairs labelled");
  const given = () => page.locator(".review .tag").allTextContents();
  await page.keyboard.press("v");
  await eventually(given, ["steady", "steady", "shifted"], "the review");
  await page.locator(".review .item").nth(1).click();
  await ready();
  await page.keyboard.press("y");
  await eventually(given, ["shifted", "steady", "shifted"], "a changed label");
  await page.keyboard.press("v");

  // Of twelve pairs, three are labelled and one was skipped before the run grew.
  const offered = [await ready()];
  while (offered.length < 8) offered.push(await leave(() => page.keyboard.press("s")));
  await page.keyboard.press("s");
  await page.getByText("No pair is waiting").waitFor();
  assert.equal(new Set([skipped, ...offered]).size, 9, "a skipped pair came back");
}

async function checkSteadiness(page) {
  await page.click("#summary-tab");
  await page.getByText("Labelled pairs").waitFor();
  await page.locator(".forest .overall th a").focus();
  await resume(18);
  await page.getByText("18 items ·").waitFor();
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Overall", "a redraw dropped the focus");

  await page.click("#pairs-tab");
  const row = page.locator("#items .item").nth(4);
  const pressed = await row.getAttribute("data-id");
  await row.hover();
  await page.mouse.down();
  await Promise.all([page.waitForResponse("**/data"), resume(24)]);
  await page.mouse.up();
  await page.getByText("24 pairs in 24 items").waitFor();
  await page.locator(`.transcript[data-id="${pressed}"]`).waitFor();
  assert.equal(await page.evaluate(() => document.activeElement.dataset.id), pressed);

  await page.route("**/runs/**", (route) => route.abort("connectionrefused"));
  await page.fill("#filter-text", "flaw");
  await page.locator("#reader").getByText("The search failed: the server is not answering.").waitFor();
  assert.ok(await page.locator("#offline").isVisible());
  await page.unroute("**/runs/**");
  await page.locator("#offline").waitFor({ state: "hidden" });
}

await withPage(address, async (page, url) => {
  await page.goto(url);
  await page.getByText("Label blind").click();
  await giveName(page, "Ana");
  await checkLabelling(page);
  await checkSteadiness(page);
});
