// The keyboard keys. The help dialog is drawn from the same list, so the two cannot drift apart.
import { CLASSES, classMark } from "page/classes.js";
import { button, byId, el } from "page/dom.js";
import { quoteMarks, revealNext } from "page/highlight.js";
import { toggleExact } from "page/prose.js";
import { toggleTheme } from "page/theme.js";

/** @typedef {{keys: string[], help: string, view?: string, run: () => void}} Binding */

/** @param {string} name */
function toggleFold(name) {
  for (const summary of byId("reader").querySelectorAll(`[data-fold="${name}"] > summary`)) {
    if (summary instanceof HTMLElement) summary.click();
  }
}

/**
 * The keys of any page that lists items.
 * @param {{stepItem: (step: number) => void, stepPair: (step: number) => void}} reader
 * @returns {Binding[]}
 */
export function readingKeys(reader) {
  return [
    { keys: ["1"], help: "Summary", run: () => byId("summary-tab").click() },
    { keys: ["2"], help: byId("pairs-tab").textContent ?? "", run: () => byId("pairs-tab").click() },
    { keys: ["j"], help: "Next item", view: "pairs", run: () => reader.stepItem(1) },
    { keys: ["k"], help: "Previous item", view: "pairs", run: () => reader.stepItem(-1) },
    { keys: ["l", "ArrowRight"], help: "Next repeat", view: "pairs", run: () => reader.stepPair(1) },
    { keys: ["h", "ArrowLeft"], help: "Previous repeat", view: "pairs", run: () => reader.stepPair(-1) },
    { keys: ["q"], help: "Next quote", view: "pairs", run: () => revealNext(quoteMarks(byId("reader"))) },
    { keys: ["x"], help: "Exact text, or Markdown", run: toggleExact },
    { keys: ["u"], help: "Fold the user's prompt", view: "pairs", run: () => toggleFold("question") },
    { keys: ["p"], help: "Fold the system prompts", view: "pairs", run: () => toggleFold("prompts") },
    { keys: ["r"], help: "Fold the reasoning", view: "pairs", run: () => toggleFold("reasoning") },
  ];
}

/** @param {Binding[]} bindings */
function helpDialog(bindings) {
  /** @param {string} key */
  const keycap = (key) => el("kbd", "", key.replace("ArrowRight", "→").replace("ArrowLeft", "←"));
  const dialog = el("dialog", { id: "help", "aria-label": "Keys and marks" }, el("div", "columns",
    el("section", "", el("h2", "", "Keys"), el("dl", "", bindings.map(({ keys, help }) => [el("dt", "", keys.map(keycap)), el("dd", "", help)]))),
    el("section", "", el("h2", "", "Marks"), el("dl", "", [...CLASSES].map(([key, { name, meaning }]) =>
      [el("dt", "", classMark(key)), el("dd", "", name, el("small", "", meaning))])))));
  dialog.append(button({ id: "help-close", class: "quiet" }, () => dialog.close(), "Close ", el("kbd", "", "Esc")));
  return document.body.appendChild(dialog);
}

/** @param {Binding[]} own */
export function startKeys(own) {
  /** @type {Binding[]} */
  const bindings = [...own, { keys: ["t"], help: "Light or dark", run: toggleTheme }, { keys: ["?"], help: "This help", run: () => dialog.showModal() }];
  const dialog = helpDialog(bindings);
  byId("help-open").addEventListener("click", () => dialog.showModal());

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || dialog.open) return;
    const { target, key } = event;
    if (target instanceof HTMLInputElement) return void (["Escape", "Enter"].includes(key) && target.blur());
    const binding = bindings.find(({ keys, view }) => keys.includes(key) && (!view || !byId(`${view}-view`).hidden));
    // A held key must not label pairs that nobody has read.
    if (!binding || (event.repeat && binding.view !== "pairs")) return;
    // A menu that has just been used still has the focus, and would take the key as a choice.
    event.preventDefault();
    if (target instanceof HTMLSelectElement) target.blur();
    binding.run();
  });
}
