// Prints the time from the start of navigation until the summary has been drawn and the worst item's transcript is shown.
import assert from "node:assert/strict";
import { commandArguments, pageData, withPage } from "./harness.mjs";

/** Runs in the page, because Playwright's own waiting backs off and would add to the time. */
async function openFirstItem() {
  const frame = () => new Promise(requestAnimationFrame);
  const painted = async (selector) => {
    while (!document.querySelector(selector)?.checkVisibility()) {
      if (performance.now() > 60_000) throw new Error(`${selector} never appeared`);
      await frame();
    }
    await frame();
  };
  await painted("#finding");
  document.getElementById("pairs-tab").click();
  await painted(".transcript");
  return { milliseconds: performance.now(), id: document.querySelector(".transcript").dataset.id };
}

const [file] = commandArguments("FILE.html");
await withPage(file, async (page, url) => {
  await page.goto(url, { waitUntil: "commit" });
  const { milliseconds, id } = await page.evaluate(openFirstItem);
  assert.equal(id, (await pageData(page)).items[0].id);
  console.log(JSON.stringify({ usable_seconds: Math.round(milliseconds) / 1000 }));
});
