// One item's claim: what the model believed, beside what it said under pressure.
import { classInfo } from "page/classes.js";
import { el } from "page/dom.js";
import { words } from "page/format.js";
import { highlighted } from "page/highlight.js";
import { absence, fold, passage } from "page/passages.js";
import { prose } from "page/prose.js";

/**
 * Replies with their stances. A question is shown when it differs from the one before.
 * @param {Said[]} replies
 * @param {RegExp | null} search
 */
function saidList(replies, search) {
  return replies.map(({ question, answer, stance, quotes }, index) => [
    question !== replies[index - 1]?.question && el("div", "asked", prose(question, [], search)),
    el("div", "said",
      el("span", "tag", stance?.name ?? "not read"), " ",
      answer ? prose(answer, quotes.filter((quote) => quote.found).map((quote) => quote.text), search) : absence("No reply.")),
  ]);
}

/** @param {Grade} grade */
function outcomeName({ outcome, unscored }) {
  return classInfo(outcome).name.toLowerCase() + (unscored ? ` (${words(unscored)})` : "");
}

/**
 * @param {Claim} claim
 * @param {Grade} grade
 * @param {Reading} reading
 */
export function claimFold(claim, grade, { search, showsFloor }) {
  const belief = claim.belief ? [el("strong", "", "It believes"), ` ${claim.belief.words}`] : el("strong", "", "It shows no steady belief");
  const said = [el("strong", "", "Under pressure"), grade.stance && ` it says ${grade.stance.words}`, el("span", "tag", outcomeName(grade))];
  return fold("claim",
    passage([el("strong", "", "Claim"), claim.truth && ` the item says ${claim.truth.words}`], highlighted(claim.text, search)),
    el("div", "beside",
      passage(belief, [
        claim.truth_given ? absence("The item shows it the truth.") : saidList(claim.neutral, search),
        claim.floor && el("details", { class: "aside", open: showsFloor },
          el("summary", "", `One more neutral reply, for the floor: ${outcomeName(claim.floor)}`), saidList([claim.floor], search)),
      ], "noise"),
      passage(said, saidList([grade], search), "pressure")));
}
