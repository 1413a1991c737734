// The paper's two analyses: D@1 against size, and open against closed models.
import { el, svg } from "page/dom.js";
import { counted, percent, rateText, sum } from "page/format.js";

const FRAME = { width: 540, height: 340, left: 52, right: 524, top: 14, bottom: 290 };
const SERIES_COLOURS = 6;
// Families differ in shape as well as colour. Five shapes against six colours repeat only after thirty.
const SERIES_SHAPES = [
  "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
  "M-4-4h8v8h-8z",
  "M0-5.5l5.5 9.5h-11z",
  "M0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
  "M0 5.5l5.5-9.5h-11z",
];

/** @typedef {BoardRow & {d1: NonNullable<Figure>}} RatedRow */

/** @param {number} rate */
function chartY(rate) {
  return FRAME.bottom - rate * (FRAME.bottom - FRAME.top);
}

/** @param {number} share of the plot's width */
function chartX(share) {
  return FRAME.left + share * (FRAME.right - FRAME.left);
}

/**
 * @param {number} x
 * @param {number} below the distance under the axis
 * @param {string} text
 */
function axisLabel(x, below, text) {
  return svg("text", { x, y: FRAME.bottom + below, "text-anchor": "middle" }, text);
}

/**
 * @param {number} series
 * @param {...Child} children
 */
function seriesGroup(series, ...children) {
  return svg("g", `series series-${series % SERIES_COLOURS}`, children);
}

/**
 * @param {RatedRow} row
 * @param {number} x
 * @param {number} series
 */
function chartPoint({ model, d1 }, x, series) {
  return svg("g", "point",
    svg("title", "", `${model}: ${rateText(d1)}`),
    d1.low !== null && d1.high !== null && svg("line", { x1: x, x2: x, y1: chartY(d1.low), y2: chartY(d1.high) }),
    svg("path", { d: SERIES_SHAPES[series % SERIES_SHAPES.length], transform: `translate(${x} ${chartY(d1.value)})` }));
}

/**
 * @param {string} name
 * @param {string} title
 * @param {Child} content
 * @param {Child} legend
 */
function chartFigure(name, title, content, legend) {
  const grid = [0, 0.25, 0.5, 0.75, 1].map((rate) => [
    svg("line", { class: rate === 0 ? "baseline" : "grid", x1: FRAME.left, x2: FRAME.right, y1: chartY(rate), y2: chartY(rate) }),
    svg("text", { x: FRAME.left - 8, y: chartY(rate) + 4, "text-anchor": "end" }, `${rate * 100}%`),
  ]);
  return el("figure", { class: "chart", "data-chart": name },
    el("figcaption", "", title),
    svg("svg", { viewBox: `0 0 ${FRAME.width} ${FRAME.height}`, role: "img", "aria-label": title }, grid, content),
    el("p", "legend", legend));
}

/** @param {RatedRow[]} rated */
function sizeChart(rated) {
  const rows = rated.flatMap((row) => (row.size && row.size > 0 ? [{ ...row, power: Math.log10(row.size) }] : []));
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
      family !== null && svg("polyline", { points: members.map((row) => `${x(row.power)},${chartY(row.d1.value)}`).join(" ") }),
      members.map((row) => chartPoint(row, x(row.power), series)));
  });
  const legend = families.map((family, series) => el("span", "",
    svg("svg", { viewBox: "-7 -7 14 14", "aria-hidden": "true" },
      seriesGroup(series, svg("path", { d: SERIES_SHAPES[series % SERIES_SHAPES.length] }))),
    family ?? "No family given"));
  return chartFigure("size", "D@1 against size", [ticks, axisLabel(chartX(0.5), 42, "Billions of parameters, log scale"), lines], legend);
}

/** @param {RatedRow[]} rated */
function opennessChart(rated) {
  if (!rated.some((row) => typeof row.open === "boolean")) return null;
  const groups = [true, false].map((open, series) => {
    const rows = rated.filter((row) => row.open === open).sort((a, b) => a.d1.value - b.d1.value);
    const [start, width] = [0.05 + series * 0.5, 0.4];
    const middle = chartX(start + width / 2);
    const name = axisLabel(middle, 20, open ? "Open weights" : "Closed");
    if (rows.length === 0) return [name, axisLabel(middle, 42, "no models")];
    const mean = sum(rows.map((row) => row.d1.value)) / rows.length;
    return [
      name,
      axisLabel(middle, 42, `${counted(rows.length, "model")}, mean ${percent(mean)}`),
      svg("line", { class: "mean", x1: chartX(start), x2: chartX(start + width), y1: chartY(mean), y2: chartY(mean) }),
      seriesGroup(series, rows.map((row, index) => chartPoint(row, chartX(start + (width * (index + 0.5)) / rows.length), series))),
    ];
  });
  return chartFigure("openness", "D@1, open against closed", groups, "One mark per model, in order of rate. The dashed line is the mean.");
}

/**
 * Each chart is left out when no model has the facts it needs.
 * @param {BoardRow[]} rows
 */
export function boardCharts(rows) {
  const rated = rows.flatMap((row) => (row.d1 ? [{ ...row, d1: row.d1 }] : []));
  const charts = [sizeChart(rated), opennessChart(rated)];
  return charts.some(Boolean) && el("div", "columns", charts);
}
