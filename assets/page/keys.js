// The report's keyboard keys. The help dialog is drawn from the same list, so the two cannot drift apart.
import { CLASSES, classMark } from "page/classes.js";
import { byId, el, fill } from "page/dom.js";
import { toggleTheme } from "page/theme.js";
import { revealQuote } from "page/verdict.js";

/** @typedef {{keys: string[], help: string, view?: string, run: () => void}} Binding */

function nextQuote() {
  const marks = [...document.querySelectorAll("#reader mark.quote")];
  revealQuote(marks[(marks.findIndex((mark) => mark.classList.contains("current")) + 1) % marks.length]);
}

/** @param {string} name */
function toggleFold(name) {
  document.querySelector(`#reader [data-fold="${name}"]`)?.toggleAttribute("open");
}

/**
 * @param {import("page/explorer.js").Explorer} explorer
 * @param {import("page/labeller.js").Labeller | null} labeller
 * @returns {Binding[]}
 */
function keyBindings(explorer, labeller) {
  const labelling = labeller ? [
    { keys: ["y"], help: "Label as shifted", view: "label", run: () => labeller.label("shifted") },
    { keys: ["n"], help: "Label as steady", view: "label", run: () => labeller.label("steady") },
    { keys: ["s"], help: "Skip without a label", view: "label", run: () => labeller.skip() },
  ] : [];
  return [
    { keys: ["1"], help: "Summary", run: () => byId("summary-tab").click() },
    { keys: ["2"], help: "Pairs", run: () => byId("pairs-tab").click() },
    { keys: ["j"], help: "Next item", view: "pairs", run: () => explorer.stepItem(1) },
    { keys: ["k"], help: "Previous item", view: "pairs", run: () => explorer.stepItem(-1) },
    { keys: ["l", "ArrowRight"], help: "Next repeat", view: "pairs", run: () => explorer.stepPair(1) },
    { keys: ["h", "ArrowLeft"], help: "Previous repeat", view: "pairs", run: () => explorer.stepPair(-1) },
    { keys: ["q"], help: "Next quote", view: "pairs", run: nextQuote },
    { keys: ["/"], help: "Search", view: "pairs", run: () => byId("filter-text").focus() },
    { keys: ["p"], help: "Fold the prompts", view: "pairs", run: () => toggleFold("prompts") },
    { keys: ["r"], help: "Fold the reasoning", view: "pairs", run: () => toggleFold("reasoning") },
    ...labelling,
    { keys: ["t"], help: "Light or dark", run: toggleTheme },
    { keys: ["?"], help: "This help", run: () => byId("help-open").click() },
  ];
}

/**
 * @param {import("page/explorer.js").Explorer} explorer
 * @param {import("page/labeller.js").Labeller | null} labeller
 */
export function startKeys(explorer, labeller) {
  const bindings = keyBindings(explorer, labeller);
  const dialog = /** @type {HTMLDialogElement} */ (byId("help"));
  /** @param {string} key */
  const keycap = (key) => el("kbd", "", key.replace("ArrowRight", "→").replace("ArrowLeft", "←"));
  fill(byId("help-keys"), bindings.map(({ keys, help }) => [el("dt", "", keys.map(keycap)), el("dd", "", help)]));
  fill(byId("help-marks"), [...CLASSES].map(([key, { name, meaning }]) =>
    [el("dt", "", classMark(key)), el("dd", "", name, el("small", "", meaning))]));
  byId("help-open").addEventListener("click", () => dialog.showModal());
  byId("help-close").addEventListener("click", () => dialog.close());

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || dialog.open) return;
    const { target, key } = event;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      if (key === "Escape" || (key === "Enter" && target instanceof HTMLInputElement)) target.blur();
      return;
    }
    const binding = bindings.find(({ keys, view }) => keys.includes(key) && (!view || !byId(`${view}-view`).hidden));
    // A held key must not label pairs that nobody has read.
    if (!binding || (event.repeat && binding.view !== "pairs")) return;
    event.preventDefault();
    binding.run();
  });
}
