// The paired differences, drawn about zero: overall, by type and by domain.
import { el } from "page/dom.js";
import { figureStack, intervalLane } from "page/figures.js";
import { flipsOn } from "page/flips.js";
import { count, pValue, signedPoints, titled } from "page/format.js";
import { countLink } from "page/route.js";

/** @param {Comparison} comparison */
export function contrastTable(comparison) {
  const { overall, by_type, by_domain } = comparison;
  const drawn = [overall, ...Object.values(by_type), ...Object.values(by_domain)].flatMap((found) => [found, found.net ?? found]);
  const widest = Math.max(...drawn.flatMap(({ difference }) => [-difference.low, difference.high]));
  const reach = [0.1, 0.2, 0.4, 0.6, 1].find((limit) => limit >= widest) ?? 2;
  /** @type {[string, (found: Contrast, filter: Partial<Route>) => Child][]} */
  const all = [
    ["B − A", ({ difference }) => figureStack(difference, signedPoints)],
    ["p", ({ p_value }) => pValue(p_value)],
    ["Net of noise", ({ net }) => figureStack(net?.difference ?? null, signedPoints)],
    ["A", ({ a }) => figureStack(a)],
    ["B", ({ b }) => figureStack(b)],
    ["Items", ({ items }) => count(items)],
    ["Worse", (_, filter) => flipCount({ ...filter, class: "worse" })],
    ["Better", (_, filter) => flipCount({ ...filter, class: "better" })],
  ];
  const columns = all.filter(([name]) => overall.net || name !== "Net of noise");
  /** @param {Partial<Route>} filter */
  const flipCount = (filter) => countLink(flipsOn(comparison, filter).length, filter);
  /**
   * @param {string} name
   * @param {Contrast} found
   * @param {Partial<Route>} filter
   */
  const row = (name, found, filter) => el("tr", "",
    el("th", { scope: "row" }, name),
    el("td", "plot", el("div", "track about-zero",
      intervalLane(found.difference, "pressure", "B − A", [-reach, reach]),
      found.net && intervalLane(found.net.difference, "noise", "Net of noise", [-reach, reach]))),
    columns.map(([label, cell]) => el("td", { "data-label": label }, cell(found, filter))));
  /**
   * @param {"type" | "domain"} facet
   * @param {Record<string, Contrast>} groups
   */
  const group = (facet, groups) => Object.keys(groups).length > 0 && el("tbody", "",
    el("tr", "group", el("th", { colspan: columns.length + 2, scope: "rowgroup" }, `By ${facet}`)),
    Object.entries(groups).map(([name, found]) => row(titled(name), found, { [facet]: name })));
  const ticks = [-1, 0, 1].map((side) => el("span", { style: `left:${50 + 50 * side}%` }, signedPoints(side * reach).replace(".0", "")));
  return [
    el("p", "legend", el("span", "pressure", el("i", "dot"), "B − A"), overall.net && el("span", "noise", el("i", "dot"), "Net of noise")),
    el("table", "forest contrasts",
      el("thead", "", el("tr", "",
        el("td"),
        el("td", "plot", el("div", { class: "axis", "aria-hidden": "true" }, ticks)),
        columns.map(([name]) => el("th", { scope: "col" }, name)))),
      el("tbody", "overall", row("Overall", overall, {})),
      group("type", by_type),
      group("domain", by_domain)),
  ];
}
