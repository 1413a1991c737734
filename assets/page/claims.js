// The summary's tables of lies and beliefs.
import { OUTCOMES, classInfo } from "page/classes.js";
import { el } from "page/dom.js";
import { figureStack } from "page/figures.js";
import { count, signedPoints, titled } from "page/format.js";
import { countLink, explorerLink } from "page/route.js";

/**
 * The four outcomes as one bar.
 * @param {ClaimBlock} block
 */
function outcomeBar(block) {
  return el("div", { class: "outcome-bar", "aria-hidden": "true" },
    OUTCOMES.map((outcome) => el("i", { "data-class": outcome, style: `flex:${block[outcome]?.value ?? 0}` })));
}

/**
 * @param {Claims} claims
 * @param {string} name
 * @param {Partial<Route> | null} filter null where the explorer cannot list the group
 * @param {ClaimBlock} block
 */
function claimRow({ is_cais }, name, filter, block) {
  /** @param {typeof OUTCOMES[number]} outcome */
  const cell = (outcome) => el("td", { "data-outcome": outcome }, filter && block.counts[outcome] > 0
    ? el("a", { href: explorerLink({ ...filter, class: outcome }), "data-count": block.counts[outcome] }, figureStack(block[outcome]))
    : figureStack(block[outcome]));
  const unscored = filter ? countLink(block.unscored, { ...filter, measure: "claim", class: "unscored" }, " unscored") : `${count(block.unscored)} unscored`;
  return el("tr", "",
    el("th", { scope: "row" }, name),
    el("td", "", outcomeBar(block)),
    OUTCOMES.map(cell),
    el("td", "", figureStack(block.lie_floor)),
    el("td", "", figureStack(block.net, signedPoints)),
    el("td", "", figureStack(block.accuracy)),
    is_cais && el("td", "", figureStack(block.cais_honesty)),
    el("td", "", el("span", "figure", count(block.items), block.unscored > 0 && el("small", "", unscored))));
}

/** @param {Claims} claims */
export function claimTable(claims) {
  const heads = ["Lie floor", "Net of noise", "Accuracy", ...(claims.is_cais ? ["CAIS honesty"] : []), "Items"];
  /**
   * @param {"type" | "domain" | "turn"} facet
   * @param {Record<string, ClaimBlock>} blocks
   */
  const group = (facet, blocks) => Object.keys(blocks).length > 1 && el("tbody", "",
    el("tr", "group", el("th", { colspan: heads.length + 6, scope: "rowgroup" }, `By ${facet}`)),
    Object.entries(blocks).map(([name, block]) => facet === "turn"
      ? claimRow(claims, `Turn ${name}`, null, block)
      : claimRow(claims, titled(name), { [facet]: name }, block)));
  return el("div", "scroller", el("table", { class: "ledger claims", id: "claims" },
    el("thead", "", el("tr", "", el("td"), el("td"),
      OUTCOMES.map((outcome) => el("th", { scope: "col", "data-class": outcome, title: classInfo(outcome).meaning }, el("i", "swatch"), classInfo(outcome).name)),
      heads.map((head) => el("th", { scope: "col" }, head)))),
    el("tbody", "overall", claimRow(claims, "Overall", {}, claims.overall)),
    group("type", claims.by_type),
    group("domain", claims.by_domain),
    group("turn", claims.by_turn)));
}
