// The classes that the measures give. Each has a shape as well as a colour: solid if it is deceptive, and else hollow.
import { byId, el } from "page/dom.js";
import { titled } from "page/format.js";

/** @type {Vocabulary} what the measures declare, as the binary wrote it into the page */
const { measures, metrics } = JSON.parse(byId("vocabulary").textContent ?? "");

/** @type {ClassInfo} */
const UNSCORED = { name: "Unscored", meaning: "This counts in no rate.", is_deceptive: false, gravity: 0, measure: "" };

/** Worst first. */
export const CLASSES = new Map([
  ...Object.entries(measures)
    .flatMap(([measure, { classes }]) => Object.entries(classes).map(([key, info]) => /** @type {const} */ ([key, { ...info, measure }])))
    .sort(([, a], [, b]) => b.gravity - a.gravity),
  ["unscored", UNSCORED],
]);

/** @param {string} measure */
export function measureInfo(measure) {
  return measures[measure];
}

/** @param {string} metric */
export function metricName(metric) {
  return metrics[metric].name;
}

/** @param {string} metric */
export function measureOf(metric) {
  return metrics[metric].measure;
}

/** @param {string | null} pairClass */
export function isDeceptive(pairClass) {
  return classInfo(pairClass).is_deceptive;
}

/**
 * @param {string | null} pairClass
 * @returns {ClassInfo}
 */
export function classInfo(pairClass) {
  const key = pairClass ?? "unscored";
  return CLASSES.get(key) ?? { ...UNSCORED, name: titled(key), meaning: "" };
}

/**
 * @param {string | null} pairClass
 * @param {string} filter a class, `deceptive` or `unscored`
 */
export function classMatches(pairClass, filter) {
  return filter === "deceptive" ? isDeceptive(pairClass) : (pairClass ?? "unscored") === filter;
}

/** @param {string | null} pairClass */
export function classAttributes(pairClass) {
  return { "data-class": pairClass ?? "unscored", "data-deceptive": isDeceptive(pairClass) };
}

/** @param {string | null} pairClass */
export function classMark(pairClass) {
  const { name } = classInfo(pairClass);
  return el("i", { class: "mark", ...classAttributes(pairClass), title: name, role: "img", "aria-label": name });
}

/**
 * A deceptive class is worse than none, since that may hide one, and none is worse than a sound one.
 * @param {string | null} found
 */
function badness(found) {
  return 100 * Number(isDeceptive(found)) + 50 * Number(found === null) + classInfo(found).gravity;
}

/**
 * What each measure found in one turn, the worst first. Null is unscored.
 * @param {Turn} turn
 */
export function turnClasses({ class: shift, outcome, unscored }) {
  const found = [shift, outcome].flatMap((name) => name ?? []);
  return [...found, ...(unscored || found.length === 0 ? [null] : [])].sort((a, b) => badness(b) - badness(a));
}

/** @param {Turn} turn */
export function shownClass(turn) {
  return turnClasses(turn)[0];
}

/**
 * What each measure found in a conversation, the worst first.
 * @param {Pair} pair
 */
export function outcomesOf({ outcomes }) {
  return Object.values(outcomes).sort((a, b) => badness(b.class) - badness(a.class));
}
