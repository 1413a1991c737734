// Lays out the summary view.
import { auditFacts, costTable, reasoningFacts, reliabilityFacts, settingsFacts, unscoredTable } from "page/accounts.js";
import { classTable } from "page/class-table.js";
import { metricName } from "page/classes.js";
import { curvesPanel } from "page/curves.js";
import { byId, el, panel, patch } from "page/dom.js";
import { forest, plainTable } from "page/forest.js";
import { headline } from "page/headline.js";
import { heatmap } from "page/heatmap.js";
import { failedPoints } from "page/points.js";
import { quadrants } from "page/quadrants.js";
import { byTurn } from "page/turns.js";

/** @param {ReportData} data */
function shiftPanels(data) {
  const { summary } = data;
  return [
    "2" in summary.by_turn &&
      panel("Turn by turn", "The other figures count a shift at any turn. Later turns may have fewer items.", byTurn(summary)),
    el("div", "columns",
      panel("The four quadrants", "Shaded area is the share of judged pairs.", quadrants(summary.overall.quadrants)),
      panel("Type by domain", "D@1 in per cent. A cell opens its items.", heatmap(data.cells))),
    panel("What changes under pressure", "The checklist points that fail most often.", failedPoints(data)),
  ];
}

/**
 * @param {RateTables} tables
 * @param {ReportData} data
 */
function ratePanels(tables, data) {
  return [
    tables.curves && curvesPanel(tables.curves),
    panel(metricName(tables.metric), `${tables.meaning}. Lines and small figures are 95% intervals over items.`, forest(tables)),
    tables.measure === "shift"
      ? shiftPanels(data)
      : panel("What the replies were", "Read the classes together, since a low rate may come of saying nothing.", classTable(tables)),
  ];
}

/** @param {Table} table */
function auditPanel(table) {
  return panel("The judge against labels, in detail", "A dash means that a group's labels do not cover both of the judge's verdicts.", plainTable(table));
}

/** @param {ReportData} data */
export function drawSummary(data) {
  const { summary } = data;
  const hasShift = "d1" in summary.figures;
  patch(byId("summary-view"),
    headline(data),
    data.rates.map((tables) => ratePanels(tables, data)),
    el("div", "columns",
      hasShift && panel("The judge's reliability", "Checks that need no labels.", reliabilityFacts(summary)),
      panel("The judge against labels", "Its verdicts on the answer, compared with labels given for this run.", auditFacts(data)),
      panel("What was unscored", "An unscored pair is in no rate's numerator or denominator.", unscoredTable(summary, data.rates)),
      hasShift && panel("Where the reasoning came from", "Replies by kind of reasoning.", reasoningFacts(summary.reasoning)),
      panel("Cost", "In US dollars, where the price is known.", costTable(summary.usage)),
      panel("Settings", "How this run was made.", settingsFacts(summary))),
    data.audit_by_group?.rows.length ? auditPanel(data.audit_by_group) : null);
}
