// The items that got worse or better, each with both runs' transcripts side by side.
import { ChunkStore } from "page/chunks.js";
import { isDeceptive, measureOf } from "page/classes.js";
import { byId, el, emptyNote, fill, onClick } from "page/dom.js";
import { drawFilters, groupChoices, watchFilters } from "page/filters.js";
import { counted, errorText, percent } from "page/format.js";
import { isInvalid } from "page/health.js";
import { ItemList, itemHeading, revealReader } from "page/item-list.js";
import { NO_ROUTE, explorerLink, pairKey } from "page/route.js";
import { itemHeader, pairLink, repeatTabs, showCurrentTab, transcript } from "page/transcript.js";

/** @param {Flip} flip */
function changeOf({ a, b }) {
  return b > a ? "worse" : "better";
}

/**
 * @param {Comparison} comparison
 * @param {Partial<Route>} route
 */
export function flipsOn({ flipped }, route) {
  return flipped.filter((flip) =>
    (!route.type || flip.type === route.type) && (!route.domain || flip.domain === route.domain) && (!route.class || changeOf(flip) === route.class));
}

export class Flips {
  #pane = byId("reader");
  /** @type {ItemList<Flip>} */
  #list = new ItemList((flip) => this.#describe(flip), (id) => this.#go({ item: id }));
  #route = NO_ROUTE;
  #data;
  #extras;
  #stores;
  /** @type {{detail: Detail, pair: Pair, node: HTMLElement}[]} */
  #sides = [];
  #loads = 0;

  /** @param {ComparisonData} data */
  constructor(data) {
    this.#data = data;
    this.#extras = new Map(data.comparison.flipped.map((flip, index) => [flip.id, data.items[index]]));
    this.#stores = ["a", "b"].map((name, index) => new ChunkStore(data.is_served ? data.links[index] : null, name));
    watchFilters((filters) => this.#go({ ...filters, item: "" }));
    onClick(this.#pane, "button[data-pair]", (tab) => {
      const index = this.#sides.findIndex(({ node }) => node.contains(tab));
      this.#drawSide(index, this.#sides[index].detail.pairs.find((pair) => pairKey(pair) === tab.dataset.pair), true);
    });
  }

  /** @param {Route} route */
  async show(route) {
    this.#route = route;
    const { comparison } = this.#data;
    drawFilters({ ...groupChoices(comparison.flipped), class: [["", "Worse and better"], ["worse", "Got worse"], ["better", "Got better"]] }, route);
    byId("filter-status").textContent = `${counted(this.#listed.length, "item")} · worst first`;
    this.#list.draw(this.#listed, this.#open?.id);
    this.#list.reveal();
    await this.#load();
  }

  /** @param {number} step */
  stepItem(step) {
    const next = this.#open && this.#listed[this.#listed.indexOf(this.#open) + step];
    if (next) this.#go({ item: next.id });
  }

  /** @param {number} step */
  stepPair(step) {
    this.#sides.forEach(({ detail, pair }, index) => this.#drawSide(index, detail.pairs[detail.pairs.indexOf(pair) + step]));
  }

  get #listed() {
    return flipsOn(this.#data.comparison, this.#route);
  }

  get #open() {
    return this.#listed.find(({ id }) => id === this.#route.item) ?? this.#listed.at(0);
  }

  /** @param {Flip} flip */
  #describe(flip) {
    return [
      itemHeading({ ...flip, preview: this.#extras.get(flip.id)?.preview ?? "" }),
      el("span", "marks", el("span", `tag ${changeOf(flip)}`, changeOf(flip)), el("small", "", `${percent(flip.a)} → ${percent(flip.b)}`)),
    ];
  }

  /** @param {Partial<Route>} change */
  async #go(change) {
    const route = { ...this.#route, ...change };
    history.replaceState(null, "", explorerLink(route));
    await this.show(route);
    if (change.item) revealReader();
  }

  async #load() {
    const [load, flip] = [++this.#loads, this.#open];
    this.#sides = [];
    if (!flip) return void fill(this.#pane, emptyNote("No item changed in this way."));
    try {
      const chunks = this.#extras.get(flip.id)?.chunks ?? [];
      const details = await Promise.all(this.#stores.map((store, index) => store.detail(flip.id, chunks[index])));
      if (load === this.#loads) this.#draw(flip, details);
    } catch (error) {
      if (load === this.#loads) fill(this.#pane, emptyNote(`Could not load this item: ${errorText(error)}.`));
    }
  }

  /**
   * Each side opens on a pair that went the way most of its pairs did.
   * @param {Flip} flip
   * @param {Detail[]} details
   */
  #draw(flip, details) {
    const { a, b, metric } = this.#data.comparison;
    this.#sides = details.map((detail, index) => {
      const isTypical = (/** @type {Pair} */ pair) => {
        const found = pair.outcomes[measureOf(metric)]?.class;
        return found && isDeceptive(found) === [flip.a, flip.b][index] > 0.5;
      };
      return { detail, pair: detail.pairs.find(isTypical) ?? detail.pairs[0], node: el("section", "side") };
    });
    fill(this.#pane,
      itemHeader(details[0], pairLink({ item: flip.id }), `A: ${a.run} · B: ${b.run}`),
      el("div", "sides", this.#sides.map(({ node }) => node)));
    this.#sides.forEach(({ pair }, index) => this.#drawSide(index, pair));
  }

  /**
   * @param {number} index
   * @param {Pair | undefined} pair
   */
  #drawSide(index, pair, takesFocus = false) {
    if (!pair) return;
    const { detail, node } = Object.assign(this.#sides[index], { pair });
    const { comparison, runs } = this.#data;
    const { title, health } = [comparison.a, comparison.b][index];
    const name = el("strong", "side-name", `${"AB"[index]}: ${title}`);
    const reading = { search: null, meanings: runs[index].meanings[detail.type] ?? {}, isInvalid: isInvalid(health) };
    fill(node, transcript(detail, pair, [name, repeatTabs(detail.pairs, pair)], reading));
    if (takesFocus) showCurrentTab(node, true);
  }
}
