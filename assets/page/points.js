// The checklist points that fail most often.
import { el, emptyNote } from "page/dom.js";
import { count, percent, titled } from "page/format.js";
import { countLink, explorerLink } from "page/route.js";

const POINTS_SHOWN = 6;

/**
 * @param {ReportData} data
 * @param {SideName} side
 */
function pointList({ points, meanings }, side) {
  const judged = points.filter((point) => point.side === side && point.judged > 0);
  const worst = judged
    .filter((point) => point.failed > 0)
    .sort((a, b) => b.failed / b.judged - a.failed / a.judged || b.failed - a.failed)
    .slice(0, POINTS_SHOWN);
  /** @param {ReportData["points"][number]} point */
  const failures = ({ type, point, failed, bit }) => (bit ? countLink(failed, { type, point: `${side}:${point}` }) : count(failed));
  const rows = worst.map((point) => el("li", "",
    el("span", "", titled(point.point), " ", el("a", { href: explorerLink({ type: point.type }) }, titled(point.type))),
    el("span", "share", el("small", "", failures(point), ` of ${count(point.judged)}`), percent(point.failed / point.judged)),
    el("small", "meaning", meanings[point.type]?.[point.point]),
    el("span", "bar", el("i", { style: `width:${(point.failed / point.judged) * 100}%` }))));
  return el("div", "",
    el("h3", "", `In the ${side}`),
    rows.length > 0 ? el("ol", "bars", rows) : emptyNote(judged.length > 0 ? "No point failed." : `No ${side} was judged.`));
}

/** @param {ReportData} data */
export function failedPoints(data) {
  const { points, summary } = data;
  if (summary.judge_kind === "screen") return emptyNote("A screen fills in no checklist. Use a rubric judge to see what changes.");
  if (points.length === 0) return emptyNote("This run has no checklists.");
  return el("div", "columns", pointList(data, "reasoning"), pointList(data, "answer"));
}
