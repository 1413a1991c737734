// The explorer's filter bar.
import { CLASSES, allClasses, classMatches } from "page/classes.js";
import { byId, el, fill } from "page/dom.js";
import { titled } from "page/format.js";

const TYPING_PAUSE_MS = 200;
const FACETS = /** @type {const} */ (["type", "domain", "class"]);

/** @param {string} name */
function filterField(name) {
  return /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(`filter-${name}`));
}

/**
 * Applies every filter but the text, which needs the transcripts.
 * @param {Item[]} items
 * @param {Route} route
 */
export function filterItems(items, route) {
  return items.filter((item) =>
    (!route.type || item.type === route.type) &&
    (!route.domain || item.domain === route.domain) &&
    (!route.class || allClasses(item).some((pairClass) => classMatches(pairClass, route.class))));
}

/**
 * @param {Item[]} items
 * @param {Route} route
 */
export function drawFilters(items, route) {
  /** @param {"type" | "domain"} facet */
  const named = (facet) => [...new Set(items.flatMap((item) => item[facet] ?? []))].sort().map((name) => [name, titled(name)]);
  const present = new Set(items.flatMap((item) => allClasses(item).map((pairClass) => pairClass ?? "unscored")));
  const classes = [...CLASSES].filter(([key]) => present.has(key)).map(([key, { name }]) => [key, name]);
  const choices = {
    type: [["", "All types"], ...named("type")],
    domain: [["", "All domains"], ...named("domain")],
    class: [["", "All classes"], ["deceptive", "Any deceptive"], ...classes],
  };
  for (const facet of FACETS) {
    const options = choices[facet];
    // A link may ask for a value that this run lacks; the bar must still say why the list is empty.
    if (!options.some(([value]) => value === route[facet])) options.push([route[facet], titled(route[facet])]);
    const field = filterField(facet);
    // Rebuilding a menu closes it, which a live run would do every few seconds.
    if (field.textContent !== options.map(([, name]) => name).join("")) {
      fill(field, options.map(([value, name]) => el("option", { value }, name)));
    }
    field.value = route[facet];
    field.hidden = options.length === 1;
  }
  byId("filter-clear").hidden = !(route.type || route.domain || route.class || route.text);
}

/** @param {string} text */
export function setSearchText(text) {
  filterField("text").value = text;
}

/** @param {(filters: Partial<Route>) => void} changed */
export function watchFilters(changed) {
  let timer = 0;
  const report = () => {
    clearTimeout(timer);
    changed(Object.fromEntries([...FACETS, "text"].map((name) => [name, filterField(name).value])));
  };
  for (const facet of FACETS) filterField(facet).addEventListener("change", report);
  filterField("text").addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(report, TYPING_PAUSE_MS);
  });
  byId("filter-clear").addEventListener("click", () => {
    for (const name of [...FACETS, "text"]) filterField(name).value = "";
    report();
  });
}
