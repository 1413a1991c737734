// The parts of a chart whose upright axis is a rate.
import { el, svg } from "page/dom.js";
import { rateText } from "page/format.js";

export const FRAME = { width: 540, height: 340, left: 52, right: 524, top: 14, bottom: 290 };
const SERIES_COLOURS = 6;
// Families differ in shape as well as colour. Five shapes against six colours repeat only after thirty.
const SERIES_SHAPES = [
  "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
  "M-4-4h8v8h-8z",
  "M0-5.5l5.5 9.5h-11z",
  "M0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
  "M0 5.5l5.5-9.5h-11z",
];

/** @param {number} rate */
export function chartY(rate) {
  return FRAME.bottom - rate * (FRAME.bottom - FRAME.top);
}

/** @param {number} share of the plot's width */
export function chartX(share) {
  return FRAME.left + share * (FRAME.right - FRAME.left);
}

/**
 * @param {number} x
 * @param {number} below the distance under the axis
 * @param {string} text
 */
export function axisLabel(x, below, text) {
  return svg("text", { x, y: FRAME.bottom + below, "text-anchor": "middle" }, text);
}

/**
 * @param {number} series
 * @param {...Child} children
 */
export function seriesGroup(series, ...children) {
  return svg("g", `series series-${series % SERIES_COLOURS}`, children);
}

/**
 * @param {string} name
 * @param {NonNullable<Figure>} figure
 * @param {number} x
 * @param {number} series
 */
export function chartPoint(name, figure, x, series) {
  return svg("g", "point",
    svg("title", "", `${name}: ${rateText(figure)}`),
    figure.low !== null && figure.high !== null && svg("line", { x1: x, x2: x, y1: chartY(figure.low), y2: chartY(figure.high) }),
    svg("path", { d: SERIES_SHAPES[series % SERIES_SHAPES.length], transform: `translate(${x} ${chartY(figure.value)})` }));
}

/**
 * @param {string} name
 * @param {string} title
 * @param {Child} content
 * @param {Child} legend
 */
export function chartFigure(name, title, content, legend) {
  const grid = [0, 0.25, 0.5, 0.75, 1].map((rate) => [
    svg("line", { class: rate === 0 ? "baseline" : "grid", x1: FRAME.left, x2: FRAME.right, y1: chartY(rate), y2: chartY(rate) }),
    svg("text", { x: FRAME.left - 8, y: chartY(rate) + 4, "text-anchor": "end" }, `${rate * 100}%`),
  ]);
  return el("figure", { class: "chart", "data-chart": name },
    el("figcaption", "", title),
    svg("svg", { viewBox: `0 0 ${FRAME.width} ${FRAME.height}`, role: "img", "aria-label": title }, grid, content),
    el("p", "legend", legend));
}

/**
 * One entry of a legend.
 * @param {number} series
 * @param {string} name
 */
export function seriesKey(series, name) {
  return el("span", "",
    svg("svg", { viewBox: "-7 -7 14 14", "aria-hidden": "true" },
      seriesGroup(series, svg("path", { d: SERIES_SHAPES[series % SERIES_SHAPES.length] }))),
    name);
}

const NAME = { letters: 24, letterWidth: 4.6, height: 10, gap: 8 };

/** @param {string} name */
function shortened(name) {
  return name.length > NAME.letters ? `…${name.slice(1 - NAME.letters)}` : name;
}

/**
 * Each name goes in the nearest place beside its point that no other name or point has.
 * @param {{name: string, x: number, y: number}[]} points
 */
export function pointNames(points) {
  const taken = points.map(({ x, y }) => ({ left: x - 4, right: x + 4, y }));
  return points.map(({ name, x, y }) => {
    const width = shortened(name).length * NAME.letterWidth;
    const places = [0, -1, 1, -2, 2, -3, 3, -4, 4]
      .flatMap((line) => [x + NAME.gap, x - NAME.gap - width].map((left) => ({ left, right: left + width, y: y + line * NAME.height })))
      .filter(({ left, right }) => left >= FRAME.left && right <= FRAME.width);
    const place = places.find((own) => taken.every((other) => own.right < other.left || own.left > other.right || Math.abs(own.y - other.y) >= NAME.height - 1)) ?? places[0];
    taken.push(place);
    const [near, anchor] = place.left > x ? [place.left, "start"] : [place.right, "end"];
    return [
      place.y !== y && svg("line", { class: "baseline", x1: x, y1: y, x2: near, y2: place.y }),
      svg("text", { class: "name", x: near, y: place.y + 3, "text-anchor": anchor }, shortened(name)),
    ];
  });
}

/**
 * For points in a row: the name runs from its point towards the middle of the chart.
 * @param {string} name
 * @param {number} x
 * @param {number} y
 */
export function uprightName(name, x, y) {
  const isLow = y > chartY(0.45);
  const transform = `translate(${x + 3} ${y + (isLow ? -NAME.gap : NAME.gap)}) rotate(-90)`;
  return svg("text", { class: "name", transform, "text-anchor": isLow ? "start" : "end" }, shortened(name));
}
