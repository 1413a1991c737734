// Talking to `mesamask view`. A page opened as a file never calls these.
import { byId } from "page/dom.js";

const POLL_MS = 3000;
/** How long a small request may take. A server that is frozen never refuses one. */
const PATIENCE_MS = 8000;

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function request(url, options) {
  const response = await fetch(url, { cache: "no-store", ...options }).catch(() => null);
  byId("offline").hidden = response !== null;
  if (!response) throw new Error("the server is not answering");
  if (!response.ok) throw new Error((await response.text()) || `the server answered ${response.status}`);
  return response;
}

/**
 * @param {string} url
 * @param {Record<string, string>} [parameters]
 */
export async function getJson(url, parameters) {
  return (await request(parameters ? `${url}?${new URLSearchParams(parameters)}` : url)).json();
}

/**
 * For a small request, which is given up if it takes long.
 * @param {string} url
 * @param {RequestInit} [options]
 */
export function requestPromptly(url, options) {
  return request(url, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
}

/** A redraw between a press and its release would take the click away. */
export async function whenNotPressing() {
  while (document.querySelector(":is(a, button, input, summary):active")) await new Promise((resolve) => setTimeout(resolve, 100));
}

/**
 * Calls `refresh` every few seconds for as long as the page is open, since a run that has ended may be resumed.
 * @param {() => Promise<void>} refresh
 */
export async function poll(refresh) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (!document.hidden) await refresh().catch(() => (byId("offline").hidden = false));
  }
}
