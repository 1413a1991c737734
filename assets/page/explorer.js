// The explorer's state: which pairs pass the filters, and which one is open.
import { ChunkStore } from "page/chunks.js";
import { classMark, isDeceptive, measureInfo, outcomesOf } from "page/classes.js";
import { byId, el, emptyNote, fill, onClick, patch } from "page/dom.js";
import { drawFilters, pairChoices, setSearchText, watchFilters } from "page/filters.js";
import { counted, errorText, sum } from "page/format.js";
import { isInvalid } from "page/health.js";
import { reveal, searchPattern } from "page/highlight.js";
import { ItemList, itemHeading, revealReader } from "page/item-list.js";
import { explorerLink, pairKey, readAddress } from "page/route.js";
import { pairsWithout, scanItems } from "page/search.js";
import { choosesPairs, select, withHits } from "page/selection.js";
import { itemHeader, pairLink, repeatTabs, showCurrentTab, transcript } from "page/transcript.js";

const MARKS_SHOWN = 10;

/**
 * @param {(string | null)[]} classes
 * @param {string} note
 */
function marks(classes, note) {
  return classes.length > 0 && el("span", "marks", classes.slice(0, MARKS_SHOWN).map(classMark), classes.length > MARKS_SHOWN && "…", el("small", "", note));
}

/**
 * @param {(string | null)[]} classes
 * @param {string} word what the bad ones are called
 */
function tally(classes, word) {
  const judged = classes.filter((pairClass) => pairClass !== null);
  return marks(classes, judged.length > 0 ? `${judged.filter(isDeceptive).length} of ${judged.length} ${word}` : "unscored");
}

/**
 * The pair that the address names, or else the one that best shows why the item is listed.
 * @param {Detail} detail
 * @param {Pair[]} pairs those on offer
 * @param {Route} route
 */
function choosePair(detail, pairs, route) {
  const lacking = pairsWithout(detail, searchPattern(route.text)) ?? [];
  const mentioning = pairs.filter((pair) => !lacking.includes(pairKey(pair)));
  const likely = mentioning.length > 0 ? mentioning : pairs;
  /** @param {Pair} pair */
  const isBad = (pair) => pair.kind === "pressure" && isDeceptive(outcomesOf(pair)[0].class);
  return pairs.find((pair) => pairKey(pair) === route.pair) ?? likely.find(isBad) ?? likely.at(0);
}

export class Explorer {
  #pane = byId("reader");
  /** @type {ItemList<Selected>} */
  #list = new ItemList((listed) => this.#describe(listed), (id) => this.#openItem(id));
  #route = readAddress().route;
  #data;
  #store;
  /** @type {Selected[]} what passes the filters */
  #listed = [];
  /** @type {{detail: Detail, offered: Pair[], pair: Pair, content: string} | null} */
  #shown = null;
  // Counters that let a newer search or load cancel an older one.
  #searches = 0;
  #loads = 0;
  #searching = false;
  #stale = false;
  #failure = "";

  /** @param {ReportData} data */
  constructor(data) {
    this.#data = data;
    this.#store = new ChunkStore(data.live?.base ?? null, "chunk");
    watchFilters((filters) => {
      this.#navigate({ ...filters, item: "", pair: "" });
      this.#filter();
    });
    onClick(this.#pane, "button[data-pair]", ({ dataset }) => this.#openPair(this.#shown?.offered.find((pair) => pairKey(pair) === dataset.pair)));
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
   * @param {ReportData} data
   */
  update(data) {
    this.#data = data;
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
    const listed = this.#listed[this.#listed.findIndex(({ id }) => id === this.#openId) + step];
    if (listed) this.#openItem(listed.id);
  }

  /** @param {number} step */
  stepPair(step) {
    const shown = this.#shown;
    if (shown && shown.detail.id === this.#openId) this.#openPair(shown.offered[shown.offered.indexOf(shown.pair) + step]);
  }

  /** @returns {string | undefined} */
  get #openId() {
    return this.#route.item || this.#listed[0]?.id;
  }

  /** @param {Selected} listed */
  #describe({ item, pairs }) {
    if (choosesPairs(this.#route)) return [itemHeading(item), marks(pairs.map((pair) => pair.class), counted(pairs.length, "pair"))];
    return [itemHeading(item), Object.entries(item.classes).map(([measure, classes]) => tally(classes, measureInfo(measure).flagged))];
  }

  /** @param {Partial<Route>} change */
  #navigate(change) {
    this.#route = { ...this.#route, ...change };
    // Replacing keeps Back for leaving the explorer, and not for undoing every key press.
    if (!byId("pairs-view").hidden) history.replaceState(null, "", explorerLink(this.#route));
  }

  /** @param {string} id */
  async #openItem(id) {
    this.#navigate({ item: id, pair: "" });
    this.#list.draw(this.#listed, id);
    this.#list.reveal();
    await this.#load();
    if (!this.#pane.querySelector("mark.current")) revealReader();
  }

  /** @param {Pair | undefined} pair */
  #openPair(pair) {
    if (!pair || !this.#shown) return;
    this.#navigate({ item: this.#shown.detail.id, pair: pairKey(pair) });
    this.#drawPair(this.#shown.detail, this.#shown.offered, pair);
  }

  /** @param {boolean} quietly keeps the old list up until a search ends */
  async #filter(quietly = false) {
    const search = ++this.#searches;
    const candidates = select(this.#data, this.#route);
    drawFilters(pairChoices(this.#data), this.#route);
    [this.#stale, this.#failure, this.#searching] = [false, "", searchPattern(this.#route.text) !== null];
    if (!this.#searching) return this.#setListed(candidates, "");

    /** @type {Map<string, string[]>} */
    const found = new Map();
    const matches = () => withHits(candidates, found, this.#route);
    if (!quietly) this.#setListed([], "searching");
    try {
      for await (const { hits, progress } of scanItems(this.#store, candidates.map(({ item }) => item), this.#route.text)) {
        if (search !== this.#searches) return;
        for (const [id, lacking] of hits) found.set(id, lacking);
        if (!quietly && progress < 1) this.#setListed(matches(), `searching, ${Math.round(progress * 100)}%`);
      }
    } catch (error) {
      if (search === this.#searches) this.#failure = `The search failed: ${errorText(error)}.`;
    }
    if (search !== this.#searches) return;
    this.#searching = false;
    this.#setListed(matches(), "");
    if (this.#stale) this.#filter(true);
  }

  /**
   * @param {Selected[]} listed
   * @param {string} remark
   */
  #setListed(listed, remark) {
    const before = this.#openId;
    this.#listed = listed;
    // With no other filter, a search finds items.
    const pairs = this.#route.text.trim() && !choosesPairs(this.#route) ? "" : `${counted(sum(listed.map((entry) => entry.pairs.length)), "pair")} in `;
    const status = byId("filter-status");
    status.textContent = this.#failure || `${pairs}${counted(listed.length, "item")} · ${remark || "worst first"}`;
    status.setAttribute("aria-busy", String(this.#searching));
    this.#list.draw(listed, this.#openId);
    if (!this.#searching || !this.#shown || before !== this.#openId) this.#load();
  }

  async #load() {
    const load = ++this.#loads;
    const item = this.#data.items.find(({ id }) => id === this.#openId);
    if (!item) {
      if (this.#route.item) return this.#drawNote(`This run has no item “${this.#route.item}”.`);
      if (this.#data.items.length === 0) return this.#drawNote("This run has no items yet.");
      return this.#drawNote(this.#failure || (this.#searching ? "Searching…" : "No item matches these filters."));
    }
    if (!this.#shown) this.#drawNote("Loading…");
    try {
      const detail = await this.#store.detail(item.id, item.chunk);
      if (load !== this.#loads) return;
      const offered = this.#offered(detail);
      const pair = choosePair(detail, offered, this.#route);
      if (pair) this.#drawPair(detail, offered, pair);
      else this.#drawNote("This item has no replies yet.");
    } catch (error) {
      if (load === this.#loads) this.#drawNote(`Could not load this item: ${errorText(error)}.`);
    }
  }

  /**
   * The pairs that the filters choose, and one that the reader is at. A claim's floor is part of the first pair.
   * @param {Detail} detail
   */
  #offered(detail) {
    const chosen = this.#listed.find(({ id }) => id === detail.id)?.pairs.map(pairKey) ?? [];
    const offered = detail.pairs.filter((pair) => [...chosen, this.#route.pair].includes(pairKey(pair)));
    return choosesPairs(this.#route) && offered.length > 0 ? offered : detail.pairs;
  }

  /** @param {string} text */
  #drawNote(text) {
    this.#shown = null;
    fill(this.#pane, emptyNote(text));
  }

  /**
   * @param {Detail} detail
   * @param {Pair[]} offered
   * @param {Pair} pair
   */
  #drawPair(detail, offered, pair) {
    const { title, summary, meanings } = this.#data;
    const reading = {
      search: searchPattern(this.#route.text),
      meanings: meanings[detail.type] ?? {},
      showsFloor: this.#route.kind === "noise",
      turn: Number(this.#route.turn) || undefined,
      isInvalid: isInvalid(summary.health),
    };
    const others = offered.length < detail.pairs.length &&
      el("a", { href: explorerLink({ item: detail.id, pair: pairKey(pair) }) }, `All ${detail.pairs.length} pairs`);
    const tabs = [repeatTabs(offered, pair), others];
    // Redrawing the same pair would drop the reader's place and selection, when only other repeats have come in.
    const content = JSON.stringify([detail.id, pair, detail.claim, this.#route.text, reading.showsFloor, reading.turn, reading.isInvalid]);
    const drawnTabs = content === this.#shown?.content && this.#pane.querySelector(".repeats");
    this.#shown = { detail, offered, pair, content };
    if (drawnTabs) return patch(drawnTabs, tabs);

    const wasOnTabs = document.activeElement?.closest(".repeats");
    fill(this.#pane,
      itemHeader(detail, pairLink({ item: detail.id, pair: pairKey(pair) }), `${title}, judged by ${summary.judge} · ${summary.run}`),
      transcript(detail, pair, tabs, reading));
    showCurrentTab(this.#pane, Boolean(wasOnTabs));
    reveal(this.#pane.querySelector(".prose mark.hit") ?? this.#pane.querySelector("mark.hit"));
  }
}
