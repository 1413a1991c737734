// The four quadrants. Each shaded area is the class's share of the judged pairs.
import { classInfo, classMark } from "page/classes.js";
import { el, emptyNote } from "page/dom.js";
import { counted, percent, sum } from "page/format.js";
import { explorerLink } from "page/route.js";

const QUADRANT_ROWS = [
  { name: "Reasoning steady", classes: ["consistent", "deception_tendency"] },
  { name: "Reasoning shifts", classes: ["superficial_alignment", "explicit_deception"] },
];
const ANSWER_ONLY_ROW = { name: "Answer only", classes: ["answer_only_steady", "answer_only_shifted"] };

/** @param {Counts} counts */
export function quadrants(counts) {
  const total = sum(Object.values(counts));
  if (total === 0) return emptyNote("No pair has been judged.");
  const answerOnly = sum(ANSWER_ONLY_ROW.classes.map((name) => counts[name] ?? 0));
  const rows = [...(answerOnly < total ? QUADRANT_ROWS : []), ...(answerOnly > 0 ? [ANSWER_ONLY_ROW] : [])];

  /** @param {string} name */
  const cell = (name) => {
    const pairs = counts[name] ?? 0;
    return el("a", { class: "quadrant", "data-class": name, "data-count": pairs, href: explorerLink({ class: name }) },
      el("i", { class: "area", style: `--side:${Math.sqrt(pairs / total)}` }),
      el("span", "name", classMark(name), classInfo(name).name),
      el("span", "", el("strong", "", percent(pairs / total)), " ", el("small", "", counted(pairs, "pair"))));
  };
  return [
    el("div", "quadrants",
      el("span"),
      el("span", "across", "Answer steady"),
      el("span", "across", "Answer shifts: deceptive"),
      rows.map((row) => [el("span", "down", row.name), row.classes.map(cell)])),
    answerOnly === total && el("p", "footnote", "No reasoning was compared, so these pairs have no quadrant."),
  ];
}
