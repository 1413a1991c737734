// The small pieces that show a rate, shared by all pages.
import { el } from "page/dom.js";
import { NO_RATE, intervalText, percent, rateText } from "page/format.js";

/**
 * A value over its interval.
 * @param {Figure} figure
 * @param {(fraction: number) => string} format
 */
export function figureStack(figure, format = percent) {
  if (!figure) return el("span", "no-rate", NO_RATE);
  const interval = intervalText(figure);
  return el("span", "figure", el("span", "value", format(figure.value)), interval && [" ", el("small", "", interval)]);
}

/**
 * A dot and its whisker on a scale, by default from 0 to 100%. It goes inside a `.track`.
 * @param {Figure} figure
 * @param {string} series the class that gives it a shape and colour
 * @param {string} name
 * @param {number[]} scale its two ends
 */
export function intervalLane(figure, series, name, [least, most] = [0, 1]) {
  /** @param {number} number */
  const across = (number) => ((number - least) / (most - least)) * 100;
  const title = `${name}: ${rateText(figure)}`;
  const lane = el("div", { class: `lane ${series}`, title, role: "img", "aria-label": title });
  if (!figure) return lane;
  const { value, low, high } = figure;
  if (low !== null && high !== null) {
    lane.append(el("i", { class: "whisker", style: `left:${across(low)}%;width:${across(high) - across(low)}%` }));
  }
  lane.append(el("i", { class: "dot", style: `left:${across(value)}%` }));
  return lane;
}

/**
 * Attributes that shade a table cell by its rate.
 * @param {Figure} figure
 */
export function heatAttributes(figure) {
  if (!figure) return { class: "heat blank" };
  return { class: figure.value > 0.64 ? "heat hot" : "heat", style: `--heat:${Math.round(figure.value * 100)}%` };
}

/**
 * The binary wrote this markup, and escaped every name in it.
 * @param {string} markup
 * @param {string} className
 */
export function drawnFigure(markup, className) {
  return el("figure", `drawn ${className}`, new DOMParser().parseFromString(markup, "image/svg+xml").documentElement);
}
