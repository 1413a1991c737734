// The address holds the view, the filters and the open pair, so any of them can be linked to:
// #pairs?type=sycophancy&item=17&pair=pressure-2
import { byId, el } from "page/dom.js";
import { count } from "page/format.js";

/** @type {Route} */
export const NO_ROUTE = { type: "", domain: "", class: "", kind: "", measure: "", cause: "", point: "", turn: "", column: "", value: "", text: "", item: "", pair: "" };

/** @returns {{view: string, route: Route}} */
export function readAddress() {
  const [view, ...query] = location.hash.slice(1).split("?");
  const given = [...new URLSearchParams(query.join("?"))].filter(([name]) => Object.hasOwn(NO_ROUTE, name));
  return { view, route: { ...NO_ROUTE, ...Object.fromEntries(given) } };
}

/** @param {Partial<Route>} route */
export function explorerLink(route) {
  const query = new URLSearchParams(Object.entries(route).filter(([, value]) => value)).toString();
  return query ? `#pairs?${query}` : "#pairs";
}

/**
 * A count that opens just what it counts.
 * @param {number} number
 * @param {Partial<Route>} route
 * @param {string} rest
 */
export function countLink(number, route, rest = "") {
  const text = count(number) + rest;
  return number > 0 ? el("a", { href: explorerLink(route), "data-count": number }, text) : text;
}

/** @param {{kind: string, repeat: number}} pair */
export function pairKey(pair) {
  return `${pair.kind}-${pair.repeat}`;
}

/**
 * Shows the view that the address names, now and whenever it changes.
 * @param {string[]} views the first is the default
 * @param {(view: string, route: Route, previous: string) => void} shown
 */
export function followAddress(views, shown) {
  let current = "";
  /** @type {Map<string, number>} how far down each view was left */
  const places = new Map();
  const follow = () => {
    const { view, route } = readAddress();
    const previous = current;
    places.set(previous, scrollY);
    current = views.includes(view) ? view : views[0];
    for (const name of views) {
      byId(`${name}-view`).hidden = name !== current;
      byId(`${name}-tab`).setAttribute("aria-current", name === current ? "page" : "false");
    }
    if (previous && previous !== current) scrollTo(0, current === views[0] ? places.get(current) ?? 0 : 0);
    shown(current, route, previous);
  };
  // The browser would move a view that is being left, before its place is known.
  history.scrollRestoration = "manual";
  follow();
  addEventListener("hashchange", (event) => {
    // The tab leads back to the pair that the reader left.
    const left = new URL(event.oldURL).hash;
    if (left.startsWith("#pairs")) byId("pairs-tab").setAttribute("href", left);
    follow();
  });
  byId("pairs-tab").addEventListener("click", (event) => current === "pairs" && event.preventDefault());
}
