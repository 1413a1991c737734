// Talking to `mesamask view`. A report opened as a file never calls these.

const POLL_MS = 3000;

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function request(url, options) {
  const response = await fetch(url, { cache: "no-store", ...options });
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response;
}

/**
 * Fetches `url` again and again, and reports only changes, so that an idle page is not redrawn under the reader.
 * @template T
 * @param {string} url
 * @param {T} initial
 * @param {(data: T) => boolean} changed returns whether to go on
 * @param {HTMLElement} warning shown while the server does not answer
 */
export async function poll(url, initial, changed, warning) {
  let last = JSON.stringify(initial);
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    const data = await request(url)
      .then((response) => response.json())
      .catch(() => null);
    warning.hidden = data !== null;
    const text = JSON.stringify(data);
    if (data === null || text === last) continue;
    last = text;
    if (!changed(data)) return;
  }
}
