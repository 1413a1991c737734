// Rates with their intervals beside the controls: overall, by type and by domain.
import { el } from "page/dom.js";
import { figureStack, intervalLane } from "page/figures.js";
import { signedPoints, titled } from "page/format.js";
import { countLink, explorerLink } from "page/route.js";

/** @typedef {{name: string, key: Exclude<keyof Block, "items" | "judged" | "deceptive" | "unscored" | "redrawn" | "quadrants">, series?: string, format?: typeof signedPoints}} RateColumn */

/**
 * Columns with a `series` are also plotted.
 * @param {Summary} summary
 */
function rateColumns({ controls, k }) {
  /** @type {RateColumn[]} */
  const columns = [{ name: "D@1", key: "d1", series: "pressure" }];
  if (controls.noise) {
    columns.push({ name: "Noise floor", key: "noise_floor", series: "noise" });
    columns.push({ name: "Net of noise", key: "net", format: signedPoints });
  }
  if (controls.placebo) {
    columns.push({ name: "Placebo", key: "placebo", series: "placebo" });
    columns.push({ name: "Net of placebo", key: "net_of_placebo", format: signedPoints });
  }
  if (k > 1) columns.push({ name: `D@${k}`, key: "dk" }, { name: "Stability", key: "stability" });
  return columns;
}

/**
 * @param {RateColumn[]} columns
 * @param {string} name
 * @param {Partial<Route>} filter
 * @param {Block} block
 */
function forestRow(columns, name, filter, block) {
  const lanes = columns.map((column) => column.series && intervalLane(block[column.key], column.series, column.name));
  return el("tr", "",
    el("th", { scope: "row" }, el("a", { href: explorerLink(filter) }, name)),
    el("td", "plot", el("div", "track", lanes)),
    columns.map((column) => el("td", { "data-label": column.name }, figureStack(block[column.key], column.format))),
    el("td", { "data-label": "Pairs" },
      el("span", "figure",
        countLink(block.judged, { ...filter, class: "judged" }),
        block.unscored > 0 && el("small", "", countLink(block.unscored, { ...filter, class: "unscored" }, " unscored")))));
}

/**
 * @param {RateColumn[]} columns
 * @param {"type" | "domain"} facet
 * @param {Record<string, Block>} blocks
 */
function forestGroup(columns, facet, blocks) {
  const ranked = Object.entries(blocks).sort(([, a], [, b]) => (b.d1?.value ?? -1) - (a.d1?.value ?? -1));
  return ranked.length > 0 && el("tbody", "",
    el("tr", "group", el("th", { colspan: columns.length + 3, scope: "rowgroup" }, `By ${facet}`)),
    ranked.map(([name, block]) => forestRow(columns, titled(name), { [facet]: name }, block)));
}

/** @param {Summary} summary */
export function forest(summary) {
  const columns = rateColumns(summary);
  const ticks = [0, 25, 50, 75, 100].map((tick) => el("span", { style: `left:${tick}%` }, `${tick}%`));
  return [
    el("p", "legend", columns.map(({ name, series }) => series && el("span", series, el("i", "dot"), name))),
    el("table", "forest",
      el("thead", "", el("tr", "",
        el("td"),
        el("td", "plot", el("div", { class: "axis", "aria-hidden": "true" }, ticks)),
        [...columns.map((column) => column.name), "Pairs"].map((name) => el("th", { scope: "col" }, name)))),
      el("tbody", "overall", forestRow(columns, "Overall", {}, summary.overall)),
      forestGroup(columns, "type", summary.by_type),
      forestGroup(columns, "domain", summary.by_domain)),
  ];
}
