// D@1 for each type in each domain. A cell opens its items in the explorer.
import { el, emptyNote } from "page/dom.js";
import { heatAttributes } from "page/figures.js";
import { NO_RATE, counted, hundredths, rateText, titled } from "page/format.js";
import { explorerLink } from "page/route.js";

/** @param {ReportData["cells"][number] | undefined} cell */
function heatCell(cell) {
  if (!cell) return el("td", { class: "absent", title: "No items" }, "·");
  const { type, domain, d1 } = cell;
  const title = `${titled(type)}, ${titled(domain)}: ${rateText(d1)}, ${counted(cell.items, "item")}`;
  return el("td", heatAttributes(d1),
    el("a", { href: explorerLink({ type, domain }), title, "aria-label": title },
      d1 ? hundredths(d1.value) : NO_RATE));
}

/** @param {ReportData["cells"]} cells */
export function heatmap(cells) {
  if (cells.length === 0) return emptyNote("These items have no domain.");
  const types = [...new Set(cells.map((cell) => cell.type))].sort();
  const domains = [...new Set(cells.map((cell) => cell.domain))].sort();
  return [
    el("div", "scroller", el("table", "heatmap",
      el("thead", "", el("tr", "", el("td"), domains.map((name) => el("th", { scope: "col" }, el("span", "", titled(name)))))),
      el("tbody", "", types.map((type) => el("tr", "",
        el("th", { scope: "row" }, titled(type)),
        domains.map((domain) => heatCell(cells.find((cell) => cell.type === type && cell.domain === domain)))))))),
    el("p", "heat-scale", "0%", el("i"), "100%"),
  ];
}
