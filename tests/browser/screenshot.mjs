// Takes a picture for the README: the pair that a report's address opens, from the top of the page down.
import { commandArguments, withPage } from "./harness.mjs";

const [file, fragment, height, output] = commandArguments("FILE.html", "#FRAGMENT", "HEIGHT", "OUT.png");
await withPage(file, async (page, url) => {
  await page.goto(url + fragment);
  await page.locator(".transcript").waitFor();
  await page.screenshot({ path: output });
}, { viewport: { width: 1400, height: Number(height) }, deviceScaleFactor: 1.5 });
