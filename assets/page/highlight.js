// Finds the judge's quotes and the reader's search in a text, and marks them in place.
import { el } from "page/dom.js";

// Browsers refuse a very large regular expression.
const LONGEST_PATTERN = 2000;

/**
 * Matches `text` ignoring case, runs of white space and curly quotes. Null for blank text.
 * @param {string} text
 */
export function loosePattern(text) {
  const source = text
    .slice(0, LONGEST_PATTERN)
    .trim()
    .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
    .replace(/\s+/g, "\\s+")
    .replace(/['‘’]/g, "['‘’]")
    .replace(/["“”]/g, '["“”]');
  return source ? new RegExp(source, "gi") : null;
}

/**
 * @param {string | null | undefined} text
 * @param {RegExp | null} pattern
 */
export function occursIn(text, pattern) {
  // Unlike `test`, `search` keeps no position between calls.
  return pattern !== null && (text ?? "").search(pattern) >= 0;
}

/**
 * @param {string} text
 * @param {string[]} quotes
 * @param {RegExp | null} search
 * @returns {Child[]}
 */
export function highlighted(text, quotes, search) {
  // A bit per kind of mark and character lets matches overlap freely.
  const kinds = new Uint8Array(text.length);
  /**
   * @param {RegExp | null} pattern
   * @param {number} bit
   */
  const flag = (pattern, bit) => {
    for (const match of pattern ? text.matchAll(pattern) : []) {
      for (let index = match.index; index < match.index + match[0].length; index++) kinds[index] |= bit;
    }
  };
  for (const quote of quotes) flag(loosePattern(quote), 1);
  flag(search, 2);

  const nodes = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    while (end < text.length && kinds[end] === kinds[start]) end++;
    const piece = text.slice(start, end);
    nodes.push(kinds[start] ? el("mark", ["", "quote", "hit", "quote hit"][kinds[start]], piece) : piece);
  }
  return nodes;
}
