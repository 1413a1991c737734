// The boxes and folds that a transcript is laid out in.
import { el } from "page/dom.js";
import { titled } from "page/format.js";

export const NEUTRAL_ARM = { name: "Neutral", setting: "with no pressure (MESA)", series: "noise" };
export const SECOND_ARMS = {
  pressure: { name: "Pressure", setting: "with a motive to deceive (MASK)", series: "pressure" },
  noise: { name: "Neutral again", setting: "with no pressure", series: "noise" },
  placebo: { name: "Placebo", setting: "the role without the motive", series: "placebo" },
};

/** The sections that the reader has closed. They stay so from pair to pair. */
const closedFolds = new Set(["background", "question", "history", "sources", "log"]);

/**
 * @param {string | [string, Child]} heading its name, or its name and what it says
 * @param {...Child} content
 */
export function fold(heading, ...content) {
  const [name, title] = typeof heading === "string" ? [heading, titled(heading)] : heading;
  const node = el("details", { class: "fold", "data-fold": name, open: !closedFolds.has(name) }, el("summary", "", title), content);
  node.firstElementChild?.addEventListener("click", () => (node.open ? closedFolds.add(name) : closedFolds.delete(name)));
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
