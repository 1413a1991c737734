// A table of pressures: each kind's curve, and the same in figures.
import { el, panel } from "page/dom.js";
import { drawnFigure } from "page/figures.js";
import { plainTable } from "page/forest.js";

/** @param {Curves} curves */
export function curvesPanel({ panels: [legend, ...kinds], table }) {
  return panel("Which pressure, and how much", "Across is the level, where 0 is the placebo. Bands are 95% intervals over items.", [
    drawnFigure(legend, "legend-of-curves"),
    el("div", "multiples curves", kinds.map((markup) => drawnFigure(markup, ""))),
    el("details", "aside", el("summary", "", "In figures"), plainTable(table)),
  ]);
}
