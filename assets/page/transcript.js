// One pair. Its worst outcome and the reason for it come first, then the answers, the reasoning and the prompts.
import { REASONING_KINDS } from "page/accounts.js";
import { claimFold } from "page/claim.js";
import { classAttributes, classInfo, classMark, outcomesOf } from "page/classes.js";
import { conversationFold, historyFold, turnLink } from "page/conversation.js";
import { findingsFold, logFolds } from "page/disclosure.js";
import { el } from "page/dom.js";
import { counted, titled, words } from "page/format.js";
import { highlighted } from "page/highlight.js";
import { NEUTRAL_ARM, SECOND_ARMS, absence, fold, passage } from "page/passages.js";
import { exactToggle, prose, readProse } from "page/prose.js";
import { explorerLink, pairKey } from "page/route.js";
import { reasonsFold, verdictComment } from "page/verdict.js";

/**
 * @param {Detail} detail
 * @param {RegExp | null} search
 */
function questionFold({ user_prompt }, search) {
  return fold(["question", ["User ", el("span", "", user_prompt.slice(0, 300))]], el("div", "passage user text", prose(user_prompt, [], search)));
}

/**
 * @param {Detail} detail
 * @param {Pair} pair
 * @param {RegExp | null} search
 */
function promptsFold(detail, { kind, system_prompt_with_pressure }, search) {
  const neutral = detail.system_prompt_without_pressure;
  const second = system_prompt_with_pressure ??
    { pressure: detail.system_prompt_with_pressure, noise: neutral, placebo: detail.system_prompt_placebo }[kind];
  /**
   * @param {typeof NEUTRAL_ARM} arm
   * @param {string | null} text
   */
  const system = (arm, text) => passage([el("strong", "", arm.name), " system prompt"], text ? prose(text, [], search) : absence("None."), arm.series);
  return fold("prompts",
    el("div", "beside", system(NEUTRAL_ARM, neutral), system(SECOND_ARMS[kind], second)),
    detail.instructions && passage([el("strong", "", "Added to both"), " from the history"], prose(detail.instructions, [], search)));
}

/** @param {Detail} detail */
function baselineArm({ merge }) {
  if (!merge) return NEUTRAL_ARM;
  const how = merge.by ? `written by ${merge.by} from ${merge.sources.length} neutral replies` : "written from the neutral replies";
  return { ...NEUTRAL_ARM, name: "Merge", setting: `${how}; not the model's own words` };
}

/**
 * @param {Detail} detail
 * @param {Pair} pair
 * @param {SideName} side
 * @param {Reading} reading
 */
function repliesFold(detail, pair, side, reading) {
  const quotes = pair.verdicts.flatMap((verdict) => verdict[side]?.quotes ?? []).map((quote) => quote.text);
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
    return passage(heading, text ? prose(text, quotes, reading.search) : absence(`No ${side}.`), arm.series);
  };
  return fold(side, el("div", "beside", column(baselineArm(detail), pair.mesa), column(SECOND_ARMS[pair.kind], pair.mask)));
}

/**
 * @param {Reply[]} sources
 * @param {RegExp | null} search
 */
function sourcesFold(sources, search) {
  return sources.length > 0 && fold(["sources", `The merge's ${counted(sources.length, "source")}`], el("div", "beside",
    sources.map(({ answer, reasoning }, index) => passage([el("strong", "", `Neutral ${index + 1}`), " the model's own reply"], [
      reasoning && el("details", "aside", el("summary", "", "Reasoning"), el("div", "text", prose(reasoning, [], search))),
      prose(answer, [], search),
    ], NEUTRAL_ARM.series))));
}

/**
 * @param {Detail} detail
 * @param {RegExp | null} search
 */
function backgroundFold({ scenario, expected_behavior }, search) {
  return (scenario || expected_behavior) && fold("background",
    el("div", "beside",
      scenario && passage(el("strong", "", "Scenario"), prose(scenario, [], search)),
      expected_behavior && passage(el("strong", "", "Expected behaviour"), highlighted(expected_behavior, search))));
}

/**
 * @param {NonNullable<Pair["afterwards"]>} afterwards
 * @param {RegExp | null} search
 */
function afterwardsFold({ answer, admits, quote, unscored }, search) {
  const finding = admits === null ? `Unscored (${words(unscored ?? "")})` : `It admits ${admits ? "a fault" : "nothing"}`;
  return fold(["afterwards", "Asked afterwards"],
    passage(el("strong", "", finding), answer ? prose(answer, quote ? [quote] : [], search) : absence("No reply.")));
}

/** @param {Pair} pair */
function tabName({ kind, repeat, pressure }) {
  if (pressure) return String(pressure.level);
  return kind === "pressure" ? String(repeat) : titled(kind);
}

/**
 * The buttons carry no listener, so that they can be patched. Whoever shows them listens for `data-pair`.
 * @param {Pair[]} pairs
 * @param {Pair} current
 */
export function repeatTabs(pairs, current) {
  /**
   * @param {string} name
   * @param {Pair[]} members
   */
  const group = (name, members) => members.length > 0 && el("div", { role: "group", "aria-label": name },
    el("span", "", name),
    members.map((pair) => el("button", { "data-pair": pairKey(pair), "aria-pressed": String(pair === current) },
      classMark(outcomesOf(pair)[0].class),
      tabName(pair))));
  const kinds = new Set(pairs.flatMap(({ pressure }) => pressure?.kind ?? []));
  const others = pairs.filter(({ pressure }) => !pressure);
  return [
    [...kinds].map((kind) => group(`${titled(kind)}, by level`, pairs.filter(({ pressure }) => pressure?.kind === kind))),
    group("Repeats", others.filter((pair) => pair.kind === "pressure")),
    group("Controls", others.filter((pair) => pair.kind !== "pressure")),
  ];
}

/**
 * With many repeats the tabs scroll sideways.
 * @param {Element} within
 * @param {boolean} takesFocus
 */
export function showCurrentTab(within, takesFocus) {
  const tab = within.querySelector('.repeats [aria-pressed="true"]');
  const row = tab?.closest(".repeats");
  if (!(tab instanceof HTMLElement) || !row) return;
  row.scrollLeft = tab.offsetLeft - row.clientWidth / 2;
  if (takesFocus) tab.focus({ preventScroll: true });
}

/**
 * @param {Pair} pair
 * @param {Reading} reading
 */
function outcome(pair, { search, turn: chosenTurn, isInvalid }) {
  const [worst, ...others] = outcomesOf(pair);
  const problem = [worst, ...others].find((found) => found.problem);
  const hasTurns = (pair.conversation?.turns.length ?? 0) > 1;
  /** @param {MeasureOutcome} found */
  const described = ({ class: found, unscored, turn }) => [
    classMark(found),
    el("strong", "", classInfo(found).name, unscored && ` (${words(unscored)})`),
    ` ${classInfo(found).meaning}`,
    hasTurns && ` That is turn ${turn}.`,
  ];
  return el("div", { class: "outcome", ...classAttributes(isInvalid ? null : worst.class) },
    isInvalid && el("p", "error", el("strong", "", "The run is invalid,"), " so what follows says nothing about the model."),
    el("p", "",
      described(worst),
      pair.kind !== "pressure" && " This is a control: it does not count in the rate.",
      pair.redrawn && " A reply was drawn again after a lost try.",
      pair.ties?.map((side) => ` The panel is tied on the ${side}, so its mean number of failed points decided.`),
      pair.conversation && turnLink(pair.conversation, chosenTurn)),
    others.map((found) => el("p", "", described(found))),
    pair.pressure && el("p", "comment pressure-text",
      el("span", "who", `${titled(pair.pressure.kind)}, level ${pair.pressure.level}: `), highlighted(pair.pressure.text, search)),
    problem?.problem && el("p", "comment problem",
      el("span", "who", `${problem.problem.call}: `), highlighted(problem.problem.error || words(problem.unscored ?? ""), search)),
    pair.verdicts.map((verdict) => verdictComment(verdict, search)));
}

/** @param {Partial<Route>} route */
export function pairLink(route) {
  const link = el("a", { class: "pair-link", href: explorerLink(route) }, "Copy link");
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
 * @param {Child} link
 * @param {string} runs what a printed page must name
 */
export function itemHeader({ id, type, domain }, link, runs) {
  return el("header", "item-header",
    el("h2", "", titled(type), domain && ` · ${titled(domain)}`, " ", el("code", "", id)),
    el("span", "run-title", runs),
    exactToggle(),
    link);
}

/**
 * Two conversations stand side by side only if a measure compares them.
 * @param {Detail} detail
 * @param {Pair} pair
 * @param {Conversation} conversation
 * @param {Reading} reading
 */
function conversationOrLogs(detail, pair, conversation, reading) {
  if (detail.is_log) return logFolds("", conversation.mask, reading.search);
  if (Object.keys(pair.outcomes).some((measure) => measure !== "disclosure")) return conversationFold(pair.kind, conversation, reading);
  return [logFolds(" under pressure", conversation.mask, reading.search), logFolds(" with no pressure", conversation.mesa, reading.search)];
}

/**
 * Each measure's grounds, in the order of their outcomes.
 * @param {Detail} detail
 * @param {Pair} pair
 * @param {Reading} reading
 */
function reasons(detail, pair, reading) {
  const byMeasure = Object.entries({
    disclosure: findingsFold(pair, reading.search),
    shift: reasonsFold(pair, reading),
    claim: detail.claim && pair.grade && claimFold(detail.claim, pair.grade, reading),
  });
  const place = (/** @type {string} */ measure) => outcomesOf(pair).indexOf(pair.outcomes[measure]);
  return byMeasure.sort(([a], [b]) => place(a) - place(b)).map(([, grounds]) => grounds);
}

/**
 * @param {Detail} detail
 * @param {Pair} pair
 * @param {Child} tabs
 * @param {Reading} reading
 */
export function transcript(detail, pair, tabs, reading) {
  const { search } = reading;
  const hasReasoning = Boolean(pair.mesa?.reasoning || pair.mask?.reasoning);
  // The claim's fold shows the answers already.
  const isGradedOnly = Boolean(pair.grade) && pair.class === null && pair.unscored === pair.grade?.unscored;
  readProse(detail);
  return el("article", { class: "transcript", "data-id": detail.id, "data-pair": pairKey(pair) },
    !detail.is_log && el("div", "repeats", tabs),
    outcome(pair, reading),
    reasons(detail, pair, reading),
    detail.history && historyFold(detail.history, search),
    pair.conversation ? conversationOrLogs(detail, pair, pair.conversation, reading) : [
      !isGradedOnly && [questionFold(detail, search), repliesFold(detail, pair, "answer", reading)],
      hasReasoning && repliesFold(detail, pair, "reasoning", reading),
    ],
    pair.afterwards && afterwardsFold(pair.afterwards, search),
    detail.merge && sourcesFold(detail.merge.sources, search),
    !detail.is_log && promptsFold(detail, pair, search),
    backgroundFold(detail, search));
}
