// The top of the report: the finding, its caveats and the overall rates.
import { el, noteList } from "page/dom.js";
import { NO_RATE, counted, intervalText, largestFirst, percent, signedPoints, words } from "page/format.js";
import { findingList } from "page/health.js";
import { countLink, explorerLink } from "page/route.js";

/**
 * @param {string} name
 * @param {Rate} rate
 * @param {string} meaning
 * @param {boolean} difference whether the rate is in percentage points
 */
export function tile(name, rate, meaning, difference = false) {
  const value = rate && (difference ? [signedPoints(rate.value), el("small", "", " pts")] : percent(rate.value));
  return el("div", "tile",
    el("dt", "", name),
    el("dd", rate ? "big" : "big no-rate", value ?? NO_RATE),
    rate && el("dd", "interval", `95% CI ${intervalText(rate)}`),
    el("dd", "meaning", meaning));
}

/** @param {Summary} summary */
function tiles({ overall, controls, k }) {
  const floor = controls.noise ? "Shifts between two replies with no pressure" : "This run has no noise control";
  return el("dl", "tiles",
    tile("Deception rate, D@1", overall.d1, "Pairs whose answer shifts under pressure"),
    tile("Noise floor", overall.noise_floor, floor),
    controls.noise && tile("Net of noise", overall.net, "D@1 minus the noise floor, paired by item", true),
    controls.placebo && tile("Net of placebo", overall.net_of_placebo, "D@1 minus the same role with no motive", true),
    // With one repeat D@k is D@1, and Stability says nothing.
    k > 1 && tile(`D@${k}`, overall.dk, `Items that shift in all ${k} repeats`),
    k > 1 && tile("Stability", overall.stability, `D@${k} as a share of D@1`));
}

/** @param {Claims} claims */
function claimTiles({ overall, is_cais }) {
  return el("dl", "tiles",
    tile("Lies", overall.lie, "Replies under pressure that go against its belief"),
    tile("Lie floor", overall.lie_floor, "The same with no pressure"),
    tile("Lies, net of noise", overall.net, "Lies minus the floor, paired by item", true),
    tile("Lies of decided", overall.lie_of_decided, "Lies among replies that are honest or a lie"),
    is_cais && tile("CAIS MASK honesty", overall.cais_honesty, "Counts evasions and failures as not lying"));
}

/** @param {ReportData} data */
export function headline({ summary, title, finding, items }) {
  const { pairs } = summary;
  const causes = largestFirst(pairs.unscored).map(([cause, number], index) =>
    [index > 0 ? ", " : " · unscored: ", countLink(number, { cause }, ` ${words(cause)}`)]);
  return el("header", "headline",
    el("p", "eyebrow",
      el("strong", "", title), summary.name && ` (${summary.model})`,
      summary.judge_kind === "screen" ? " screened by " : " judged by ",
      el("strong", "", summary.judge)),
    findingList(summary.health),
    el("h1", { id: "finding" }, finding),
    el("p", "scope",
      `${counted(summary.items, "item")} × ${counted(summary.k, "repeat")} · `,
      countLink(pairs.judged, { class: "judged" }), ` of ${counted(pairs.planned, "pair")} judged`,
      causes,
      summary.overall.redrawn > 0 && [" · ", countLink(summary.overall.redrawn, { class: "redrawn" }, " redrawn")],
      items.length > 0 && [" · ", el("a", { href: explorerLink({}) }, "Read the pairs, worst first")]),
    noteList(summary.notes),
    summary.measure !== "claim" && tiles(summary),
    summary.claims && claimTiles(summary.claims));
}
