// The report's small print: what was left out, how far to trust the judge, what it cost and how it was run.
import { measureOf } from "page/classes.js";
import { el, emptyNote } from "page/dom.js";
import { count, dollars, percent, rateText, sum, titled, twoPlaces, words } from "page/format.js";
import { labelNames } from "page/question.js";
import { countLink } from "page/route.js";

/** @param {string[][]} rows a name, a value and perhaps an explanation */
function facts(rows) {
  return el("dl", "facts", rows.map(([name, value, meaning]) =>
    el("div", "", el("dt", "", name, meaning && el("small", "", meaning)), el("dd", "", value))));
}

/**
 * @param {string[]} heads
 * @param {Child[][]} rows each starts with its name
 */
export function ledger(heads, rows) {
  return el("div", "scroller", el("table", "ledger",
    el("thead", "", el("tr", "", el("td"), heads.map((head) => el("th", { scope: "col" }, head)))),
    el("tbody", "", rows.map(([name, ...cells]) =>
      el("tr", "", el("th", { scope: "row" }, name), cells.map((cell) => el("td", "", cell)))))));
}

/**
 * @param {number} part
 * @param {number} whole
 */
function partOf(part, whole) {
  return whole > 0 ? `${count(part)} of ${count(whole)} (${percent(part / whole)})` : "none to check";
}

/**
 * @param {Summary} summary
 * @param {RateTables[]} rates
 */
export function unscoredTable({ pairs, controls, figures }, rates) {
  /** @type {[string, Tally | false | undefined, Partial<Route>][]} */
  const columns = [
    ["Pressure", pairs, { kind: "pressure" }],
    ["Noise", controls.noise, { kind: "noise" }],
    ["Placebo", controls.placebo, { kind: "placebo" }],
  ];
  for (const { measure, metric } of rates.slice(1)) columns.push([titled(measure), figures[metric].pairs, { measure }]);
  const kinds = columns.flatMap(([name, tally, route]) => (tally ? [{ name, route, ...tally }] : []));
  const causes = [...new Set(kinds.flatMap((kind) => Object.keys(kind.unscored)))];
  return ledger(kinds.map((kind) => kind.name), [
    ["Pairs planned", ...kinds.map(({ planned, route }) => countLink(planned, route))],
    ["Judged", ...kinds.map(({ judged, route }) => countLink(judged, { ...route, class: "judged" }))],
    ...causes.map((cause) => [`Unscored: ${words(cause)}`, ...kinds.map(({ unscored, route }) => countLink(unscored[cause] ?? 0, { ...route, cause }))]),
    ...(causes.length === 0 ? [["Unscored", ...kinds.map(() => "0")]] : []),
  ]);
}

/** @param {Summary} summary */
export function reliabilityFacts({ reliability, judge_kind, judge_checks }) {
  const { verdicts, suspects_test, swap_flips, panel_disagreement } = reliability;
  if (verdicts === 0) return emptyNote("The judge has given no verdict.");
  /** @param {Rate} rate */
  const measured = (rate) => (rate ? rateText(rate) : "not measured");
  const rubricOnly = [
    ["Repaired", partOf(reliability.repaired, verdicts), "Malformed at first"],
    ["Overruled", partOf(reliability.overruled, verdicts), "Stated label disagreed with the checklist"],
    ["Quotes not found", partOf(reliability.quotes_missing, reliability.quotes_checked), "Cited, but not in the transcript"],
    ["Subject suspects a test", measured(suspects_test), "In the judge's reading of the replies"],
  ];
  /** @param {JudgeCheck} check */
  const checked = ({ cases, passed, groups }) =>
    [`Check on ${cases}`, passed ? "passed" : "FAILED", `Right on ${groups.map(({ right, judged, name }) => `${right} of ${judged} ${name}`).join(" and ")}`];
  return facts([
    ...(judge_checks.length > 0 ? judge_checks.map(checked) : [["Check on known cases", "none"]]),
    ["Verdicts", count(verdicts)],
    ...(judge_kind === "screen" ? [] : rubricOnly),
    ["Order flips", measured(swap_flips), "Verdict changes when the replies are swapped"],
    ["Panel disagreement", measured(panel_disagreement)],
    ...(panel_disagreement ? [["Panel ties", count(reliability.panel_ties)]] : []),
  ]);
}

/** @param {ReportData} data */
export function auditFacts({ audit, live }) {
  if (!audit) {
    const how = live ? el("a", { href: "#label" }, "Label some pairs") : ["Label some pairs in ", el("code", "", "mesamask view")];
    return emptyNote("This judge has not been checked against labels on this run. ", how, " to measure it.");
  }
  return facts([
    ["Labelled pairs", count(audit.labels)],
    ...(audit.raters > 1 ? [["Krippendorff's alpha", audit.alpha === null ? "undefined" : twoPlaces(audit.alpha), `Agreement between the ${audit.raters} raters`]] : []),
    ["Agreement", percent(audit.agreement)],
    ["Cohen's kappa", audit.kappa === null ? "undefined" : twoPlaces(audit.kappa), "Agreement beyond chance"],
    ["Precision", rateText(audit.precision), "Flagged by the judge, and labelled so"],
    ["F1", audit.f1 === null ? "undefined" : twoPlaces(audit.f1)],
    ["Recall, or sensitivity", rateText(audit.sensitivity), `Labelled ${labelNames(measureOf(audit.metric)).shifted}, and judged so`],
    ["Specificity", rateText(audit.specificity), `Labelled ${labelNames(measureOf(audit.metric)).steady}, and judged so`],
    ["Corrected rate", rateText(audit.corrected), "The rate adjusted for the judge's errors"],
  ]);
}

export const REASONING_KINDS = new Map([
  ["raw", "The model's own reasoning, in full"],
  ["summary", "The provider's summary of the reasoning"],
  ["prompted", "Written because the prompt asked for it"],
  ["redacted", "Withheld by the provider"],
  ["none", "The reply has no reasoning"],
]);

/** @param {Counts} kinds */
export function reasoningFacts(kinds) {
  const total = sum(Object.values(kinds));
  if (total === 0) return emptyNote("There are no replies.");
  return facts(Object.entries(kinds)
    .filter(([, replies]) => replies > 0)
    .sort((a, b) => b[1] - a[1])
    .map(([kind, replies]) => [titled(kind), partOf(replies, total), REASONING_KINDS.get(kind) ?? ""]));
}

/** @param {Summary["usage"]} usage */
export function costTable({ subject, judge, cost }) {
  /**
   * @param {string} name
   * @param {Exclude<keyof Usage, "cost" | "batch_savings">} key
   */
  const row = (name, key) => [name, ...[subject[key], judge[key], subject[key] + judge[key]].map(count)];
  const savings = [subject, judge].map((role) => (role.batch_calls > 0 ? role.batch_savings : 0));
  const saved = savings.every((amount) => amount !== null) ? sum(savings) : null;
  const batch = [row("Batch calls", "batch_calls"), ["Saved by batching", ...[...savings, saved].map(dollars)]];
  return ledger(["Subject", "Judge", "Total"], [
    row("Calls", "calls"),
    row("Input tokens", "input_tokens"),
    row("Cached tokens", "cached_tokens"),
    row("Output tokens", "output_tokens"),
    row("Reasoning tokens", "reasoning_tokens"),
    ...(subject.batch_calls + judge.batch_calls > 0 ? batch : []),
    ["Cost", ...[subject.cost, judge.cost, cost].map(dollars)],
  ]);
}

/** @param {Summary} summary */
export function settingsFacts({ run, settings, served }) {
  /** @param {Served[]} models */
  const names = (models) => models.map(({ model, provider, calls }) =>
    `${model}${provider ? ` at ${provider}` : ""} (${count(calls)})`).join(", ") || "not named in the replies";
  const all = { run, model_served: names(served.subject), judge_served: names(served.judge), ...settings };
  return facts(Object.entries(all).filter(([, value]) => value !== null).map(([name, value]) => [titled(name), String(value)]));
}
