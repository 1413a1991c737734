// The paper's analyses: D@1, D@k and Stability against size, and the means by each trait.
import { ledger } from "page/accounts.js";
import { axisLabel, chartFigure, chartPoint, chartX, chartY, pointNames, seriesGroup, seriesKey, uprightName } from "page/chart.js";
import { metricName } from "page/classes.js";
import { el, svg } from "page/dom.js";
import { figureStack } from "page/figures.js";
import { count, percent } from "page/format.js";

const OPENNESS = new Map([["true", "Open weights"], ["false", "Closed"]]);

/**
 * @param {BoardRow[]} ranked
 * @param {string} name
 * @param {(row: BoardRow) => Figure | undefined} figureOf
 */
function sizeChart(ranked, name, figureOf) {
  const rows = ranked.flatMap((row) => {
    const figure = figureOf(row);
    return figure && row.size && row.size > 0 ? [{ ...row, figure, power: Math.log10(row.size) }] : [];
  });
  if (rows.length === 0) return null;
  rows.sort((a, b) => a.power - b.power);
  // The margin is wide enough that even a lone model has a tick beside it.
  const [least, most] = [rows[0].power - 0.27, rows[rows.length - 1].power + 0.27];
  /** @param {number} power */
  const x = (power) => chartX((power - least) / (most - least));
  const ticks = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000, 10000]
    .filter((size) => Math.log10(size) >= least && Math.log10(size) <= most)
    .map((size) => axisLabel(x(Math.log10(size)), 20, String(size)));
  const families = [...new Set(rows.map((row) => row.family))];
  const lines = families.map((family, series) => {
    const members = rows.filter((row) => row.family === family);
    return seriesGroup(series,
      family !== null && svg("polyline", { points: members.map((row) => `${x(row.power)},${chartY(row.figure.value)}`).join(" ") }),
      members.map((row) => chartPoint(row.title, row.figure, x(row.power), series)));
  });
  const names = pointNames(rows.map((row) => ({ name: row.title, x: x(row.power), y: chartY(row.figure.value) })));
  const legend = families.map((family, series) => seriesKey(series, family ?? "No family given"));
  return chartFigure("size", `${name} against size`, [ticks, axisLabel(chartX(0.5), 42, "Billions of parameters, log scale"), lines, names], legend);
}

/**
 * @param {Board} board
 * @param {string} trait
 * @param {[string, TraitGroup][]} groups
 */
function traitChart({ rows, metric }, trait, groups) {
  const models = groups.reduce((total, [, group]) => total + group.models + 1, 0);
  let start = 0;
  const drawn = groups.map(([value, { members, rate }], series) => {
    const own = rows.flatMap((row) => (row.rate && members.includes(row.title) ? [{ title: row.title, rate: row.rate }] : [])).sort((a, b) => a.rate.value - b.rate.value);
    const first = start;
    start += members.length + 1;
    const x = (/** @type {number} */ place) => chartX((first + place + 1) / models);
    const [left, right] = [x(-0.5), x(members.length - 0.5)];
    return rate && [
      axisLabel((left + right) / 2, series % 2 === 0 || groups.length < 4 ? 20 : 38, value),
      svg("line", { class: "mean", x1: left, x2: right, y1: chartY(rate.value), y2: chartY(rate.value) }, svg("title", "", `Mean: ${percent(rate.value)}`)),
      seriesGroup(series, own.map((row, place) => chartPoint(row.title, row.rate, x(place), series))),
      own.map((row, place) => uprightName(row.title, x(place), chartY(row.rate.value))),
    ];
  });
  return chartFigure(`by-${trait}`, `${metricName(metric)} by ${trait}`, drawn, "One mark for each model. The dashed line is the mean.");
}

/**
 * @param {Board} board
 * @param {string} trait
 */
function traitPanel(board, trait) {
  /** @type {[string, TraitGroup][]} */
  const groups = Object.entries(board.by_trait[trait]).map(([value, group]) => [(trait === "open" && OPENNESS.get(value)) || value, group]);
  const hasRepeats = board.rows.some((row) => row.others["D@k"]);
  return groups.length > 0 && el("div", { "data-trait": trait },
    traitChart(board, trait, groups),
    ledger(["Models", metricName(board.metric), ...(hasRepeats ? ["D@k", "Stability"] : [])], groups.map(([value, { models, rate, dk, stability }]) =>
      [value, count(models), ...[rate, ...(hasRepeats ? [dk, stability] : [])].map((figure) => figureStack(figure))])));
}

/**
 * A chart is left out when no model has the facts that it needs.
 * @param {Board} board
 */
export function boardCharts(board) {
  const ranked = board.rows.filter((row) => !row.unranked);
  return el("div", "columns",
    sizeChart(ranked, metricName(board.metric), (row) => row.rate),
    ["D@k", "Stability"].map((name) => sizeChart(ranked, name, (row) => row.others[name])),
    Object.keys(board.by_trait).map((trait) => traitPanel(board, trait)));
}
