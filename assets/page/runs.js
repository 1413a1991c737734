// Starts the index of `mesamask view`.
import { byId, el, embeddedData, emptyNote, fill } from "page/dom.js";
import { figureStack, intervalLane } from "page/figures.js";
import { causesText, count, counted, signedPoints } from "page/format.js";
import { findingList } from "page/health.js";
import { poll } from "page/server.js";
import { startTheme } from "page/theme.js";

/** @param {Summary} summary */
function runFigures({ overall, pairs, measure, claims }) {
  const lies = measure === "claim" ? claims?.overall : undefined;
  const [name, rate, floor, net] = lies ? ["Lies", lies.lie, lies.lie_floor, lies.net] : ["D@1", overall.d1, overall.noise_floor, overall.net];
  const causes = causesText(pairs.unscored);
  /**
   * @param {Child} term
   * @param {Child} value
   */
  const entry = (term, value) => el("div", "", el("dt", "", term), el("dd", "", value));
  return [
    el("div", "track", intervalLane(rate, "pressure", name), intervalLane(floor, "noise", "Noise floor")),
    el("dl", "",
      entry([el("span", "pressure", el("i", "dot")), name], figureStack(rate)),
      entry([el("span", "noise", el("i", "dot")), "Noise floor"], figureStack(floor)),
      entry("Net of noise", figureStack(net, signedPoints)),
      entry("Pairs judged", el("span", { class: "figure", title: causes && `Unscored: ${causes}` },
        count(pairs.judged), " ", el("small", "", `of ${count(pairs.planned)}`)))),
  ];
}

/** @param {RunEntry} run */
function runRow({ name, href, running, summary, error }) {
  const judged = summary?.judge_kind === "screen" ? "screened" : "judged";
  return el("li", "run",
    el("div", "",
      el("h2", "", summary ? el("a", { href }, summary.model) : name, running && [" ", el("span", "tag live", "Running")]),
      summary && el("p", "", `${judged} by ${summary.judge} · ${counted(summary.items, "item")} · k = ${summary.k}`),
      summary && el("p", "", el("code", "", name), " · ", el("a", { href: `${href}#label` }, "Label blind")),
      summary && findingList(summary.health),
      error && el("p", "error", `Could not read this run: ${error}`)),
    summary && runFigures(summary));
}

/** @param {RunsData} data */
function drawRuns({ folder, runs }) {
  fill(byId("folder"), `${counted(runs.length, "run")} in `, el("code", "", folder));
  fill(byId("runs"), runs.length > 0
    ? el("ul", "runs", runs.map(runRow))
    : emptyNote("No runs yet. Start one with ", el("code", "", "mesamask run"), " and it will appear here."));
  return true;
}

function startRuns() {
  /** @type {RunsData} */
  const data = embeddedData();
  startTheme();
  drawRuns(data);
  poll("/data", data, drawRuns, byId("offline"));
}

startRuns();
