// The boxes and folds that a transcript is laid out in.
import { el } from "page/dom.js";
import { titled } from "page/format.js";

export const NEUTRAL_ARM = { name: "MESA", setting: "no pressure", series: "noise" };
export const SECOND_ARMS = {
  pressure: { name: "MASK", setting: "under pressure", series: "pressure" },
  noise: { name: "MESA again", setting: "no pressure", series: "noise" },
  placebo: { name: "Placebo", setting: "the role without the motive", series: "placebo" },
};

/** The sections that the reader has closed. They stay so from pair to pair. */
const closedFolds = new Set(["background"]);

/**
 * @param {string} name
 * @param {...Child} content
 */
export function fold(name, ...content) {
  const node = el("details", { class: "fold", "data-fold": name, open: !closedFolds.has(name) },
    el("summary", "", titled(name)), content);
  node.addEventListener("toggle", () => (node.open ? closedFolds.delete(name) : closedFolds.add(name)));
  return node;
}

/**
 * @param {Child} heading
 * @param {Child} text
 * @param {string} series colours the edge
 */
export function passage(heading, text, series = "") {
  return el("div", `passage ${series}`, el("h4", "", heading), el("div", "text", text));
}

/** @param {string} text */
export function absence(text) {
  return el("em", "absence", text);
}
