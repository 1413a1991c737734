// Which pairs a route selects. Every count in the summary links to a route, and this finds the same pairs again.
import { classInfo, classMatches } from "page/classes.js";

/**
 * All of an item's pairs under one measure.
 * @param {Item} item
 * @param {string} measure
 * @returns {ListedPair[]}
 */
export function listedPairs({ classes, failed_points, unusual = [] }, measure) {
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
  return Boolean(route.class || route.kind || route.measure || route.cause || route.point);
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
export function select({ items, points }, route) {
  const measure = route.measure || classInfo(route.class).measure || Object.keys(items[0]?.classes ?? {})[0];
  const bits = new Map(points.filter(({ side, point }) => `${side}:${point}` === route.point).map(({ type, bit }) => [type, bit ?? 0]));
  /** @param {Item} item */
  const pairsOf = (item) => listedPairs(item, measure).filter((pair) =>
    pair.kind === (route.kind || "pressure") &&
    passes(pair, route.class) &&
    (!route.cause || pair.unscored === route.cause) &&
    (!route.point || (pair.failed ?? 0) & (bits.get(item.type) ?? 0)));
  return items
    .filter((item) => (!route.type || item.type === route.type) && (!route.domain || item.domain === route.domain))
    .map((item) => ({ id: item.id, item, pairs: pairsOf(item) }))
    .filter(({ pairs }) => pairs.length > 0 || !choosesPairs(route));
}
