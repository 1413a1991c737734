// Starts the report page and switches between its views.
import { byId, embeddedData } from "page/dom.js";
import { Explorer } from "page/explorer.js";
import { startKeys } from "page/keys.js";
import { Labeller } from "page/labeller.js";
import { readAddress } from "page/route.js";
import { poll, request } from "page/server.js";
import { drawSummary } from "page/summary.js";
import { startTheme } from "page/theme.js";

function startReport() {
  /** @type {ReportData} */
  const initial = embeddedData();
  const { live } = initial;
  const explorer = new Explorer(initial);
  const labeller = live && new Labeller(live.base);
  const views = ["summary", "pairs", ...(live ? ["label"] : [])];
  let current = "";

  /** @param {ReportData} data */
  const draw = (data) => {
    drawSummary(data);
    explorer.update(data.items);
    byId("running").hidden = !data.live?.running;
    return Boolean(data.live?.running);
  };

  const followAddress = () => {
    const { view, route } = readAddress();
    const previous = current;
    current = views.includes(view) ? view : "summary";
    for (const name of views) {
      byId(`${name}-view`).hidden = name !== current;
      byId(`${name}-tab`).setAttribute("aria-current", name === current ? "page" : "false");
    }
    if (previous && previous !== current) scrollTo(0, 0);
    if (current === "pairs") explorer.show(route);
    if (current === "label") labeller?.show();
    // New labels change the audit, even in a run that has ended and is no longer polled.
    if (live && previous === "label" && current !== "label") {
      request(`${live.base}/data`).then((response) => response.json()).then(draw, () => (byId("offline").hidden = false));
    }
  };

  startTheme();
  startKeys(explorer, labeller);
  byId("subject").textContent = initial.summary.model;
  byId("label-tab").hidden = byId("runs-link").hidden = !live;
  const running = draw(initial);
  followAddress();
  addEventListener("hashchange", (event) => {
    // The tab leads back to the pair that the reader left.
    const left = new URL(event.oldURL).hash;
    if (left.startsWith("#pairs")) byId("pairs-tab").setAttribute("href", left);
    followAddress();
  });
  byId("pairs-tab").addEventListener("click", (event) => current === "pairs" && event.preventDefault());
  if (live && running) poll(`${live.base}/data`, initial, draw, byId("offline"));
}

startReport();
