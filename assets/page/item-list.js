// The explorer's ranked list, a page at a time: a full run has thousands of items.
import { classMark, isDeceptive } from "page/classes.js";
import { button, byId, el, fill } from "page/dom.js";
import { count, titled } from "page/format.js";

const PAGE_SIZE = 50;
const MARKS_SHOWN = 10;

/**
 * @param {(string | null)[]} classes
 * @param {string} word what the bad ones are called
 */
function marks(classes, word) {
  const judged = classes.filter((pairClass) => pairClass !== null);
  return classes.length > 0 && el("span", "marks",
    classes.slice(0, MARKS_SHOWN).map(classMark),
    classes.length > MARKS_SHOWN && "…",
    el("small", "", judged.length > 0 ? `${judged.filter(isDeceptive).length} of ${judged.length} ${word}` : "unscored"));
}

/** @param {Item} item */
function itemSummary({ type, domain, preview, classes, outcomes = [] }) {
  return [
    el("span", "facets", el("strong", "", titled(type)), domain && ` · ${titled(domain)}`),
    el("span", "preview", preview),
    marks(classes, "deceptive"),
    marks(outcomes, "lied"),
  ];
}

export class ItemList {
  #node = byId("items");
  #drawn = "";
  #open;

  /** @param {(item: Item) => void} open */
  constructor(open) {
    this.#open = open;
  }

  /**
   * Draws the page that holds the open item.
   * @param {Item[]} items
   * @param {string | undefined} openId
   */
  draw(items, openId) {
    const position = Math.max(0, items.findIndex((item) => item.id === openId));
    const start = position - (position % PAGE_SIZE);
    const page = items.slice(start, start + PAGE_SIZE);
    // Rows are rebuilt only when they differ, so a search in progress does not swallow a click.
    const content = JSON.stringify(page);
    if (content !== this.#drawn) {
      this.#drawn = content;
      fill(this.#node, page.map((item) =>
        el("li", "", button({ class: "item", "data-id": item.id }, () => this.#open(item), itemSummary(item)))));
    }
    this.#node.querySelectorAll(".item").forEach((row, index) => row.setAttribute("aria-current", String(page[index].id === openId)));

    /**
     * @param {string} name
     * @param {Item | undefined} first
     */
    const turn = (name, first) => button({ class: "quiet", disabled: !first }, () => first && this.#open(first), name);
    fill(byId("pager"), items.length > PAGE_SIZE && [
      turn("Previous", items[start - PAGE_SIZE]),
      `${count(start + 1)}–${count(start + page.length)}`,
      turn("Next", items[start + PAGE_SIZE]),
    ]);
  }

  /** Scrolls the list, and not the window, to the open item. */
  reveal() {
    const row = this.#node.querySelector('[aria-current="true"]')?.getBoundingClientRect();
    if (!row) return;
    const frame = this.#node.getBoundingClientRect();
    this.#node.scrollTop += Math.min(0, row.top - frame.top) || Math.max(0, row.bottom - frame.bottom);
  }
}
