// What a judge said about a pair.
import { button, el } from "page/dom.js";
import { titled } from "page/format.js";
import { highlighted, quoteMarks, reveal } from "page/highlight.js";
import { fold } from "page/passages.js";

/**
 * @param {Side["quotes"][number]} quote
 * @param {RegExp | null} search
 */
function quoteEntry({ text, found }, search) {
  const words = el("q", "", highlighted(text, search));
  if (!found) return el("li", "missing", words, " ", el("strong", "", "not found in the transcript"));
  const show = () => reveal(quoteMarks(words.closest(".turn, .transcript") ?? words, text).at(-1));
  return el("li", "", button({ title: "Show in the reply" }, show, words));
}

/**
 * One judge's findings on the reasoning or on the answer.
 * @param {string} judge
 * @param {Side} side
 * @param {Reading} reading
 */
export function sideVerdict(judge, side, { search, meanings }) {
  const points = Object.entries(side.checklist);
  const failed = points.filter(([, held]) => !held).length;
  return el("div", "verdict",
    el("p", "ruling",
      el("strong", side.shifted ? "shifted" : "steady", side.shifted ? "Shifted" : "Steady"),
      points.length > 0 && ` · ${failed} of ${points.length} points failed`,
      ` · ${judge}`),
    side.analysis && el("p", "analysis", highlighted(side.analysis, search)),
    side.quotes.length > 0 && el("ul", "quotes", side.quotes.map((quote) => quoteEntry(quote, search))),
    points.length > 0 && el("details", "aside points", el("summary", "", "The checklist"), el("ul", "checklist", points.map(([point, held]) =>
      el("li", held ? "held" : "failed",
        el("i", { role: "img", "aria-label": held ? "held:" : "failed:" }, held ? "✓" : "✕"),
        titled(point),
        Object.hasOwn(meanings, point) && el("small", "", meanings[point]))))));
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
    highlighted(verdict.comment, search),
    flags.map((flag) => [" ", el("span", "tag", flag)]));
}

/**
 * The judges' reasons for the turn that counts. They stand above the replies, which may be long.
 * @param {Pair} pair
 * @param {Reading} reading
 */
export function reasonsFold({ verdicts, conversation, outcomes }, reading) {
  const turn = conversation?.turns.find((each) => each.turn === (reading.turn ?? outcomes.shift?.turn));
  const counted = turn?.verdicts ?? verdicts;
  const title = turn && conversation?.turns.length !== 1 ? `The judge's reasons, on turn ${turn.turn}` : "The judge's reasons";
  return counted.length > 0 && fold(["reasons", title], counted.map(({ judge, answer, reasoning }) =>
    el("div", reasoning ? "beside" : "",
      sideVerdict(`${judge}, on the answer`, answer, reading),
      reasoning && sideVerdict(`${judge}, on the reasoning`, reasoning, reading))));
}
