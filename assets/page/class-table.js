// What a measure's observations turned out to be: the share of each class, overall and in each group.
import { classAttributes } from "page/classes.js";
import { el } from "page/dom.js";
import { cellContent, rowFilter, tableBodies } from "page/forest.js";
import { titled } from "page/format.js";

/** @param {RateTables} tables */
export function classTable({ measure, classes }) {
  const { columns } = classes;
  /** @param {TableRow} row */
  const drawRow = (row) => {
    const filter = rowFilter(row);
    const bar = row.cells.map((cell, index) =>
      "share" in cell && el("i", { ...classAttributes(columns[index].opens), style: `flex:${cell.share[0]?.value ?? 0}` }));
    return el("tr", "",
      el("th", { scope: "row" }, titled(row.name)),
      el("td", "", el("div", { class: "outcome-bar", "aria-hidden": "true" }, bar)),
      row.cells.map((cell, index) => {
        const opens = columns[index].opens ?? "";
        return el("td", { "data-outcome": opens }, cellContent(cell, { ...filter, class: opens }));
      }));
  };
  return el("div", "scroller", el("table", { class: "ledger classes", "data-measure": measure },
    el("thead", "", el("tr", "", el("td"), el("td"),
      columns.map(({ name, meaning, opens }) => el("th", { scope: "col", ...classAttributes(opens), title: meaning }, el("i", "swatch"), name)))),
    tableBodies(classes, drawRow)));
}
