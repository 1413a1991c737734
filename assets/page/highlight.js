// Marks the judge's quotes and the reader's search in a text.
import { el } from "page/dom.js";

const LONGEST_SEARCH = 200;
const [QUOTE, HIT] = [1, 2];

/** @type {WeakMap<Element, string[]>} the quotes that begin in a mark */
const beginnings = new WeakMap();

/**
 * Finds words as they are read: in any case, over line breaks and Markdown's marks, and with curly quotes.
 * The server builds the same pattern. Null for blank text.
 * @param {string} typed
 */
export function searchPattern(typed) {
  const tokens = [...typed.trim()].slice(0, LONGEST_SEARCH).join("").match(/\s+|[a-zA-Z0-9]+|./gu);
  const source = tokens?.map((token) => token
    .replace(/[\\^$.*+?()[\]{}|]/, "\\$&")
    .replace(/\s+/, "\\s+")
    .replace(/['‘’]/, "['‘’]")
    .replace(/["“”]/, '["“”]'));
  return source ? new RegExp(source.join(/[*_`]/.test(typed) ? "" : "[*_`]*"), "giu") : null;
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
 * Returns a function that draws any stretch of `text` with its marks.
 * @param {string} text
 * @param {QuotePlace[]} quotes
 * @param {RegExp | null} search
 */
export function marker(text, quotes, search) {
  // A bit per kind of mark and character lets matches overlap freely.
  const kinds = new Uint8Array(text.length);
  const hits = [...(search ? text.matchAll(search) : [])].map(({ index, 0: match }) => [index, index + match.length]);
  for (const [start, end] of quotes.flatMap(([, spans]) => spans)) kinds.fill(QUOTE, start, end);
  for (const [start, end] of hits) for (let index = start; index < end; index++) kinds[index] |= HIT;
  let unbegun = quotes;

  /**
   * @param {number} start
   * @param {number} end
   * @param {string} shown
   */
  const piece = (start, end, shown) => {
    if (!kinds[start]) return shown;
    const mark = el("mark", ["", "quote", "hit", "quote hit"][kinds[start]], shown);
    const begun = kinds[start] & QUOTE ? unbegun.filter(([, [[first]]]) => first < end) : [];
    if (begun.length > 0) beginnings.set(mark, begun.map(([quote]) => quote));
    unbegun = unbegun.filter((quote) => !begun.includes(quote));
    return mark;
  };
  /**
   * @param {number} from
   * @param {number} to
   * @param {string} [replacement]
   * @returns {Child}
   */
  return (from, to, replacement) => {
    if (replacement !== undefined) return piece(from, to, replacement);
    const nodes = [];
    for (let start = from, end = from; start < to; start = end) {
      while (end < to && kinds[end] === kinds[start]) end++;
      nodes.push(piece(start, end, text.slice(start, end)));
    }
    return nodes;
  };
}

/**
 * A text as it is, with the search marked.
 * @param {string} text
 * @param {RegExp | null} search
 */
export function highlighted(text, search) {
  return marker(text, [], search)(0, text.length);
}

/**
 * The mark at which each quote begins, or each place of one quote.
 * @param {Element} within
 * @param {string} [quote]
 */
export function quoteMarks(within, quote) {
  return [...within.querySelectorAll("mark.quote")].filter((mark) => beginnings.get(mark)?.some((begun) => begun === (quote ?? begun)));
}

/** @param {Element | null | undefined} mark */
export function reveal(mark) {
  if (!mark) return;
  document.querySelector("mark.current")?.classList.remove("current");
  mark.classList.add("current");
  for (let fold = mark.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) fold.open = true;
  const { top, bottom } = mark.getBoundingClientRect();
  if (top < innerHeight / 5 || bottom > innerHeight * 0.9 || mark.closest(".aside")) mark.scrollIntoView({ block: "center" });
}

/**
 * Goes to the mark after the current one.
 * @param {Element[]} marks
 */
export function revealNext(marks) {
  reveal(marks[(marks.findIndex((mark) => mark.classList.contains("current")) + 1) % marks.length]);
}
