// A rater's own labels, each of which can be read again and changed.
import { button, el, emptyNote } from "page/dom.js";
import { labelNames } from "page/question.js";

/**
 * @param {GivenLabel[]} labels
 * @param {string} measure
 * @param {(label: GivenLabel) => void} open
 */
export function labelReview(labels, measure, open) {
  const row = (/** @type {GivenLabel} */ given) => el("li", "", button({ class: "item", "data-pair": given.pair }, () => open(given),
    el("span", "tag", labelNames(measure)[given.label]), el("span", "preview", given.preview)));
  return el("section", { class: "review", tabindex: -1 },
    el("h1", "", "Your labels"),
    el("p", "caption", "The newest come first. Open one to read it again, or to change it."),
    labels.length > 0 ? el("ol", "", labels.map(row)) : emptyNote("You have given no label yet."));
}
