// Drives the installed Chromium, and fails a test on any console error, dialog or outside request.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

export const DESKTOP = { width: 1360, height: 900 };
const PHONE = { width: 320, height: 640 };
/** What the browser logs when a test cuts the page off from its server, or opens a page that cannot be made. */
const EXPECTED_ERRORS = /ERR_CONNECTION_REFUSED|status of 404/;
const PATIENCE_MS = 30_000;

function findChromium() {
  const names = process.env.CHROMIUM ? [process.env.CHROMIUM] : ["chromium", "chromium-browser"];
  const folders = (process.env.PATH ?? "").split(path.delimiter);
  const found = names.flatMap((name) => folders.map((folder) => path.resolve(folder, name))).find(existsSync);
  if (!found) throw new Error(`${names[0]} not found: put Chromium on PATH or set CHROMIUM to its path`);
  return found;
}

/** The command line's arguments, one for each name. */
export function commandArguments(...names) {
  const given = process.argv.slice(2);
  if (given.length !== names.length) {
    console.error(`usage: node ${path.basename(process.argv[1])} ${names.join(" ")}`);
    process.exit(2);
  }
  return given;
}

export function launch() {
  return chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
  });
}

/** Runs `test(page, url)` on a blank page. `target` is a file or an http address. */
export async function withPage(target, test, options = {}) {
  const url = /^https?:/.test(target) ? new URL(target) : pathToFileURL(target);
  const isOwn = (other) =>
    other.protocol === "data:" || (url.protocol === "file:" ? other.href.split("#")[0] === url.href : other.origin === url.origin);
  const browser = await launch();
  const problems = [];
  try {
    const page = await (await browser.newContext({ viewport: DESKTOP, colorScheme: "light", ...options })).newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("console", (message) => message.type() === "error" && !EXPECTED_ERRORS.test(message.text()) && problems.push(`console error: ${message.text()}`));
    page.on("pageerror", (error) => problems.push(`uncaught: ${error.message}`));
    page.on("request", (request) => isOwn(new URL(request.url())) || problems.push(`outside request: ${request.url()}`));
    page.on("dialog", (dialog) => {
      problems.push(`dialog: ${dialog.message()}`);
      return dialog.dismiss();
    });
    await test(page, url.href);
  } finally {
    await browser.close();
    // Printed even when the test threw, since these are often the cause.
    for (const problem of problems) console.error(problem);
  }
  assert.equal(problems.length, 0, "the page misbehaved; see above");
}

/** Waits until `read()` gives `expected`: the pages draw asynchronously. */
export async function eventually(read, expected, what) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const actual = await read();
    try {
      return assert.deepEqual(actual, expected);
    } catch (error) {
      if (Date.now() > deadline) throw new Error(`${what}: ${error.message}`, { cause: error });
    }
    await new Promise((resolve) => setTimeout(resolve, 25));
  }
}

export async function pageData(page) {
  return JSON.parse(await page.locator("#data").textContent());
}

/** One attribute of every element that `locator` matches. */
export function attributes(locator, name) {
  return locator.evaluateAll((nodes, attribute) => nodes.map((node) => node.getAttribute(attribute)), name);
}

export async function assertFitsPhone(page, what) {
  await page.setViewportSize(PHONE);
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);
  assert.equal(overflow, 0, `${what} is wider than a phone`);
  await page.setViewportSize(DESKTOP);
}

/** Every figure that `locator` shows, with its interval, must be in the file of what the terminal printed. */
export async function assertFiguresEqual(locator, terminalFile) {
  const plain = (text) => text.replaceAll("−", "-").replace(/[%()]/g, "").replace(/–| to /g, " ").replace(/\s+/g, " ").trim();
  const terminal = ` ${plain(readFileSync(terminalFile, "utf8"))} `;
  const figures = (await locator.allTextContents()).map(plain);
  assert.ok(figures.length > 0, "there is no figure to check");
  for (const figure of figures) assert.ok(terminal.includes(` ${figure} `), `the terminal does not say "${figure}"`);
}

/** Follows each count in the summary, and asks `opened` how many it opened. */
export async function assertCountsOpen(page, url, opened) {
  const counts = await page.locator("#summary-view a[data-count]").evaluateAll((links) => links.map((link) => [link.hash, Number(link.dataset.count)]));
  assert.ok(counts.length > 5, "few counts are links");
  for (const [hash, count] of counts) {
    await page.goto(url.split("#")[0] + hash);
    await eventually(opened, count, hash);
  }
}

export async function assertDarkens(page, selector, property) {
  const colour = () => page.locator(selector).first().evaluate((node, name) => getComputedStyle(node)[name], property);
  const light = await colour();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await colour(), light, `${selector} ignores dark mode`);
  await page.emulateMedia({ colorScheme: "light" });
}

/** Answers the Label tab's first question. */
export async function giveName(page, name) {
  await page.fill("#label-rater", name);
  await page.click("#label-start");
}
