// The health checks' findings, which stand above any figure.
import { byId, el, fill } from "page/dom.js";

/**
 * @param {Finding[]} findings
 * @param {string} [run] the run that they are about, where a page shows several
 */
export function findingList(findings, run) {
  return findings.length > 0 && el("ul", "findings", findings.map(({ check, level, message, allowed }) =>
    el("li", { class: level, "data-check": check },
      el("strong", "", level === "invalid" ? "Invalid" : "Warning", run && `: ${run}`), " ",
      el("code", "", check), allowed && " (allowed)", " ", message)));
}

/** @param {LeftOut[]} runs */
export function leftOutList(runs) {
  return runs.length > 0 && el("ul", "findings left-out", runs.map(({ run, step, reason }) =>
    el("li", "", el("strong", "", "Left out"), " ", el("code", "", run), step !== null && ` (step ${step})`, `: ${reason}.`)));
}

/** @param {Finding[]} findings */
export function isInvalid(findings) {
  return findings.some(({ level }) => level === "invalid");
}

/**
 * Strikes out every figure on the page, and says why above every view, in print too.
 * @param {Finding[]} findings
 */
export function markIfInvalid(findings) {
  const checks = findings.filter(({ level }) => level === "invalid").map(({ check }) => check);
  document.body.toggleAttribute("data-invalid", checks.length > 0);
  byId("invalid").hidden = checks.length === 0;
  fill(byId("invalid"), el("strong", "", "Invalid"), ` (${[...new Set(checks)].join(", ")}): no figure or verdict on this page may be quoted.`);
}
