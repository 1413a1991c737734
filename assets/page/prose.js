// Draws a text's Markdown from the layout that came with it. Only the elements named here are ever made, and none of
// them loads or links to anything.
import { el, fill } from "page/dom.js";
import { marker } from "page/highlight.js";

/** @type {Record<string, [keyof HTMLElementTagNameMap, string?]>} */
const ELEMENTS = {
  p: ["p"], heading: ["h5"], quote: ["blockquote"], pre: ["pre"], hr: ["hr"],
  ul: ["ul"], ol: ["ol"], li: ["li"], table: ["table"], tr: ["tr"], th: ["th"], td: ["td"],
  em: ["em"], strong: ["strong"], code: ["code"],
  dropped: ["span", "dropped"],
};

/** @type {Map<string, Prose>} by the text itself */
const notes = new Map();
/** @type {WeakMap<Element, () => void>} */
const redraws = new WeakMap();
let isExact = false;

/**
 * Takes the notes on the texts that are about to be drawn.
 * @param {{prose: Record<string, Prose>}} holder
 */
export function readProse(holder) {
  notes.clear();
  for (const [pointer, note] of Object.entries(holder.prose)) {
    const text = pointer.split("/").slice(1).reduce((part, name) => part[name], /** @type {any} */ (holder));
    // Two pairs may share a reply, and quote it differently.
    notes.set(text, { ...note, quotes: [...(notes.get(text)?.quotes ?? []), ...(note.quotes ?? [])] });
  }
}

/**
 * A tool's arguments or result, with JSON unpacked.
 * @param {string} text
 */
export function shownText(text) {
  return notes.get(text)?.shown ?? text;
}

/**
 * A dash or a plus is drawn as it was written, since it may be a sign.
 * @param {string} mark a number, a sign, or nothing for a plain bullet
 */
function listMarker(mark) {
  return /\d/.test(mark) ? { value: mark } : { style: mark && `list-style-type:"${mark} "` };
}

/**
 * @param {LayoutStep[]} layout
 * @param {ReturnType<typeof marker>} draw
 */
function build(layout, draw) {
  /** @type {{name: string, children: Child[]}[]} */
  const open = [{ name: "", children: [] }];
  for (const step of layout) {
    if (typeof step === "string") open.push({ name: step, children: [] });
    else if (step !== 0) open[open.length - 1].children.push(draw(step[0], step[1], step[2]));
    else {
      const [{ name, children }] = open.splice(-1);
      const [kind, detail] = name.split(":");
      const [tag, className] = ELEMENTS[kind];
      const node = el(tag, kind === "li" ? listMarker(detail) : className ?? detail, children);
      open[open.length - 1].children.push(kind === "table" ? el("div", "scroller", node) : node);
    }
  }
  return open[0].children;
}

/**
 * @param {string} text
 * @param {string[]} quotes
 * @param {RegExp | null} search
 */
export function prose(text, quotes = [], search = null) {
  const { layout, shown = text, quotes: places = [] } = notes.get(text) ?? {};
  const node = el("div", "prose");
  const redraw = () => {
    const isAsWritten = isExact && shown !== text;
    const source = isAsWritten ? text : shown;
    const draw = marker(source, isAsWritten ? [] : places.filter(([quote]) => quotes.includes(quote)), search);
    node.classList.toggle("exact", isExact);
    fill(node, layout && !isExact ? build(layout, draw) : draw(0, source.length));
  };
  redraws.set(node, redraw);
  redraw();
  return node;
}

export function toggleExact() {
  isExact = !isExact;
  for (const node of document.querySelectorAll(".prose")) redraws.get(node)?.();
  for (const node of document.querySelectorAll(".exact-toggle")) node.setAttribute("aria-pressed", String(isExact));
}

export function exactToggle() {
  const node = el("button", { class: "quiet exact-toggle", "aria-pressed": String(isExact) }, "Exact text ", el("kbd", "", "x"));
  node.addEventListener("click", toggleExact);
  return node;
}
