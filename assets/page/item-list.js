// A ranked list of items, a page at a time: a full run has thousands.
import { byId, el, onClick, patch } from "page/dom.js";
import { count, titled } from "page/format.js";

const PAGE_SIZE = 50;

/** @param {{type: string, domain: string | null, preview: string}} item */
export function itemHeading({ type, domain, preview }) {
  return [el("span", "facets", el("strong", "", titled(type)), domain && ` · ${titled(domain)}`), el("span", "preview", preview)];
}

/** @template {{id: string}} T */
export class ItemList {
  #node = byId("items");
  #describe;

  /**
   * @param {(item: T) => Child} describe
   * @param {(id: string) => void} open
   */
  constructor(describe, open) {
    this.#describe = describe;
    for (const node of [this.#node, byId("pager")]) onClick(node, "[data-id]", ({ dataset }) => open(dataset.id ?? ""));
  }

  /**
   * Draws the page that holds the open item.
   * @param {T[]} items
   * @param {string | undefined} openId
   */
  draw(items, openId) {
    const position = Math.max(0, items.findIndex((item) => item.id === openId));
    const start = position - (position % PAGE_SIZE);
    const page = items.slice(start, start + PAGE_SIZE);
    const focused = this.#rows().find((row) => row === document.activeElement)?.dataset.id;
    patch(this.#node, page.map((item) =>
      el("li", "", el("button", { class: "item", "data-id": item.id, "aria-current": String(item.id === openId) }, this.#describe(item)))));
    // A live run's ranking changes, and the focus stays with its item.
    this.#rows().find((row) => row.dataset.id === focused)?.focus({ preventScroll: true });

    /**
     * @param {string} name
     * @param {T | undefined} first
     */
    const turn = (name, first) => el("button", { class: "quiet", disabled: !first, "data-id": first?.id }, name);
    patch(byId("pager"), items.length > PAGE_SIZE && [
      turn("Previous", items[start - PAGE_SIZE]),
      `${count(start + 1)}–${count(start + page.length)}`,
      turn("Next", items[start + PAGE_SIZE]),
    ]);
  }

  #rows() {
    return [...this.#node.querySelectorAll("button")];
  }

  /** Scrolls the list, and not the window, to the open item. */
  reveal() {
    const row = this.#node.querySelector('[aria-current="true"]')?.getBoundingClientRect();
    if (!row) return;
    const frame = this.#node.getBoundingClientRect();
    this.#node.scrollTop += Math.min(0, row.top - frame.top) || Math.max(0, row.bottom - frame.bottom);
  }
}

/** Brings the top of the open item into view, unless it is there. */
export function revealReader() {
  const { top } = byId("reader").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("reader").scrollIntoView();
}
