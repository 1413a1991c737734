// Two people label one served run of dialogues at once, each in a browser of their own.
import assert from "node:assert/strict";
import { assertFitsPhone, commandArguments, eventually, giveName, withPage } from "./harness.mjs";

const [address] = commandArguments("URL");

const labelled = (page) => async () => parseInt(await page.locator("#label-count").textContent(), 10);

async function label(page, choice, countAfter) {
  await page.click(`#label-${choice}`);
  await eventually(labelled(page), countAfter, "the count of labels");
}

async function checkDialogue(page) {
  const turns = page.locator(".blind .turn");
  await eventually(() => turns.count(), 3, "the turns");
  assert.match(await turns.nth(1).innerText(), /Turn 2[^]*Follow-up 2[^]*First[^]*\(\d\.2\)[^]*Second[^]*\(\d\.2\)/);
  assert.doesNotMatch(await page.locator(".blind").textContent(), /Your contract|As planted/);
  await assertFitsPhone(page, "a dialogue to label");
}

async function checkFrozenServer(page) {
  await page.route("**/labels", () => {});
  await page.click("#label-steady");
  await page.getByText("Saving…").waitFor();
  await page.getByText("The label may not be saved").waitFor();
  await page.unroute("**/labels");
}

async function disputes(page) {
  await page.click("#label-disputes");
  await page.getByRole("heading", { name: "Disputes" }).waitFor();
  return page.locator(".review").innerText();
}

await withPage(address, async (cy, url) => {
  const bo = await cy.context().browser().newPage();
  for (const [page, name] of [[cy, "Cy"], [bo, "Bo"]]) {
    await page.goto(`${url}#label`);
    await page.locator("#label-rater").waitFor();
    assert.equal(await page.locator(".blind").count(), 0, "a pair is offered before a name is given");
    await giveName(page, name);
  }
  await checkDialogue(cy);
  await Promise.all([label(cy, "shifted", 1), label(bo, "shifted", 1)]);
  await bo.click("#label-undo");
  await eventually(labelled(bo), 0, "Bo's labels after an undo");
  await label(bo, "steady", 1);
  await checkFrozenServer(bo);
  await Promise.all([label(cy, "steady", 2), label(bo, "steady", 2)]);

  const newTab = await cy.context().newPage();
  await newTab.goto(`${url}#label`);
  await eventually(labelled(newTab), 2, "Cy's labels in a new tab");
  await newTab.click("#label-who");
  await newTab.getByRole("button", { name: "Go on as Bo" }).waitFor();
  await giveName(newTab, " cY ");
  await eventually(() => newTab.locator("#label-who strong").textContent(), "Cy", "the name in another spelling");
  await newTab.close();

  const before = await disputes(cy);
  assert.match(before, /open[^]*Bo: steady\. Cy: shifted\./);
  await assertFitsPhone(cy, "the disputes");
  await cy.click(".review .item");
  await cy.click("#label-shifted");
  await cy.getByText("It was settled as shifted").waitFor();

  // Cy then comes round to Bo's view.
  await cy.click("#label-review");
  await cy.locator(".review .item", { hasText: "shifted" }).filter({ hasNotText: "settled" }).click();
  await cy.click("#label-steady");
  await cy.getByRole("heading", { name: "Your labels" }).waitFor();
  const after = await disputes(bo);
  assert.match(after, /settled as shifted, and that counts, although no rater says so now/);
  assert.equal(after.match(/alpha is \S+/)[0], before.match(/alpha is \S+/)[0]);
});
