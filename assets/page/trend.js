// Starts the page of a trend. Its charts are the ones that `trend --svg` draws.
import { ledger } from "page/accounts.js";
import { metricName } from "page/classes.js";
import { byId, el, embeddedData, fill, noteList, panel } from "page/dom.js";
import { drawnFigure, figureStack } from "page/figures.js";
import { count, counted, pValue, signedPoints, titled } from "page/format.js";
import { leftOutList } from "page/health.js";
import { startTheme } from "page/theme.js";

/**
 * @param {TrendData} data
 * @param {(line: Line) => Series | undefined} seriesOf
 */
function stepTables({ trend, links }, seriesOf) {
  return trend.lines.map((line, index) => {
    const series = seriesOf(line);
    return series && [line.name && el("h3", "", line.name), stepTable(trend.metric, line, links[index], series)];
  });
}

/**
 * @param {Metric} metric
 * @param {Line} line
 * @param {(string | null)[]} links
 * @param {Series} series
 */
function stepTable(metric, { runs }, links, { points, first_change }) {
  const hasDk = points.some((point) => point.dk);
  return ledger(["Step", "Items", metricName(metric), ...(hasDk ? ["D@k"] : []), "Net of noise", "Change from start", "p"], points.map((point, index) => [
    [
      links[index] ? el("a", { href: links[index] }, runs[index].title) : runs[index].title,
      point.step === first_change && [" ", el("span", "tag worse", "First change")],
    ],
    String(point.step),
    count(point.items),
    figureStack(point.rate),
    ...(hasDk ? [figureStack(point.dk)] : []),
    figureStack(point.net, signedPoints),
    point.change ? figureStack(point.change.difference, signedPoints) : "–",
    point.change ? pValue(point.change.p_value) : "–",
  ]));
}

function startTrend() {
  /** @type {TrendData} */
  const data = embeddedData();
  const { trend, finding, panels: [wide, narrow, ...types] } = data;
  startTheme();
  byId("runs-link").hidden = location.protocol === "file:" || location.pathname !== "/trend";
  fill(byId("trend"),
    el("header", "headline",
      trend.lines.map(({ runs }) =>
        el("p", "eyebrow", `${counted(runs.length, "run")}, from `, el("strong", "", runs[0].title), " to ", el("strong", "", runs.at(-1)?.title))),
      el("h1", { id: "finding" }, finding),
      noteList(trend.notes),
      leftOutList(trend.left_out)),
    panel("Over the steps", "Bands are 95% intervals. The dashed upright marks the first step that differs from the start, allowing for the number of looks.",
      [drawnFigure(wide, "when-wide"), drawnFigure(narrow, "when-narrow"), el("div", { id: "steps" }, stepTables(data, (line) => line.overall))]),
    panel("By type", "On one scale. The marks allow for looking at every step of every type.", [
      el("div", "multiples", types.map((markup) => drawnFigure(markup, ""))),
      Object.keys(trend.by_type).map((type) => el("details", "aside", el("summary", "", `${titled(type)}, in figures`), stepTables(data, (line) => line.by_type[type]))),
    ]));
}

startTrend();
