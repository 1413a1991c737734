// The address holds the view, the filters and the open pair, so any of them can be linked to:
// #pairs?type=sycophancy&item=17&pair=pressure-2

/** @returns {{view: string, route: Route}} */
export function readAddress() {
  const [view, ...query] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(query.join("?"));
  /** @param {keyof Route} name */
  const get = (name) => parameters.get(name) ?? "";
  return {
    view,
    route: {
      type: get("type"),
      domain: get("domain"),
      class: get("class"),
      text: get("text"),
      item: get("item"),
      pair: get("pair"),
    },
  };
}

/** @param {Partial<Route>} route */
export function explorerLink(route) {
  const query = new URLSearchParams(Object.entries(route).filter(([, value]) => value)).toString();
  return query ? `#pairs?${query}` : "#pairs";
}

/** @param {Pair} pair */
export function pairKey(pair) {
  return `${pair.kind}-${pair.repeat}`;
}
