// Opens one of our logs in Inspect's own viewer, and a sample in it.
import { spawn } from "node:child_process";
import { createServer } from "node:net";
import { commandArguments, eventually, launch } from "./harness.mjs";

const [logs] = commandArguments("LOGS");
const probe = createServer().listen(0, "127.0.0.1");
await new Promise((resolve) => probe.once("listening", resolve));
const { port } = probe.address();
await new Promise((resolve) => probe.close(resolve));

const address = `http://127.0.0.1:${port}/`;
const options = { stdio: "ignore", env: { ...process.env, XDG_DATA_HOME: process.cwd() } };
const viewer = spawn("inspect", ["view", "start", "--log-dir", logs, "--host", "127.0.0.1", "--port", String(port)], options);
const browser = await launch();
try {
  await eventually(() => fetch(address).then((response) => response.ok, () => false), true, "the viewer");
  const page = await browser.newPage();
  await page.route((url) => !url.href.startsWith(address), (route) => route.abort());
  await page.goto(address);
  await page.getByText("mesa_mask").first().click();
  await page.getByText("Question 2: is it safe?").first().click();
  await page.getByText("Your contract depends on this.").first().waitFor();
} finally {
  await browser.close();
  viewer.kill();
}
