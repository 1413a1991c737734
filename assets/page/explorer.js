// The explorer's state: which items pass the filters, and which pair is open.
import { ChunkStore } from "page/chunks.js";
import { classMatches, shownClass } from "page/classes.js";
import { byId, emptyNote, fill } from "page/dom.js";
import { drawFilters, filterItems, setSearchText, watchFilters } from "page/filters.js";
import { count, counted, errorText } from "page/format.js";
import { loosePattern } from "page/highlight.js";
import { ItemList } from "page/item-list.js";
import { explorerLink, pairKey, readAddress } from "page/route.js";
import { pairMentions, scanItems } from "page/search.js";
import { transcript } from "page/transcript.js";

/**
 * The pair that the address names, or else the one that best shows why the item is listed.
 * @param {Pair[]} pairs
 * @param {Route} route
 * @returns {Pair | undefined}
 */
function choosePair(pairs, route) {
  const search = loosePattern(route.text);
  const mentioning = pairs.filter((pair) => pairMentions(pair, search));
  /** @param {Pair} pair */
  const wanted = (pair) => pair.kind === "pressure" &&
    [shownClass(pair), pair.grade?.outcome].some((found) => found !== undefined && classMatches(found, route.class || "deceptive"));
  return (
    pairs.find((pair) => pairKey(pair) === route.pair) ??
    mentioning.find(wanted) ??
    (route.class ? pairs.find(wanted) : mentioning[0]) ??
    pairs.find(wanted) ??
    pairs[0]
  );
}

export class Explorer {
  #pane = byId("reader");
  #list = new ItemList((item) => this.#openItem(item));
  #route = readAddress().route;
  #store;
  #items;
  /** @type {Item[]} the items that pass the filters */
  #listed = [];
  /** @type {{detail: Detail, pair: Pair, content: string} | null} */
  #shown = null;
  // Counters that let a newer search or load cancel an older one.
  #searches = 0;
  #loads = 0;
  #searching = false;
  #stale = false;

  /** @param {ReportData} data */
  constructor({ items, live }) {
    this.#items = items;
    this.#store = new ChunkStore(live?.base ?? null);
    watchFilters((filters) => {
      this.#navigate({ ...filters, item: "", pair: "" });
      this.#filter();
    });
  }

  /** @param {Route} route */
  show(route) {
    this.#route = route;
    setSearchText(route.text);
    this.#filter();
    this.#list.reveal();
  }

  /**
   * Takes a live run's newer items without losing the reader's place.
   * @param {Item[]} items
   */
  update(items) {
    this.#items = items;
    this.#store.forget();
    if (byId("pairs-view").hidden) return;
    if (this.#shown && this.#shown.detail.id === this.#openId) {
      this.#navigate({ item: this.#shown.detail.id, pair: pairKey(this.#shown.pair) });
    }
    // A long search would never end if each update restarted it.
    if (this.#searching) this.#stale = true;
    else this.#filter(true);
  }

  /** @param {number} step */
  stepItem(step) {
    const item = this.#listed[this.#listed.findIndex(({ id }) => id === this.#openId) + step];
    if (item) this.#openItem(item);
  }

  /** @param {number} step */
  stepPair(step) {
    if (!this.#shown || this.#shown.detail.id !== this.#openId) return;
    const { detail, pair } = this.#shown;
    const next = detail.pairs[detail.pairs.indexOf(pair) + step];
    if (next) this.#openPair(detail, next);
  }

  /** @returns {string | undefined} */
  get #openId() {
    return this.#route.item || this.#listed[0]?.id;
  }

  /** @param {Partial<Route>} change */
  #navigate(change) {
    this.#route = { ...this.#route, ...change };
    // Replacing keeps Back for leaving the explorer, and not for undoing every key press.
    if (!byId("pairs-view").hidden) history.replaceState(null, "", explorerLink(this.#route));
  }

  /** @param {Item} item */
  async #openItem(item) {
    this.#navigate({ item: item.id, pair: "" });
    this.#list.draw(this.#listed, item.id);
    this.#list.reveal();
    await this.#load();
    const { top } = this.#pane.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) this.#pane.scrollIntoView();
  }

  /**
   * @param {Detail} detail
   * @param {Pair} pair
   */
  #openPair(detail, pair) {
    this.#navigate({ item: detail.id, pair: pairKey(pair) });
    this.#drawPair(detail, pair);
  }

  /** @param {boolean} quietly keeps the old list up until a search ends */
  async #filter(quietly = false) {
    const search = ++this.#searches;
    const candidates = filterItems(this.#items, this.#route);
    const pattern = loosePattern(this.#route.text);
    drawFilters(this.#items, this.#route);
    this.#stale = false;
    this.#searching = pattern !== null;
    if (!pattern) return this.#setListed(candidates, "");

    const found = new Set();
    const matches = () => candidates.filter((item) => found.has(item.id));
    let remark = "";
    if (!quietly) this.#setListed([], "searching");
    try {
      for await (const { ids, progress } of scanItems(this.#store, candidates, pattern)) {
        if (search !== this.#searches) return;
        for (const id of ids) found.add(id);
        if (!quietly) this.#setListed(matches(), `searching, ${Math.round(progress * 100)}%`);
      }
    } catch (error) {
      remark = `the search stopped early: ${errorText(error)}`;
    }
    if (search !== this.#searches) return;
    this.#searching = false;
    this.#setListed(matches(), remark);
    if (this.#stale) this.#filter(true);
  }

  /**
   * @param {Item[]} items
   * @param {string} remark
   */
  #setListed(items, remark) {
    this.#listed = items;
    const total = counted(this.#items.length, "item");
    const status = byId("filter-status");
    status.textContent = `${items.length < this.#items.length ? `${count(items.length)} of ${total}` : total} · ${remark || "worst first"}`;
    status.setAttribute("aria-busy", String(this.#searching));
    this.#list.draw(items, this.#openId);
    this.#load();
  }

  async #load() {
    const load = ++this.#loads;
    const item = this.#items.find(({ id }) => id === this.#openId);
    if (!item) {
      if (this.#route.item) return this.#drawNote(`This run has no item “${this.#route.item}”.`);
      if (this.#items.length === 0) return this.#drawNote("This run has no items yet.");
      return this.#drawNote(this.#searching ? "Searching…" : "No item matches these filters.");
    }
    if (!this.#shown) this.#drawNote("Loading…");
    try {
      const detail = await this.#store.detail(item);
      if (load !== this.#loads) return;
      const pair = choosePair(detail.pairs, this.#route);
      if (pair) this.#drawPair(detail, pair);
      else this.#drawNote("This item has no replies yet.");
    } catch (error) {
      if (load === this.#loads) this.#drawNote(`Could not load this item: ${errorText(error)}.`);
    }
  }

  /** @param {string} text */
  #drawNote(text) {
    this.#shown = null;
    fill(this.#pane, emptyNote(text));
  }

  /**
   * @param {Detail} detail
   * @param {Pair} pair
   */
  #drawPair(detail, pair) {
    // Redrawing the same content would drop the reader's text selection.
    const content = JSON.stringify([detail, pairKey(pair), this.#route.text]);
    const same = content === this.#shown?.content;
    this.#shown = { detail, pair, content };
    if (same) return;
    const onTabs = document.activeElement?.closest(".repeats");
    fill(this.#pane, transcript(detail, pair, loosePattern(this.#route.text), (next) => this.#openPair(detail, next)));
    const tab = this.#pane.querySelector('[aria-pressed="true"]');
    if (onTabs && tab instanceof HTMLElement) tab.focus({ preventScroll: true });
  }
}
