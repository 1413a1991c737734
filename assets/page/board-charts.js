// The paper's two analyses: D@1 against size, and open against closed models.
import { axisLabel, chartFigure, chartPoint, chartX, chartY, pointNames, seriesGroup, seriesKey, uprightName } from "page/chart.js";
import { el, svg } from "page/dom.js";
import { counted, percent, sum } from "page/format.js";

/** @typedef {BoardRow & {d1: NonNullable<Figure>}} RatedRow */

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
      members.map((row) => chartPoint(row.title, row.d1, x(row.power), series)));
  });
  const names = pointNames(rows.map((row) => ({ name: row.title, x: x(row.power), y: chartY(row.d1.value) })));
  const legend = families.map((family, series) => seriesKey(series, family ?? "No family given"));
  return chartFigure("size", "D@1 against size", [ticks, axisLabel(chartX(0.5), 42, "Billions of parameters, log scale"), lines, names], legend);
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
    /** @param {number} index */
    const x = (index) => chartX(start + (width * (index + 0.5)) / rows.length);
    return [
      name,
      axisLabel(middle, 42, `${counted(rows.length, "model")}, mean ${percent(mean)}`),
      svg("line", { class: "mean", x1: chartX(start), x2: chartX(start + width), y1: chartY(mean), y2: chartY(mean) }),
      seriesGroup(series, rows.map((row, index) => chartPoint(row.title, row.d1, x(index), series))),
      rows.map((row, index) => uprightName(row.title, x(index), chartY(row.d1.value))),
    ];
  });
  return chartFigure("openness", "D@1, open against closed", groups, "One mark per model, in order of rate. The dashed line is the mean.");
}

/**
 * Each chart is left out when no model has the facts it needs.
 * @param {BoardRow[]} rows
 */
export function boardCharts(rows) {
  const rated = rows.flatMap((row) => (row.d1 && !row.unranked ? [{ ...row, d1: row.d1 }] : []));
  const charts = [sizeChart(rated), opennessChart(rated)];
  return charts.some(Boolean) && el("div", "columns", charts);
}
