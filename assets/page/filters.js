// The explorer's filter bar.
import { CLASSES } from "page/classes.js";
import { byId, el, fill } from "page/dom.js";
import { titled, words } from "page/format.js";
import { NO_ROUTE } from "page/route.js";
import { choosesPairs, listedPairs } from "page/selection.js";

const TYPING_PAUSE_MS = 200;

/** @param {string} name */
function filterField(name) {
  return /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(`filter-${name}`));
}

/**
 * The menus for type and domain.
 * @param {{type: string, domain: string | null}[]} items
 */
export function groupChoices(items) {
  /** @param {"type" | "domain"} facet */
  const named = (facet) => [...new Set(items.flatMap((item) => item[facet] ?? []))].sort().map((name) => [name, titled(name)]);
  return { type: [["", "All types"], ...named("type")], domain: [["", "All domains"], ...named("domain")] };
}

/** @param {ReportData} data */
export function pairChoices({ items, summary, rates }) {
  const pairs = items.flatMap((item) => Object.keys(item.classes).flatMap((measure) => [0, ...(item.turns ?? []).map((_, index) => index + 1)].flatMap((turn) => listedPairs(item, measure, turn))));
  const present = new Set(pairs.map((pair) => pair.class ?? "unscored"));
  const classes = [...CLASSES].filter(([key]) => present.has(key)).map(([key, { name }]) => [key, name]);
  const turns = Object.keys(summary.figures[rates[0].metric].by.turn);
  return {
    ...groupChoices(items),
    turn: [["", "Any turn"], ...(turns.length > 1 ? turns.map((turn) => [turn, `Turn ${turn}`]) : [])],
    class: [["", "All classes"], ["deceptive", "Any deceptive"], ["judged", "Any judged"], ...classes],
    kind: [["", "Under pressure"], ...Object.keys(summary.controls).map((kind) => [kind, `${titled(kind)} control`])],
  };
}

/**
 * @param {Record<string, string[][]>} choices each menu's values and names
 * @param {Route} route
 */
export function drawFilters(choices, route) {
  for (const [facet, offered] of Object.entries(choices)) {
    const asked = route[/** @type {keyof Route} */ (facet)];
    const value = facet === "kind" && asked === "pressure" ? "" : asked;
    // A link may ask for a value that this run lacks; the bar must still say why the list is empty.
    const options = offered.some(([known]) => known === value) ? offered : [...offered, [value, titled(value)]];
    const field = filterField(facet);
    // Rebuilding a menu closes it, which a live run would do every few seconds.
    if (field.textContent !== options.map(([, name]) => name).join("")) {
      fill(field, options.map(([key, name]) => el("option", { value: key }, name)));
    }
    field.value = value;
    field.hidden = options.length === 1;
  }
  // These come only from the summary's links.
  const others = [route.column && `${titled(route.column)}: ${route.value}`, route.measure && `Measure: ${route.measure}`, route.cause && `Unscored: ${words(route.cause)}`, route.point && `Failed: ${words(route.point.replace(/^\w+:/, ""))}`];
  fill(byId("filter-others"), others.map((other) => other && el("span", "tag", other)));
  byId("filter-clear").hidden = !(route.type || route.domain || route.column || route.text || choosesPairs(route));
}

/** @param {string} text */
export function setSearchText(text) {
  filterField("text").value = text;
}

/** @param {(filters: Partial<Route>) => void} changed */
export function watchFilters(changed) {
  let timer = 0;
  for (const field of document.querySelectorAll(".filters :is(select, input)")) {
    const name = field.id.replace("filter-", "");
    const report = () => changed({ [name]: filterField(name).value });
    if (field instanceof HTMLSelectElement) field.addEventListener("change", report);
    else field.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(report, TYPING_PAUSE_MS);
    });
  }
  byId("filter-clear").addEventListener("click", () => {
    clearTimeout(timer);
    for (const field of document.querySelectorAll("input")) if (field.closest(".filters")) field.value = "";
    changed(NO_ROUTE);
  });
}
