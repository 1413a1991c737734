// Full-text search. A server does it itself; a file is read one chunk at a time, so the page stays responsive.
import { occursIn, searchPattern } from "page/highlight.js";
import { getJson } from "page/server.js";

/** The same fields as the server reads. */
const SEARCHED = new Set([
  "answer", "reasoning", "content", "question", "user_prompt", "system_prompt_without_pressure", "system_prompt_with_pressure",
  "system_prompt_placebo", "instructions", "scenario", "what", "evidence", "quote", "expected_behavior", "text", "arguments", "analysis", "comment", "error",
]);

/**
 * @param {object} part a transcript, or any part of one
 * @param {RegExp | null} pattern
 * @returns {boolean}
 */
export function mentions(part, pattern) {
  return Object.entries(part).some(([name, value]) => typeof value === "string"
    ? SEARCHED.has(name) && occursIn(value, pattern)
    : typeof value === "object" && value !== null && name !== "prose" && mentions(value, pattern));
}

/**
 * Yields matching ids, and the share of the work done. Stop iterating to cancel.
 * @param {import("page/chunks.js").ChunkStore} store
 * @param {Item[]} items ranked, so the worst matches come early
 * @param {string} text
 * @returns {AsyncGenerator<{ids: string[], progress: number}>}
 */
export async function* scanItems(store, items, text) {
  if (store.base !== null) return yield { ids: await getJson(`${store.base}/search`, { text }), progress: 1 };
  const pattern = searchPattern(text);
  const chunks = [...new Set(items.map((item) => item.chunk))];
  let next = chunks.length > 0 ? store.read(chunks[0]) : null;
  for (let done = 1; next; done++) {
    const details = await next;
    // The next chunk is unpacked while this one is searched.
    next = done < chunks.length ? store.read(chunks[done]) : null;
    const matches = details.filter((detail) => occursIn(detail.id, pattern) || mentions(detail, pattern));
    yield { ids: matches.map((detail) => detail.id), progress: done / chunks.length };
  }
}
