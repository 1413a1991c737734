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

/**
 * Like `fill`, but it changes only what differs, so a live page keeps the reader's focus, selection and hover.
 * Listeners are not carried over, so they belong on `node` itself.
 * @param {Element} node
 * @param {...Child} children
 */
export function patch(node, ...children) {
  /**
   * @param {Element} parent
   * @param {Element} wanted
   */
  const mend = (parent, wanted) => {
    const [olds, news] = [[...parent.childNodes], [...wanted.childNodes]];
    news.forEach((fresh, index) => {
      const old = olds.at(index);
      if (!old) parent.append(fresh);
      else if (old.isEqualNode(fresh)) return;
      else if (old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName) {
        for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
        for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
        mend(old, fresh);
      } else old.replaceWith(fresh);
    });
    for (const old of olds.slice(news.length)) old.remove();
  };
  mend(node, el("div", "", children));
}

/**
 * Calls `action` with the element under a click that matches `selector`, however often `node` is patched.
 * @param {Element} node
 * @param {string} selector
 * @param {(target: HTMLElement) => void} action
 */
export function onClick(node, selector, action) {
  node.addEventListener("click", ({ target }) => {
    const match = target instanceof Element && target.closest(selector);
    if (match instanceof HTMLElement) action(match);
  });
}

/**
 * @param {string} title
 * @param {Child} caption
 * @param {Child} content
 */
export function panel(title, caption, content) {
  return el("section", "panel", el("h2", "", title), el("p", "caption", caption), content);
}

/** @param {string[]} notes */
export function noteList(notes) {
  return notes.length > 0 && el("ul", "notes", notes.map((note) => el("li", "", note)));
}
