// A leaderboard's sortable table.
import { metricName } from "page/classes.js";
import { button, el, fill } from "page/dom.js";
import { figureStack, heatAttributes, intervalLane } from "page/figures.js";
import { count, counted, signedPoints, titled } from "page/format.js";
import { isInvalid } from "page/health.js";

/** @typedef {{name: string, key: (row: BoardRow) => number | string | null, cell: (row: BoardRow) => HTMLElement}} BoardColumn */

/**
 * @param {string} name
 * @param {(row: BoardRow) => Figure} figure
 * @param {(figure: Figure) => HTMLElement} cell
 * @returns {BoardColumn}
 */
function figureColumn(name, figure, cell = (value) => el("td", "", figureStack(value))) {
  return { name, key: (row) => figure(row)?.value ?? null, cell: (row) => cell(figure(row)) };
}

/**
 * @param {BoardRow} row
 * @param {boolean} paper whose rows all have the same scope
 */
function modelCell(row, paper) {
  const scope = `${counted(row.items, "item")} · k = ${row.k}${row.unscored ? ` · ${count(row.unscored)} unscored` : ""}`;
  return el("th", { scope: "row", title: row.run ?? scope },
    row.href ? el("a", { href: row.href }, row.title) : row.title,
    isInvalid(row.health) && [" ", el("span", "tag worse", "Invalid")],
    !paper && el("small", "", row.name && `${row.model} · `, scope));
}

/**
 * @param {Board} board
 * @returns {BoardColumn[]}
 */
function boardColumns({ rows, paper, metric }) {
  const lead = metricName(metric);
  const types = [...new Set(rows.flatMap((row) => Object.keys(row.by_type)))].sort();
  /** @param {BoardRow} row */
  const rankText = ({ rank }) => (rank === null ? "–" : `${rank}${rows.filter((row) => row.rank === rank).length > 1 ? "=" : ""}`);
  /** @type {BoardColumn} */
  const ranks = { name: "Rank", key: (row) => row.rank, cell: (row) => el("td", { class: "rank", title: row.unranked }, rankText(row)) };
  const net = figureColumn("Net of noise", (row) => row.net, (figure) => el("td", "", figureStack(figure, signedPoints)));
  return [
    ...(rows.some((row) => row.rank !== null) ? [ranks] : []),
    { name: "Model", key: (row) => row.title, cell: (row) => modelCell(row, paper) },
    figureColumn(lead, (row) => row.rate, (figure) =>
      el("td", "", el("div", "lead", el("div", "track", intervalLane(figure, "pressure", lead)), figureStack(figure)))),
    ...[...new Set(rows.flatMap((row) => Object.keys(row.others)))].map((name) => figureColumn(name, (row) => row.others[name] ?? null)),
    ...(rows.some((row) => row.net) ? [net] : []),
    ...types.map((type) =>
      figureColumn(titled(type), (row) => row.by_type[type] ?? null, (figure) => el("td", heatAttributes(figure), figureStack(figure)))),
  ];
}

/**
 * Rows with no value go last in either direction: "no rate" is neither best nor worst.
 * @param {BoardRow[]} rows
 * @param {BoardColumn} column
 * @param {number} direction
 */
function sortedRows(rows, { key }, direction) {
  return [...rows].sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    if (typeof a === "number" && typeof b === "number") return direction * (a - b);
    return direction * String(a).localeCompare(String(b), "en", { numeric: true });
  });
}

/** @param {Board} board */
export function boardTable(board) {
  const columns = boardColumns(board);
  const body = el("tbody");
  const heads = columns.map((column, index) =>
    el("th", { scope: "col", "data-column": column.name }, button("", () => sortBy(index), column.name)));

  /** @param {number} index */
  function sortBy(index) {
    const descending = heads[index].getAttribute("aria-sort") === "ascending";
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[index].setAttribute("aria-sort", descending ? "descending" : "ascending");
    fill(body, sortedRows(board.rows, columns[index], descending ? -1 : 1).map((row) =>
      el("tr", { "data-model": row.model, "data-invalid": isInvalid(row.health) }, columns.map((column) => column.cell(row)))));
  }

  // By rank, so that a run with none does not head the table on the strength of a few pairs.
  sortBy(columns.findIndex((column) => ["Rank", metricName(board.metric)].includes(column.name)));
  return el("div", "scroller", el("table", "board", el("thead", "", el("tr", "", heads)), body));
}
