// Blind labelling: one deliberate label a pair, and a way back from each.
import { button, byId, el, emptyNote, fill } from "page/dom.js";
import { counted, errorText } from "page/format.js";
import { labelReview } from "page/label-review.js";
import { exactToggle } from "page/prose.js";
import { labelNames, question } from "page/question.js";
import { getJson, request } from "page/server.js";

/** Nobody reads a pair this fast, so a press within this time was meant for the pair before. */
const SETTLE_MS = 600;

/** @typedef {{pair: string, rater?: string, before?: GivenLabel}} Done what undo takes back; with no rater, a skip */

export class Labeller {
  #pane = byId("label-pair");
  #name = /** @type {HTMLInputElement} */ (byId("label-rater"));
  #base;
  #measure;
  /** @type {Set<string>} */
  #skipped = new Set();
  /** @type {Done[]} */
  #history = [];
  /** @type {{pair: string, before?: GivenLabel} | "review" | null} null while no pair is waiting */
  #open = null;
  #busy = false;
  #settling = 0;

  /**
   * @param {string} base
   * @param {string} measure
   */
  constructor(base, measure) {
    this.#base = base;
    this.#measure = measure;
    // The name is kept for this tab alone, since another tab may be another person's.
    this.#name.value = sessionStorage.getItem("rater") ?? "";
    this.#name.addEventListener("change", () => {
      sessionStorage.setItem("rater", this.#name.value);
      [this.#skipped, this.#history] = [new Set(), []];
      this.#act("Could not load the next pair", () => this.#load());
    });
    const { shifted, steady } = labelNames(measure);
    fill(byId("label-shifted"), `Yes, ${shifted} `, el("kbd", "", "y"));
    fill(byId("label-steady"), `No, ${steady} `, el("kbd", "", "n"));
    byId("label-review").after(exactToggle());
    for (const { id, run } of this.keys()) byId(id).addEventListener("click", (event) => event.detail <= 1 && run());
    // A held Enter would press whichever button has the focus, again and again.
    byId("label-view").addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  }

  keys() {
    return [
      { id: "label-shifted", keys: ["y"], help: "Label as shifted", run: () => this.#label("shifted") },
      { id: "label-steady", keys: ["n"], help: "Label as steady", run: () => this.#label("steady") },
      { id: "label-skip", keys: ["s"], help: "Skip without a label", run: () => this.#skip() },
      { id: "label-undo", keys: ["z", "u"], help: "Undo the last label or skip", run: () => this.#undo() },
      { id: "label-review", keys: ["v"], help: "Review your labels", run: () => this.#review() },
    ].map((binding) => ({ ...binding, view: "label" }));
  }

  show() {
    return this.#act("Could not load the next pair", () => this.#load());
  }

  /** Looks for a pair that a live run has judged since, but never takes one away from its reader. */
  async follow() {
    if (this.#open === null && !byId("label-view").hidden) await this.show();
  }

  /** The open pair, once it has been on show for long enough. */
  get #read() {
    return this.#open === "review" || this.#settling ? null : this.#open;
  }

  /**
   * @param {"POST" | "DELETE"} method
   * @param {{pair: string, label?: string, rater?: string}} body
   */
  #send(method, body) {
    return request(`${this.#base}/labels`, { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  }

  /** @param {GivenLabel["label"]} label */
  #label(label) {
    if (!this.#read) return;
    const { pair, before } = this.#read;
    const rater = before?.rater ?? (this.#name.value.trim() || undefined);
    this.#act("The label was not saved", async () => {
      const saved = await this.#send("POST", { pair, label, rater });
      this.#history.push({ pair, before, rater: rater ?? saved.headers.get("x-rater") ?? "" });
    }, () => (before ? this.#loadReview() : this.#load()));
  }

  #skip() {
    if (!this.#read) return;
    const { pair, before } = this.#read;
    this.#act("Could not load the next pair", () => {
      if (before) return this.#loadReview();
      this.#skipped.add(pair);
      this.#history.push({ pair });
      return this.#load();
    });
  }

  #undo() {
    const done = this.#history.at(-1);
    if (!done) return;
    const { pair, rater, before } = done;
    this.#act("The label was not taken back", async () => {
      if (before) await this.#send("POST", { pair, rater, label: before.label });
      else if (rater) await this.#send("DELETE", { pair, rater });
      this.#skipped.delete(pair);
      this.#history.pop();
    }, () => this.#load(pair, before));
  }

  #review() {
    this.#act("Could not load the labels", () => (this.#open === "review" ? this.#load() : this.#loadReview()));
  }

  /**
   * One thing at a time, so that no label lands on a pair not yet seen.
   * @param {string} failure
   * @param {() => Promise<unknown>} action
   * @param {() => Promise<unknown>} [then] loads what comes next
   */
  async #act(failure, action, then) {
    if (this.#busy) return;
    this.#busy = true;
    let failed = failure;
    try {
      await action();
      failed = "That is saved, but what comes next could not be loaded";
      await then?.();
      fill(byId("label-error"));
    } catch (error) {
      fill(byId("label-error"), `${failed}: ${errorText(error)}.`);
    } finally {
      this.#busy = false;
      this.#drawButtons();
    }
  }

  /**
   * @param {string} [pair] by default, the next in the queue
   * @param {GivenLabel} [before] the label that it has
   */
  async #load(pair, before) {
    /** @type {{labelled: number, next: BlindPair | BlindClaim | null}} */
    const { labelled, next } = await getJson(`${this.#base}/queue`, { rater: this.#name.value, ...(pair ? { pair } : { skipped: [...this.#skipped].join() }) });
    byId("label-count").textContent = `${counted(labelled, "pair")} labelled`;
    const wasEmpty = this.#open === null && this.#pane.hasChildNodes();
    this.#open = next && { pair: next.pair, before };
    if (!next) return void (wasEmpty || this.#draw(this.#emptyNote()));
    this.#draw(question(next), before && el("p", "notes", `You labelled this pair ${labelNames(this.#measure)[before.label]}. Skip leaves it so.`));
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      this.#settling = 0;
      this.#drawButtons();
    }, SETTLE_MS);
  }

  async #loadReview() {
    const labels = await getJson(`${this.#base}/labels`, { rater: this.#name.value });
    this.#open = "review";
    this.#draw(labelReview(labels, this.#measure, (given) => this.#act("Could not load the pair", () => this.#load(given.pair, given))));
  }

  #emptyNote() {
    const again = button("quiet", () => {
      this.#skipped.clear();
      this.show();
    }, "Return to the skipped pairs");
    return emptyNote("No pair is waiting for a label. One will appear here when it is judged. ", this.#skipped.size > 0 && again);
  }

  /**
   * @param {HTMLElement} content
   * @param {Child} [above]
   */
  #draw(content, above) {
    fill(this.#pane, above, content);
    // With the focus off the buttons, Space scrolls and Enter does nothing.
    if (document.activeElement !== this.#name) content.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  #drawButtons() {
    byId("label-actions").hidden = this.#open === null || this.#open === "review";
    for (const node of byId("label-actions").querySelectorAll("button")) node.disabled = !this.#read;
    byId("label-undo").toggleAttribute("disabled", this.#history.length === 0);
    byId("label-review").setAttribute("aria-pressed", String(this.#open === "review"));
  }
}
