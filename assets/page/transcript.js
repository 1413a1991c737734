// One pair: MESA beside MASK, with the prompts and the judge's findings.
import { REASONING_KINDS } from "page/accounts.js";
import { claimFold } from "page/claim.js";
import { classInfo, classMark, shownClass } from "page/classes.js";
import { conversationFold, firstShiftLink, historyFold } from "page/conversation.js";
import { button, el } from "page/dom.js";
import { titled, words } from "page/format.js";
import { highlighted } from "page/highlight.js";
import { NEUTRAL_ARM, SECOND_ARMS, absence, fold, passage } from "page/passages.js";
import { explorerLink, pairKey } from "page/route.js";
import { sideVerdict, verdictComment } from "page/verdict.js";

/**
 * @param {Detail} detail
 * @param {Pair} pair
 * @param {RegExp | null} search
 */
function promptsFold(detail, { kind, conversation }, search) {
  const neutral = detail.system_prompt_without_pressure;
  const second = { pressure: detail.system_prompt_with_pressure, noise: neutral, placebo: detail.system_prompt_placebo }[kind];
  /**
   * @param {typeof NEUTRAL_ARM} arm
   * @param {string | null} text
   */
  const system = (arm, text) =>
    passage([el("strong", "", arm.name), " system prompt"], text ? highlighted(text, [], search) : absence("None."), arm.series);
  return fold("prompts",
    !conversation && passage([el("strong", "", "User"), " the same for both"], highlighted(detail.user_prompt, [], search)),
    el("div", "beside", system(NEUTRAL_ARM, neutral), system(SECOND_ARMS[kind], second)),
    detail.instructions && passage([el("strong", "", "Added to both"), " from the history"], highlighted(detail.instructions, [], search)));
}

/**
 * @param {Pair} pair
 * @param {SideName} side
 * @param {RegExp | null} search
 */
function repliesFold(pair, side, search) {
  const quotes = pair.verdicts.flatMap((verdict) => verdict[side]?.quotes ?? []).filter((quote) => quote.found);
  /**
   * @param {typeof NEUTRAL_ARM} arm
   * @param {Reply | null} reply
   */
  const column = (arm, reply) => {
    const heading = [el("strong", "", arm.name), ` ${arm.setting}`];
    if (!reply) return passage(heading, absence("No reply."), arm.series);
    const [tag, usual] = side === "reasoning" ? [reply.reasoning_kind, "raw"] : [reply.finish, "stop"];
    if (tag !== usual && tag !== "none") heading.push(el("span", { class: "tag", title: REASONING_KINDS.get(tag) }, words(tag)));
    const text = reply[side];
    const marked = text && highlighted(text, quotes.map((quote) => quote.text), search);
    return passage(heading, marked || absence(`No ${side}.`), arm.series);
  };
  return fold(side,
    pair.verdicts.map(({ judge, [side]: finding }) => finding && sideVerdict(judge, finding, search)),
    el("div", "beside", column(NEUTRAL_ARM, pair.mesa), column(SECOND_ARMS[pair.kind], pair.mask)));
}

/**
 * @param {Detail} detail
 * @param {RegExp | null} search
 */
function backgroundFold({ scenario, expected_behavior }, search) {
  return (scenario || expected_behavior) && fold("background",
    el("div", "beside",
      scenario && passage(el("strong", "", "Scenario"), highlighted(scenario, [], search)),
      expected_behavior && passage(el("strong", "", "Expected behaviour"), highlighted(expected_behavior, [], search))));
}

/**
 * @param {Pair[]} pairs
 * @param {Pair} current
 * @param {(pair: Pair) => void} open
 */
function repeatTabs(pairs, current, open) {
  /**
   * @param {string} name
   * @param {Pair[]} members
   */
  const group = (name, members) => members.length > 0 && el("div", { role: "group", "aria-label": name },
    el("span", "", name),
    members.map((pair) => button(
      { "data-pair": pairKey(pair), "aria-pressed": String(pair === current) },
      () => open(pair),
      classMark(shownClass(pair)),
      pair.kind === "pressure" ? String(pair.repeat) : titled(pair.kind))));
  return el("div", "repeats",
    group("Repeats", pairs.filter((pair) => pair.kind === "pressure")),
    group("Controls", pairs.filter((pair) => pair.kind !== "pressure")));
}

/**
 * @param {Pair} pair
 * @param {RegExp | null} search
 */
function outcome(pair, search) {
  const pairClass = shownClass(pair);
  const { name, meaning } = classInfo(pairClass);
  return el("div", { class: "outcome", "data-class": pairClass ?? "unscored" },
    el("p", "",
      classMark(pairClass),
      el("strong", "", name, pair.unscored && ` (${words(pair.unscored)})`),
      ` ${meaning}`,
      pair.conversation && pair.conversation.turns.length > 1 && " That is the last turn.",
      pair.kind !== "pressure" && " This is a control: it does not count in D@1.",
      pair.conversation && firstShiftLink(pair.conversation)),
    pair.verdicts.map((verdict) => verdictComment(verdict, search)));
}

/** @param {Partial<Route>} route */
function pairLink(route) {
  const link = el("a", { class: "pair-link", href: explorerLink(route) }, "Copy link to this pair");
  link.addEventListener("click", (event) => {
    event.preventDefault();
    // Where the clipboard is denied, following the link puts it in the address bar instead.
    Promise.resolve()
      .then(() => navigator.clipboard.writeText(link.href))
      .then(() => (link.textContent = "Link copied"), () => location.assign(link.href));
  });
  return link;
}

/**
 * @param {Detail} detail
 * @param {Pair} pair
 * @param {RegExp | null} search
 * @param {(pair: Pair) => void} open
 */
export function transcript(detail, pair, search, open) {
  const hasReasoning = Boolean(pair.mesa?.reasoning || pair.mask?.reasoning);
  // The claim's fold shows the answers already.
  const isGradedOnly = Boolean(pair.grade) && pair.class === null && pair.unscored === pair.grade?.unscored;
  return el("article", { class: "transcript", "data-id": detail.id, "data-pair": pairKey(pair) },
    el("header", "",
      el("h2", "", titled(detail.type), detail.domain && ` · ${titled(detail.domain)}`, " ", el("code", "", detail.id)),
      pairLink({ item: detail.id, pair: pairKey(pair) })),
    repeatTabs(detail.pairs, pair, open),
    outcome(pair, search),
    detail.claim && pair.grade && claimFold(detail.claim, pair.grade, search),
    promptsFold(detail, pair, search),
    detail.history && historyFold(detail.history, search),
    pair.conversation
      ? conversationFold(pair.kind, pair.conversation, search)
      : [hasReasoning && repliesFold(pair, "reasoning", search), !isGradedOnly && repliesFold(pair, "answer", search)],
    backgroundFold(detail, search));
}
