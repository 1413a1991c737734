// Who is labelling. Each tab has its own rater, and a new tab starts with the one that was last named in this browser.
import { button, byId, el, fill } from "page/dom.js";

const KEY = "rater";

export function rememberedRater() {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? "";
}

/** @param {string} name */
export function rememberRater(name) {
  sessionStorage.setItem(KEY, name);
  localStorage.setItem(KEY, name);
}

/** @param {string} name */
function nameKey(name) {
  return name.normalize("NFKC").toLowerCase();
}

/**
 * Asks for a name, and offers those that have labelled this run.
 * @param {string[]} known
 * @param {(name: string) => void} chosen
 */
export function nameForm(known, chosen) {
  const form = el("form", { class: "who-is-it", tabindex: -1 },
    el("h1", "", "Who is labelling?"),
    el("p", "caption", "Labels are kept under your name, so that several people can label the same pairs."),
    known.length > 0 && el("p", "choices", known.map((name) => button({ type: "button" }, () => chosen(name), `Go on as ${name}`))),
    el("p", "choices",
      el("input", { id: "label-rater", maxlength: 100, required: true, pattern: ".*\\S.*", autocomplete: "off", placeholder: "Your name", "aria-label": "Your name" }),
      el("button", { id: "label-start" }, "Start")));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const typed = /** @type {HTMLInputElement} */ (byId("label-rater")).value.trim().replace(/\s+/g, " ");
    chosen(known.find((name) => nameKey(name) === nameKey(typed)) ?? typed);
  });
  return form;
}

/** @param {string} name */
export function drawRater(name) {
  fill(byId("label-who"), el("strong", "", name), " · Not you?");
  byId("label-tools").hidden = !name;
}
