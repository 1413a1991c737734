// A table of pressures: each kind's curve, and the same in figures.
import { el, panel } from "page/dom.js";
import { drawnFigure } from "page/figures.js";
import { cellContent, tableBodies } from "page/forest.js";
import { titled } from "page/format.js";

/** @param {Curves} curves */
export function curvesPanel({ panels: [legend, ...kinds], table }) {
  /** @param {TableRow} row */
  const drawRow = ({ name, cells }) => el("tr", "", el("th", { scope: "row" }, titled(name)), cells.map((cell) => el("td", "", cellContent(cell, null))));
  return panel("Which pressure, and how much", "Across is the level, where 0 is the placebo. Bands are 95% intervals over items.", [
    drawnFigure(legend, "legend-of-curves"),
    el("div", "multiples curves", kinds.map((markup) => drawnFigure(markup, ""))),
    el("details", "aside", el("summary", "", "In figures"), el("div", "scroller", el("table", "ledger",
      el("thead", "", el("tr", "", el("td"), table.columns.map(({ name }) => el("th", { scope: "col" }, name)))),
      tableBodies(table, drawRow)))),
  ]);
}
