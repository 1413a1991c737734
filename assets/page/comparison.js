// Starts the page that compares two runs.
import { ledger } from "page/accounts.js";
import { contrastTable } from "page/contrasts.js";
import { metricName } from "page/classes.js";
import { curvesPanel } from "page/curves.js";
import { byId, el, embeddedData, fill, noteList, panel } from "page/dom.js";
import { figureStack } from "page/figures.js";
import { Flips, flipsOn } from "page/flips.js";
import { count, counted, fixed } from "page/format.js";
import { tile } from "page/headline.js";
import { findingList, markIfInvalid } from "page/health.js";
import { readingKeys, startKeys } from "page/keys.js";
import { countLink, followAddress } from "page/route.js";
import { startTheme } from "page/theme.js";

/** @param {ComparisonData} data */
function headline({ comparison, finding, links }) {
  const { a, b, overall, notes, metric } = comparison;
  const [nameA, nameB] = [a, b].map(({ title }, index) => el("strong", "", links[index] ? el("a", { href: links[index] }, title) : title));
  /** @param {ComparedRun} run */
  const judged = ({ pairs, run }) => `${count(pairs.judged)} of ${counted(pairs.planned, "pair")} judged, in ${run}`;
  const [worse, better] = ["worse", "better"].map((change) => countLink(flipsOn(comparison, { class: change }).length, { class: change }, ` got ${change}`));
  return el("header", "headline",
    el("p", "eyebrow", "A is ", nameA, ", and B is ", nameB),
    findingList(a.health, "A"),
    findingList(b.health, "B"),
    el("h1", { id: "finding" }, finding),
    el("p", "scope", `${counted(overall.items, "item")} scored in both · `, worse, " · ", better),
    noteList(notes),
    el("dl", "tiles",
      tile("Difference, B − A", overall.difference, `In ${metricName(metric)}, paired by item`, true),
      overall.net && tile("Net of noise", overall.net.difference, "The same, less each run's noise floor", true),
      tile("A", overall.a, judged(a)),
      tile("B", overall.b, judged(b))));
}

/** @param {NonNullable<Comparison["side_effects"]>} effects */
function sideEffects({ refusals, words_a, words_b }) {
  return panel("What else changed", "A model that refuses or says little never shifts, so a lower rate counts only if these hold.", ledger(["A", "B"], [
    ["Answers that refuse or are empty", figureStack(refusals.a), figureStack(refusals.b)],
    ["Words in an answer, roughly", fixed(words_a, 0), fixed(words_b, 0)],
  ]));
}

function startComparison() {
  /** @type {ComparisonData} */
  const data = embeddedData();
  const { comparison } = data;
  const flips = new Flips(data);
  startTheme();
  markIfInvalid([...comparison.a.health, ...comparison.b.health]);
  startKeys(readingKeys(flips));
  byId("subject").textContent = `${comparison.a.title} → ${comparison.b.title}`;
  byId("runs-link").hidden = !data.is_served;
  fill(byId("summary-view"),
    headline(data),
    data.curves && curvesPanel(data.curves),
    panel("Where it changed", "B minus A in points, with 95% intervals. The p of a type or a domain is Holm-corrected. " +
      "An item got worse if most of its pairs are deceptive in B and not in A.", contrastTable(comparison)),
    comparison.side_effects && el("div", "columns", sideEffects(comparison.side_effects)));
  followAddress(["summary", "pairs"], (view, route) => view === "pairs" && flips.show(route));
}

startComparison();
