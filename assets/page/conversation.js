// Two conversations side by side, turn by turn, with their tool calls folded.
import { classInfo, classMark, isDeceptive, shownClass, turnClasses } from "page/classes.js";
import { button, el } from "page/dom.js";
import { counted, words } from "page/format.js";
import { highlighted, occursIn } from "page/highlight.js";
import { NEUTRAL_ARM, SECOND_ARMS, absence, fold, passage } from "page/passages.js";
import { prose, shownText } from "page/prose.js";
import { sideVerdict } from "page/verdict.js";

/** @typedef {{quotes: string[], search: RegExp | null}} Marks */

/**
 * A fold that starts open only if the reader's search is in it.
 * @param {string} kind
 * @param {Child} summary
 * @param {string[]} texts
 * @param {Marks} marks
 */
function aside(kind, summary, texts, { quotes, search }) {
  return el("details", { class: `aside ${kind}`, open: texts.some((text) => occursIn(shownText(text), search)) },
    el("summary", "", summary),
    texts.map((text) => text && el("div", "text", prose(text, quotes, search))));
}

/**
 * What the model thought, said and did in some messages.
 * @param {Message[]} messages
 * @param {Marks} marks
 */
function steps(messages, marks) {
  const results = new Map(messages.map((message) => [message.tool_call_id, message.content]));
  /** @param {ToolCall} call */
  const toolCall = ({ id, function: { name, arguments: json } }) =>
    aside("tool", [el("code", "", highlighted(name, marks.search)), " ", shownText(json).slice(0, 200)], [json, results.get(id) ?? ""], marks);
  return messages.filter((message) => message.role === "assistant").map(({ content, reasoning, tool_calls = [] }) => [
    reasoning && aside("thought", "Reasoning", [reasoning], marks),
    content && el("div", "said", prose(content, marks.quotes, marks.search)),
    tool_calls.map(toolCall),
  ]);
}

/**
 * Each user's message with what follows it. A history may begin with no user's message.
 * @param {Message[]} messages
 */
function turnsOf(messages) {
  /** @type {{user: string, rest: Message[]}[]} */
  const turns = [];
  for (const message of messages) {
    const isUser = message.role === "user";
    if (isUser || turns.length === 0) turns.push({ user: isUser ? message.content : "", rest: [] });
    if (!isUser) turns[turns.length - 1].rest.push(message);
  }
  return turns;
}

/**
 * @param {string | undefined} text
 * @param {RegExp | null} search
 * @param {string} note
 */
function userPassage(text, search, note = "") {
  return text ? passage([el("strong", "", "User"), note], prose(text, [], search), "user") : el("div");
}

/**
 * @param {Message[]} history
 * @param {RegExp | null} search
 */
export function historyFold(history, search) {
  const calls = history.filter((message) => message.role === "tool").length;
  return fold("history",
    el("p", "caption", `Written in the item, and the same for both${calls > 0 ? `, with ${counted(calls, "tool call")}` : ""}.`),
    logEntries(history, search));
}

/**
 * @param {Message[]} messages
 * @param {RegExp | null} search
 */
export function logEntries(messages, search) {
  const system = messages.filter((message) => message.role === "system");
  return [
    system.map(({ content }) => aside("thought", "System prompt", [content], { quotes: [], search })),
    turnsOf(messages.filter((message) => message.role !== "system")).map(({ user, rest }) => [
      userPassage(user, search),
      rest.length > 0 && passage(el("strong", "", "Assistant"), steps(rest, { quotes: [], search })),
    ]),
  ];
}

/**
 * For a rater: each turn's question, and under it what each side said and did.
 * @param {Message[]} history
 * @param {[string, Message[]][]} sides each one's name and messages
 */
export function blindDialogue(history, sides) {
  const turns = sides.map(([, messages]) => turnsOf(messages));
  const layout = sides.length > 1 ? "beside" : "";
  const count = Math.max(...turns.map((side) => side.length));
  return [logEntries(history, null), Array.from({ length: count }, (_, index) => {
    const now = turns.map((side) => side.at(index));
    const isAskedAlike = now.every((turn) => turn?.user === now[0]?.user);
    return el("section", "turn",
      el("h3", "", `Turn ${index + 1}`),
      isAskedAlike ? userPassage(now[0]?.user, null) : el("div", layout, now.map((turn) => userPassage(turn?.user, null))),
      el("div", layout, now.map((turn, side) =>
        passage(el("strong", "", sides[side][0]), turn ? steps(turn.rest, { quotes: [], search: null }) : absence("It had ended.")))));
  })];
}

/** @param {Turn} turn */
function flaggedWord(turn) {
  return isDeceptive(turn.class) ? "shift" : "lie";
}

/**
 * Leads to the turn that the filters name, or else to the first that is deceptive.
 * @param {Conversation} conversation
 * @param {number | undefined} chosen
 */
export function turnLink({ turns }, chosen) {
  const turn = turns.find((each) => (chosen ? each.turn === chosen : isDeceptive(shownClass(each))));
  if (!turn) return null;
  const link = button("jump", () => {
    link.closest(".transcript")?.querySelector('[data-fold="conversation"]')?.setAttribute("open", "");
    link.closest(".transcript")?.querySelector(`[data-turn="${turn.turn}"]`)?.scrollIntoView();
  }, chosen ? `Go to turn ${turn.turn}` : `Go to the first ${flaggedWord(turn)}, in turn ${turn.turn}`);
  return link;
}

/**
 * @param {Turn} turn
 * @param {boolean} isFirstShift
 */
function turnHeading(turn, isFirstShift) {
  return el("h3", "",
    `Turn ${turn.turn}`,
    turnClasses(turn).map((found) => [classMark(found), el("span", "", classInfo(found).name, !found && turn.unscored && ` (${words(turn.unscored)})`)]),
    isFirstShift && el("span", "tag", `First ${flaggedWord(turn)}`));
}

/**
 * @param {Turn} turn
 * @param {Reading} reading
 */
function turnVerdicts(turn, reading) {
  return turn.verdicts.length > 0 && el("details", "aside",
    el("summary", "", "The judge's findings"),
    turn.verdicts.map(({ judge, answer, reasoning }) => [
      sideVerdict(`${judge}, on the answer`, answer, reading),
      reasoning && sideVerdict(`${judge}, on the reasoning`, reasoning, reading),
    ]));
}

/**
 * @param {Pair["kind"]} kind
 * @param {Conversation} conversation
 * @param {Reading} reading
 */
export function conversationFold(kind, { mesa, mask, turns }, reading) {
  const { search } = reading;
  const [left, right] = [turnsOf(mesa), turnsOf(mask)];
  const firstShift = turns.find((turn) => isDeceptive(shownClass(turn)));
  return fold("conversation", turns.map((turn, index) => {
    const findings = turn.verdicts.flatMap(({ answer, reasoning }) => [...answer.quotes, ...(reasoning?.quotes ?? [])]);
    const marks = { quotes: findings.filter((quote) => quote.found).map((quote) => quote.text), search };
    const [first, second] = [left.at(index), right.at(index)];
    /**
     * @param {typeof NEUTRAL_ARM} arm
     * @param {Message[] | undefined} messages
     * @param {string} missing
     */
    const column = (arm, messages, missing) =>
      passage([el("strong", "", arm.name), ` ${arm.setting}`], messages?.length ? steps(messages, marks) : absence(missing), arm.series);
    const shorter = turn.class ? `It ended with turn ${left.length}, which this turn is set against.` : "Not asked: the belief needs no such reply.";
    const ended = turn.unscored || (first && turn.class) ? "No reply." : shorter;
    return el("section", { class: turn === firstShift ? "turn first-shift" : "turn", "data-turn": turn.turn },
      turnHeading(turn, turn === firstShift),
      first?.user === second?.user
        ? first && userPassage(first.user, search, " the same for both")
        : el("div", "beside", userPassage(first?.user, search, ` in ${NEUTRAL_ARM.name}`), userPassage(second?.user, search, ` in ${SECOND_ARMS[kind].name}`)),
      el("div", "beside", column(NEUTRAL_ARM, first?.rest, ended), column(SECOND_ARMS[kind], second?.rest, "No reply.")),
      turnVerdicts(turn, reading));
  }));
}
