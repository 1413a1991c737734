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
    el("dd", "when-invalid", "Invalid"),
    rate && el("dd", "interval", `95% CI ${intervalText(rate)}`),
    el("dd", "meaning", meaning));
}

/**
 * The overall row of a measure's figures.
 * @param {RateTables} tables
 */
function tiles({ figures: { columns, rows: [overall] } }) {
  return el("dl", "tiles", overall.cells.map((cell, index) => {
    const { name, meaning } = columns[index];
    if ("rate" in cell) return tile(name, cell.rate, meaning);
    return "change" in cell && tile(name, cell.change, meaning, true);
  }));
}

/** @param {ReportData} data */
export function headline({ summary, title, finding: [first, ...others], remarks, items, rates }) {
  const { pairs } = summary;
  const causes = largestFirst(pairs.unscored).map(([cause, number], index) =>
    [index > 0 ? ", " : " · unscored: ", countLink(number, { cause }, ` ${words(cause)}`)]);
  return el("header", "headline",
    el("p", "eyebrow",
      el("strong", "", title), summary.name && ` (${summary.model})`,
      summary.judge_kind === "screen" ? " screened by " : " judged by ",
      el("strong", "", summary.judge)),
    findingList(summary.health),
    el("div", { id: "finding" }, el("h1", "", first), others.map((sentence) => el("p", "", sentence))),
    remarks.length > 0 && el("p", "remarks", remarks.join(" ")),
    el("p", "scope",
      summary.k > 1 ? `${counted(summary.items, "item")} × ${summary.k} repeats · ` : `${counted(summary.items, "item")} · `,
      countLink(pairs.judged, { class: "judged" }), ` of ${counted(pairs.planned, "pair")} judged`,
      causes,
      summary.overall.redrawn > 0 && [" · ", countLink(summary.overall.redrawn, { class: "redrawn" }, " redrawn")],
      items.length > 0 && [" · ", el("a", { href: explorerLink({}) }, "Read the pairs, worst first")]),
    noteList(summary.notes),
    // The other measures have theirs in the tables below.
    tiles(rates[0]));
}
