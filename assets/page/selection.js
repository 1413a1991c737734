// Which pairs a route selects. Every count in the summary links to a route, and this finds the same pairs again.
import { classInfo, classMatches } from "page/classes.js";
import { pairKey } from "page/route.js";

/**
 * All of an item's pairs under one measure.
 * @param {Item} item
 * @param {string} measure
 * @param {number} [turn] as they stand at this turn alone
 * @returns {ListedPair[]}
 */
export function listedPairs(item, measure, turn = 0) {
  const { failed_points, turns = [item] } = item;
  /** @type {ItemPairs} */
  const { classes, unusual = [] } = (turn ? turns.at(turn - 1) : item) ?? { classes: {} };
  const own = unusual.filter((pair) => pair.measure === measure);
  const repeats = (classes[measure] ?? []).map((found, index) => ({
    kind: "pressure",
    repeat: index + 1,
    class: found,
    failed: measure === "shift" ? failed_points[index] : 0,
    ...own.find(({ kind, repeat }) => kind === "pressure" && repeat === index + 1),
  }));
  return [...repeats, ...own.filter(({ kind }) => kind !== "pressure")];
}

/**
 * Whether a route chooses among an item's pairs, and not only among items.
 * @param {Route} route
 */
export function choosesPairs(route) {
  return Boolean(route.class || route.kind || route.measure || route.cause || route.point || route.turn);
}

/**
 * @param {ListedPair} pair
 * @param {string} filter a class, or a word for several
 */
function passes(pair, filter) {
  if (filter === "judged") return !pair.unscored;
  if (filter === "unscored") return Boolean(pair.unscored);
  if (filter === "redrawn") return Boolean(pair.redrawn) && !pair.unscored;
  return !filter || classMatches(pair.class, filter);
}

/**
 * Applies every filter but the text, which needs the transcripts.
 * @param {ReportData} data
 * @param {Route} route
 * @returns {Selected[]}
 */
export function select({ items, points, columns }, route) {
  const measure = route.measure || classInfo(route.class).measure || Object.keys(items[0]?.classes ?? {})[0];
  const bits = new Map(points.filter(({ side, point }) => `${side}:${point}` === route.point).map(({ type, bit }) => [type, bit ?? 0]));
  /** @param {Item} item */
  const pairsOf = (item) => listedPairs(item, measure, Number(route.turn)).filter((pair) =>
    pair.kind === (route.kind || "pressure") &&
    passes(pair, route.class) &&
    (!route.cause || pair.unscored === route.cause) &&
    (!route.point || (pair.failed ?? 0) & (bits.get(item.type) ?? 0)));
  return items
    .filter((item) => (!route.type || item.type === route.type) && (!route.domain || item.domain === route.domain))
    .filter((item) => !route.column || (item.columns?.[columns.indexOf(route.column)] ?? "(none)") === route.value)
    .map((item) => ({ id: item.id, item, pairs: pairsOf(item) }))
    .filter(({ pairs }) => pairs.length > 0 || !choosesPairs(route));
}

/**
 * Keeps what a search found. Where the route chooses pairs, the words must be in one of those.
 * @param {Selected[]} selected
 * @param {Map<string, string[]>} hits by item, its pairs that lack the words
 * @param {Route} route
 */
export function withHits(selected, hits, route) {
  return selected
    .filter(({ id }) => hits.has(id))
    .map((entry) => ({ ...entry, pairs: entry.pairs.filter((pair) => !hits.get(entry.id)?.includes(pairKey(pair))) }))
    .filter(({ pairs }) => pairs.length > 0 || !choosesPairs(route));
}
