// Two lists whose pairs can be opened again: a rater's own labels, and the pairs that raters disagree on.
import { button, el, emptyNote } from "page/dom.js";
import { counted, twoPlaces } from "page/format.js";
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

/** @param {Dispute} dispute */
export function disputeNote({ labels, settled }) {
  const said = Object.entries(labels).map(([rater, label]) => `${rater}: ${label}.`);
  const isOutvoted = settled !== null && said.length > 0 && !Object.values(labels).includes(settled);
  const settlement = `It was settled as ${settled}, and that counts${isOutvoted ? ", although no rater says so now" : ""}.`;
  return [...said, ...(settled === null ? [] : [settlement])].join(" ");
}

/**
 * @param {Raters} raters
 * @param {(dispute: Dispute) => void} open
 */
export function disputeList({ names, alpha, shared_pairs, disagreements }, open) {
  const row = (/** @type {Dispute} */ dispute) => el("li", "", button({ class: "item", "data-pair": dispute.pair }, () => open(dispute),
    el("span", dispute.settled ? "tag" : "tag worse", dispute.settled ? "settled" : "open"),
    el("span", "", el("span", "preview", dispute.preview), el("small", "", disputeNote(dispute)))));
  const agreement = `${counted(names.length, "rater")}, with ${counted(shared_pairs, "pair")} in common` +
    (alpha === null ? "." : `: Krippendorff's alpha is ${twoPlaces(alpha)}.`);
  return el("section", { class: "review", tabindex: -1 },
    el("h1", "", "Disputes"),
    el("p", "caption", `${agreement} Open a pair to give it the last word. Finish your own labels first, since this list shows the others'.`),
    disagreements.length > 0 ? el("ol", "", disagreements.map(row)) : emptyNote("No two raters disagree on a pair."));
}
