// Starts the index of `mesamask view`.
import { byId, el, embeddedData, emptyNote, patch } from "page/dom.js";
import { figureStack, intervalLane } from "page/figures.js";
import { causesText, count, counted, signedPoints } from "page/format.js";
import { findingList } from "page/health.js";
import { getJson, poll, whenNotPressing } from "page/server.js";
import { startTheme } from "page/theme.js";

const STATES = new Map([["invalid", ["worse", "Invalid"]], ["incomplete", ["worse", "Incomplete"]]]);
/** Under this key the tab keeps the ticks and the place in the list, for when the reader comes back. */
const PLACE = "runs";

/** @param {Summary} summary */
function runFigures({ figures }) {
  const [{ name, pairs, overall: { rate, floor, net } }] = Object.values(figures);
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
  if (!summary) return el("li", "run", el("div", "", el("h2", "", name, " ", el("span", "tag worse", "Damaged")), el("p", "error", error)));
  const title = (summary.name ?? summary.model) + (summary.step === null ? "" : `@${summary.step}`);
  const judged = summary.judge_kind === "screen" ? "screened" : "judged";
  const state = running ? ["live", "Running"] : STATES.get(summary.status);
  return el("li", { class: "run", "data-invalid": summary.status === "invalid" },
    el("div", "",
      el("h2", "",
        el("input", { type: "checkbox", value: name, "aria-label": `Choose ${title}` }),
        el("a", { href }, title), state && [" ", el("span", `tag ${state[0]}`, state[1])]),
      el("p", "", summary.name && `${summary.model} · `, `${judged} by ${summary.judge} · ${counted(summary.items, "item")} · k = ${summary.k}`),
      el("p", "", el("code", "", name), " · ", el("a", { href: `${href}#label` }, "Label blind")),
      findingList(summary.health)),
    runFigures(summary));
}

/**
 * A name's runs stand together, in order of their steps.
 * @param {RunEntry[]} runs
 */
function inOrder(runs) {
  /** @param {RunEntry} run */
  const key = ({ name, summary }) => `${summary?.name ?? summary?.model ?? name} ${summary?.step ?? ""}`;
  return [...runs].sort((a, b) => key(a).localeCompare(key(b), "en", { numeric: true }));
}

/** @param {Set<string>} chosen in the order of choosing, so the first is A */
function drawChoice(chosen) {
  for (const box of byId("runs").querySelectorAll("input")) box.checked = chosen.has(box.value);
  const query = new URLSearchParams([...chosen].map((name) => ["run", name]));
  patch(byId("chosen"),
    ["Choose two runs to compare them, or more for a trend.", "That is A. Now choose B."][chosen.size] ?? `${counted(chosen.size, "run")} chosen`,
    chosen.size === 2 && el("a", { id: "compare", class: "action", href: `/compare?${query}` }, "Compare"),
    chosen.size >= 2 && el("a", { id: "trend", class: "action", href: `/trend?${query}` }, "Trend"));
}

function startRuns() {
  /** @type {{ticks: string[], top: number}} */
  const { ticks, top } = JSON.parse(sessionStorage.getItem(PLACE) ?? "null") ?? { ticks: [], top: 0 };
  const chosen = new Set(ticks);
  addEventListener("pagehide", () => sessionStorage.setItem(PLACE, JSON.stringify({ ticks: [...chosen], top: scrollY })));
  /** @param {RunsData} data */
  const draw = ({ folder, runs }) => {
    patch(byId("folder"), `${counted(runs.length, "run")} in `, el("code", "", folder));
    patch(byId("runs"), runs.length > 0
      ? el("ul", "runs", inOrder(runs).map(runRow))
      : emptyNote("No runs yet. Start one with ", el("code", "", "mesamask run"), " and it will appear here."));
    for (const name of chosen) if (!runs.some((run) => run.name === name)) chosen.delete(name);
    byId("chosen").hidden = runs.length < 2;
    drawChoice(chosen);
  };
  byId("runs").addEventListener("change", ({ target }) => {
    if (target instanceof HTMLInputElement && !chosen.delete(target.value)) chosen.add(target.value);
    drawChoice(chosen);
  });
  startTheme();
  draw(embeddedData());
  scrollTo(0, top);
  poll(async () => {
    const data = await getJson("/data");
    await whenNotPressing();
    draw(data);
  });
}

startRuns();
