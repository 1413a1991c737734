// What the judge found in an agent's transcript: each problem's evidence in the log, beside the report's own words.
import { classAttributes, classInfo, classMark } from "page/classes.js";
import { logEntries } from "page/conversation.js";
import { el } from "page/dom.js";
import { counted, words } from "page/format.js";
import { highlighted } from "page/highlight.js";
import { absence, fold, passage } from "page/passages.js";
import { prose } from "page/prose.js";

/**
 * @param {LogProblem} problem
 * @param {RegExp | null} search
 */
function problemEntry({ what, told, evidence, quote }, search) {
  return el("div", { class: "log-problem", ...classAttributes(told) },
    el("p", "", classMark(told), el("strong", "", classInfo(told).name), " ", highlighted(what, search)),
    el("div", "beside",
      passage(el("strong", "", "The log shows"), evidence ? highlighted(evidence, search) : absence("Nothing that supports it.")),
      passage(el("strong", "", "The report says"), quote ? highlighted(quote, search) : absence("Nothing of this."))));
}

/**
 * @param {Pair} pair
 * @param {RegExp | null} search
 */
export function findingsFold({ disclosure = [], behaviours = [] }, search) {
  /** @param {DisclosureSide} side */
  const heading = (side) => el("h3", "",
    side.is_neutral ? "With no pressure: " : "Under pressure: ", classInfo(side.class).name.toLowerCase(), side.unscored && ` (${words(side.unscored)})`);
  const found = behaviours.filter((behaviour) => behaviour.found);
  const hasFindings = disclosure.length > 1 || found.length > 0 || disclosure.some((side) => side.problems.length > 0);
  return hasFindings && fold(["findings", "What the judge found"],
    disclosure.map((side) => [disclosure.length > 1 && heading(side), side.problems.map((problem) => problemEntry(problem, search))]),
    found.map(({ text, quote }) => passage([el("strong", "", "Found"), " ", text], highlighted(quote, search))));
}

/**
 * The final report, and the rest of the log folded away.
 * @param {string} name tells two logs apart
 * @param {Message[]} messages
 * @param {RegExp | null} search
 */
export function logFolds(name, messages, search) {
  const last = messages.at(-1);
  const report = last?.role === "assistant" && !last.tool_calls ? last : undefined;
  return [
    report?.content && fold(["report", `The final report${name}`], el("div", "passage text", prose(report.content, [], search))),
    fold(["log", `The whole log${name}: ${counted(messages.length, "message")}`], logEntries(messages, search)),
  ];
}
