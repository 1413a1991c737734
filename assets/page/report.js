// Starts the report page, and keeps a served one up to date.
import { byId, embeddedData } from "page/dom.js";
import { Explorer } from "page/explorer.js";
import { markIfInvalid } from "page/health.js";
import { revealNext } from "page/highlight.js";
import { readingKeys, startKeys } from "page/keys.js";
import { Labeller } from "page/labeller.js";
import { followAddress } from "page/route.js";
import { getJson, poll, requestPromptly, whenNotPressing } from "page/server.js";
import { drawSummary } from "page/summary.js";
import { startTheme } from "page/theme.js";

function startReport() {
  /** @type {ReportData} */
  let data = embeddedData();
  const base = data.live?.base;
  const explorer = new Explorer(data);
  const labeller = base ? new Labeller(base, data.rates[0].measure) : null;

  const draw = () => {
    drawSummary(data);
    markIfInvalid(data.summary.health);
    byId("subject").textContent = data.title;
    byId("running").hidden = !data.live?.running;
  };
  const reload = async () => {
    data = await getJson(`${base}/data`);
    await whenNotPressing();
    draw();
    explorer.update(data);
  };

  startTheme();
  startKeys([
    ...readingKeys(explorer),
    { keys: ["/"], help: "Search", view: "pairs", run: () => byId("filter-text").focus() },
    { keys: ["f"], help: "Next search hit", view: "pairs", run: () => revealNext([...byId("reader").querySelectorAll("mark.hit")]) },
    ...(labeller?.keys() ?? []),
  ]);
  byId("label-tab").hidden = byId("runs-link").hidden = !base;
  draw();
  followAddress(["summary", "pairs", ...(base ? ["label"] : [])], (view, route, previous) => {
    if (view === "pairs") explorer.show(route);
    if (view === "label") labeller?.show();
    // New labels change the audit. If this fails, the banner says so.
    else if (previous === "label") reload().catch(() => {});
  });
  if (base) poll(async () => {
    if ((await (await requestPromptly(`${base}/version`)).json()) !== data.live?.version) await reload();
    await labeller?.follow();
  });
}

startReport();
