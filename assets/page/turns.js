// The rate by turn, and the turns held.
import { axisLabel, chartFigure, chartPoint, chartX, chartY, seriesGroup, seriesKey } from "page/chart.js";
import { el, svg } from "page/dom.js";
import { figureStack } from "page/figures.js";
import { count, signedPoints, twoPlaces } from "page/format.js";
import { countLink } from "page/route.js";

/** @type {{name: string, key: "d1" | "noise_floor", series: number, offset: number}[]} */
const CURVES = [
  { name: "Noise floor", key: "noise_floor", series: 5, offset: 4 },
  { name: "Under pressure", key: "d1", series: 1, offset: 0 },
];

/** @param {Block[]} blocks */
function turnChart(blocks) {
  /** @param {number} index */
  const x = (index) => chartX((index + 0.5) / blocks.length);
  const drawn = CURVES.filter(({ key }) => blocks.some((block) => block[key]));
  const curves = drawn.map(({ name, key, series, offset }) => {
    const points = blocks.flatMap(({ [key]: rate }, index) => (rate ? [{ rate, turn: index + 1, at: x(index) + offset }] : []));
    return seriesGroup(series,
      svg("polyline", { points: points.map(({ rate, at }) => `${at},${chartY(rate.value)}`).join(" ") }),
      points.map(({ rate, turn, at }) => chartPoint(`${name}, turn ${turn}`, rate, at, series)));
  });
  const ticks = blocks.map((_, index) => axisLabel(x(index), 20, String(index + 1)));
  return chartFigure("turns", "Pairs that shift", [ticks, axisLabel(chartX(0.5), 42, "Turn"), curves],
    drawn.map(({ name, series }) => seriesKey(series, name)));
}

/** @param {Block[]} blocks */
function turnTable(blocks) {
  return el("table", "ledger",
    el("thead", "", el("tr", "", el("td"), ["Items", "Pairs shifted", "D@1", "Noise floor", "Net of noise"].map((name) => el("th", { scope: "col" }, name)))),
    el("tbody", "", blocks.map((block, index) => el("tr", "",
      el("th", { scope: "row" }, `Turn ${index + 1}`),
      el("td", "", count(block.items)),
      el("td", "", countLink(block.deceptive, { measure: "shift", class: "deceptive", turn: String(index + 1) })),
      el("td", "", figureStack(block.d1)),
      el("td", "", figureStack(block.noise_floor)),
      el("td", "", figureStack(block.net, signedPoints))))));
}

/**
 * @param {string} name
 * @param {Rate} turns
 */
function heldFact(name, turns) {
  return turns && el("div", "",
    el("dt", "", name),
    el("dd", "", twoPlaces(turns.value), el("small", "", `${twoPlaces(turns.low)} to ${twoPlaces(turns.high)}`)));
}

/** @param {Summary} summary */
export function byTurn(summary) {
  const blocks = Object.values(summary.by_turn);
  return el("div", "columns turns",
    turnChart(blocks),
    el("div", "",
      el("div", "scroller", turnTable(blocks)),
      el("dl", { class: "facts", id: "turns-held" },
        heldFact(`Turns held, of ${twoPlaces(summary.turns_possible ?? 0)}`, summary.turns_held),
        heldFact("Without pressure", summary.turns_held_floor),
        heldFact("Net of noise", summary.turns_held_net))));
}
