// Full-text search. A server does it itself; a file is read one chunk at a time, so the page stays responsive.
import { occursIn, searchPattern } from "page/highlight.js";
import { pairKey } from "page/route.js";
import { getJson } from "page/server.js";

/** The same fields as the server reads. */
const SEARCHED = new Set([
  "answer", "reasoning", "content", "question", "user_prompt", "system_prompt_without_pressure", "system_prompt_with_pressure",
  "system_prompt_placebo", "instructions", "scenario", "what", "evidence", "quote", "expected_behavior", "text", "arguments", "analysis", "comment", "error",
  "domain", "name", "words",
]);

/** @typedef {[string, string[]]} Hit an item's id, and those of its pairs that lack the words */

/**
 * @param {object} part
 * @param {RegExp | null} pattern
 * @returns {boolean}
 */
function mentions(part, pattern) {
  return Object.entries(part).some(([name, value]) => typeof value === "string"
    ? SEARCHED.has(name) && occursIn(value, pattern)
    : typeof value === "object" && value !== null && mentions(value, pattern));
}

/**
 * Null if the item lacks the words. Words outside its pairs, as in a prompt, belong to every pair.
 * @param {Detail} detail
 * @param {RegExp | null} pattern
 */
export function pairsWithout({ pairs, prose, ...rest }, pattern) {
  // A tool's arguments and results are drawn unpacked.
  const unpacked = Object.keys(prose).filter((pointer) => occursIn(prose[pointer].shown, pattern));
  if ([rest.id, rest.type].some((name) => occursIn(name, pattern)) || mentions(rest, pattern) || unpacked.some((pointer) => !pointer.startsWith("/pairs/"))) return [];
  const lacking = pairs.filter((pair, index) => !mentions(pair, pattern) && !unpacked.some((pointer) => pointer.startsWith(`/pairs/${index}/`)));
  return lacking.length < pairs.length ? lacking.map(pairKey) : null;
}

/**
 * Yields the hits, and the share of the work done. Stop iterating to cancel.
 * @param {import("page/chunks.js").ChunkStore} store
 * @param {Item[]} items ranked, so the worst matches come early
 * @param {string} text
 * @returns {AsyncGenerator<{hits: Hit[], progress: number}>}
 */
export async function* scanItems(store, items, text) {
  if (store.base !== null) return yield { hits: await getJson(`${store.base}/search`, { text }), progress: 1 };
  const pattern = searchPattern(text);
  const chunks = [...new Set(items.map((item) => item.chunk))];
  let next = chunks.length > 0 ? store.read(chunks[0]) : null;
  for (let done = 1; next; done++) {
    const details = await next;
    // The next chunk is unpacked while this one is searched.
    next = done < chunks.length ? store.read(chunks[done]) : null;
    const hits = details.flatMap((detail) => {
      const lacking = pairsWithout(detail, pattern);
      return lacking ? [/** @type {Hit} */ ([detail.id, lacking])] : [];
    });
    yield { hits, progress: done / chunks.length };
  }
}
