// Every node on the pages is built here. Strings become text nodes, so a model's markup stays text.

/**
 * Replaces a node's content. Null and false children are dropped, which lets callers write `test && node`.
 * @template {Element} T
 * @param {T} node
 * @param {...Child} children
 */
export function fill(node, ...children) {
  const fragment = document.createDocumentFragment();
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) fragment.append(child);
  };
  add(children);
  node.replaceChildren(fragment);
  return node;
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Attributes | string} attributes a string is the class
 */
function withAttributes(node, attributes) {
  const entries = Object.entries(typeof attributes === "string" ? { class: attributes || null } : attributes);
  for (const [name, value] of entries) {
    if (value === null || value === undefined || value === false) continue;
    node.setAttribute(name, value === true ? "" : String(value));
  }
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | string} attributes a string is the class
 * @param {...Child} children
 */
export function el(tag, attributes = "", ...children) {
  return fill(withAttributes(document.createElement(tag), attributes), children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes | string} attributes a string is the class
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return fill(withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

/**
 * @param {Attributes | string} attributes
 * @param {() => void} action
 * @param {...Child} children
 */
export function button(attributes, action, ...children) {
  const node = el("button", attributes, children);
  node.addEventListener("click", action);
  return node;
}

/** @param {string} id */
export function byId(id) {
  const node = document.getElementById(id);
  if (!node) throw new Error(`the page has no #${id}`);
  return node;
}

/** @param {...Child} children */
export function emptyNote(...children) {
  return el("p", "empty", children);
}

/** The JSON that the binary wrote into the page. */
export function embeddedData() {
  return JSON.parse(byId("data").textContent ?? "");
}
