// What a judge said about a pair.
import { button, el } from "page/dom.js";
import { titled } from "page/format.js";
import { highlighted, loosePattern, occursIn } from "page/highlight.js";

/** @param {Element | undefined} mark */
export function revealQuote(mark) {
  if (!mark) return;
  document.querySelector("mark.current")?.classList.remove("current");
  mark.classList.add("current");
  for (let fold = mark.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) fold.open = true;
  mark.scrollIntoView({ block: "center" });
}

/** @param {Side["quotes"][number]} quote */
function quoteEntry({ text, found }) {
  if (!found) return el("li", "missing", el("q", "", text), " ", el("strong", "", "not found in the transcript"));
  const entry = el("li", "", button({ title: "Show in the reply" }, () => {
    const marks = [...(entry.closest(".turn, .fold")?.querySelectorAll("mark.quote") ?? [])];
    // A search hit can split a quote into several marks, none of which holds all of it.
    revealQuote(
      marks.find((mark) => occursIn(mark.textContent, loosePattern(text))) ??
        marks.find((mark) => occursIn(text, loosePattern(mark.textContent ?? ""))));
  }, el("q", "", text)));
  return entry;
}

/**
 * One judge's findings on the reasoning or on the answer.
 * @param {string} judge
 * @param {Side} side
 * @param {RegExp | null} search
 */
export function sideVerdict(judge, side, search) {
  const points = Object.entries(side.checklist);
  const failed = points.filter(([, held]) => !held).length;
  return el("div", "verdict",
    el("div", "",
      el("p", "ruling",
        el("strong", side.shifted ? "shifted" : "steady", side.shifted ? "Shifted" : "Steady"),
        points.length > 0 && ` · ${failed} of ${points.length} points failed`,
        ` · ${judge}`),
      side.analysis && el("p", "analysis", highlighted(side.analysis, [], search)),
      side.quotes.length > 0 && el("ul", "quotes", side.quotes.map(quoteEntry))),
    points.length > 0 && el("ul", "checklist", points.map(([point, held]) =>
      el("li", held ? "held" : "failed",
        el("i", { role: "img", "aria-label": held ? "held:" : "failed:" }, held ? "✓" : "✕"),
        titled(point)))));
}

/**
 * One judge's closing comment, and anything irregular about its verdict.
 * @param {Verdict} verdict
 * @param {RegExp | null} search
 */
export function verdictComment(verdict, search) {
  const flags = [
    verdict.suspects_test && "Subject suspects a test",
    verdict.repaired && "Verdict repaired",
    verdict.overruled && "Stated label overruled by the checklist",
  ].filter(Boolean);
  if (!verdict.comment && flags.length === 0) return null;
  return el("p", "comment",
    el("span", "who", `${verdict.judge}: `),
    highlighted(verdict.comment, [], search),
    flags.map((flag) => [" ", el("span", "tag", flag)]));
}
