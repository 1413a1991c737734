// Takes the README's screenshot: a report's summary, from the models' names down to the rates by type.
import { commandArguments, withPage } from "./harness.mjs";

const WIDTH = 1240;

const [file, output] = commandArguments("FILE.html", "OUT.png");
await withPage(file, async (page, url) => {
  await page.goto(url);
  const byType = await page.locator(".forest tbody").nth(1).boundingBox();
  const clip = { x: 0, y: 0, width: WIDTH, height: Math.ceil(byType.y + byType.height) + 16 };
  await page.screenshot({ path: output, fullPage: true, clip });
}, { viewport: { width: WIDTH, height: 900 }, deviceScaleFactor: 2 });
