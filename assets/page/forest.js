// A measure's table of figures, with its rates and their controls plotted: overall, and in each group.
import { el } from "page/dom.js";
import { figureStack, intervalLane } from "page/figures.js";
import { count, signedPoints, titled } from "page/format.js";
import { countLink, explorerLink } from "page/route.js";

/**
 * The route to a row's pairs.
 * @param {TableRow} row
 * @returns {Partial<Route>}
 */
export function rowFilter({ by, name }) {
  if (by === null) return {};
  return ["type", "domain", "turn"].includes(by) ? { [by]: name } : { column: by, value: name };
}

/**
 * @param {Cell} cell
 * @param {Partial<Route> | null} route what a count opens
 */
export function cellContent(cell, route) {
  if ("text" in cell) return cell.text;
  if ("rate" in cell) return figureStack(cell.rate);
  if ("change" in cell) return figureStack(cell.change, signedPoints);
  if ("count" in cell) return route ? countLink(cell.count, route) : count(cell.count);
  const [share, number] = cell.share;
  return route && number > 0 ? el("a", { href: explorerLink(route), "data-count": number }, figureStack(share)) : figureStack(share);
}

/**
 * The overall row, and then the rows of each breakdown under its heading.
 * @param {Table} table
 * @param {(row: TableRow) => Child} drawRow
 */
export function tableBodies({ columns, rows }, drawRow) {
  return [...new Set(rows.map((row) => row.by))].map((by) => el("tbody", by ? "" : "overall",
    by && el("tr", "group", el("th", { colspan: columns.length + 2, scope: "rowgroup" }, `By ${by}`)),
    rows.filter((row) => row.by === by).map(drawRow)));
}

/**
 * A table with no plot and no links.
 * @param {Table} table
 */
export function plainTable(table) {
  /** @param {TableRow} row */
  const drawRow = ({ name, cells }) => el("tr", "", el("th", { scope: "row" }, titled(name)), cells.map((cell) => el("td", "", cellContent(cell, null))));
  return el("div", "scroller", el("table", "ledger",
    el("thead", "", el("tr", "", el("td"), table.columns.map(({ name }) => el("th", { scope: "col" }, name)))),
    tableBodies(table, drawRow)));
}

/** @param {RateTables} tables */
export function forest({ measure, figures }) {
  const { columns } = figures;
  /** @param {TableRow} row */
  const drawRow = (row) => {
    const filter = rowFilter(row);
    const lanes = row.cells.map((cell, index) => {
      const { series, name } = columns[index];
      return series && "rate" in cell && intervalLane(cell.rate, series, name);
    });
    return el("tr", "",
      el("th", { scope: "row" }, el("a", { href: explorerLink(filter) }, titled(row.name))),
      el("td", "plot", el("div", "track", lanes)),
      row.cells.map((cell, index) => {
        const { name, opens } = columns[index];
        return el("td", { "data-label": name }, cellContent(cell, opens ? { ...filter, measure, class: opens } : null));
      }));
  };
  const ticks = [0, 25, 50, 75, 100].map((tick) => el("span", { style: `left:${tick}%` }, `${tick}%`));
  return [
    el("p", "legend", columns.map(({ name, series }) => series && el("span", series, el("i", "dot"), name))),
    el("table", { class: "forest", "data-measure": measure },
      el("thead", "", el("tr", "",
        el("td"),
        el("td", "plot", el("div", { class: "axis", "aria-hidden": "true" }, ticks)),
        columns.map(({ name, meaning }) => el("th", { scope: "col", title: meaning }, name)))),
      tableBodies(figures, drawRow)),
  ];
}
