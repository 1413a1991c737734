// Blind labelling: one deliberate label a pair, and a way back from each.
import { button, byId, el, emptyNote, fill } from "page/dom.js";
import { counted, errorText } from "page/format.js";
import { disputeList, disputeNote, labelReview } from "page/label-review.js";
import { exactToggle } from "page/prose.js";
import { labelNames, question } from "page/question.js";
import { drawRater, nameForm, rememberRater, rememberedRater } from "page/rater.js";
import { requestPromptly } from "page/server.js";

/** Nobody reads a pair this fast, so a press within this time was meant for the pair before. */
const READING_MS = 600;

/** @typedef {{pair: string, before?: GivenLabel, dispute?: Dispute}} OpenPair it is read again, or settled, if it has one of the two */
/** @typedef {{pair: string, before?: GivenLabel, isSkip?: boolean}} Done what undo takes back */

export class Labeller {
  #pane = byId("label-pair");
  #rater = rememberedRater();
  #base;
  #measure;
  /** @type {Set<string>} */
  #skipped = new Set();
  /** @type {Done[]} */
  #history = [];
  /** @type {OpenPair | "name" | "review" | "disputes" | null} null while no pair is waiting */
  #open = null;
  #isBusy = false;
  #readingTimer = 0;

  /**
   * @param {string} base
   * @param {string} measure
   */
  constructor(base, measure) {
    this.#base = base;
    this.#measure = measure;
    // From now on this tab keeps its rater, whoever is named in another.
    if (this.#rater) rememberRater(this.#rater);
    const { shifted, steady } = labelNames(measure);
    fill(byId("label-shifted"), `Yes, ${shifted} `, el("kbd", "", "y"));
    fill(byId("label-steady"), `No, ${steady} `, el("kbd", "", "n"));
    byId("label-disputes").after(exactToggle());
    byId("label-who").addEventListener("click", () => this.#act("Could not load the raters", () => this.#askName()));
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
      { id: "label-review", keys: ["v"], help: "Review your labels", run: () => this.#toggle("review", () => this.#loadReview()) },
      { id: "label-disputes", keys: ["d"], help: "See and settle disputes", run: () => this.#toggle("disputes", () => this.#loadDisputes()) },
    ].map((binding) => ({ ...binding, view: "label" }));
  }

  show() {
    return this.#act("Could not load the next pair", () => (this.#rater ? this.#load() : this.#askName()));
  }

  /** Looks for a pair that a live run has judged since, but never takes one away from its reader. */
  async follow() {
    if (this.#open === null && !byId("label-view").hidden) await this.show();
  }

  /** The open pair, once it has been on show for long enough. */
  get #read() {
    return typeof this.#open === "string" || this.#readingTimer ? null : this.#open;
  }

  /**
   * @param {string} path
   * @param {Record<string, string>} [parameters]
   */
  async #get(path, parameters) {
    return (await requestPromptly(`${this.#base}/${path}?${new URLSearchParams({ rater: this.#rater, ...parameters })}`)).json();
  }

  /**
   * @param {"POST" | "DELETE"} method
   * @param {{pair: string, label?: string, settles?: boolean}} fields
   */
  async #send(method, fields) {
    fill(byId("label-status"), "Saving…");
    const body = JSON.stringify({ ...fields, rater: this.#rater });
    await requestPromptly(`${this.#base}/labels`, { method, headers: { "content-type": "application/json" }, body });
  }

  /** @param {GivenLabel["label"]} label */
  #label(label) {
    const open = this.#read;
    if (!open) return;
    const { pair, before, dispute } = open;
    this.#act("The label may not be saved, so give it again", async () => {
      await this.#send("POST", { pair, label, settles: dispute && true });
      // A settlement is changed by settling again.
      this.#history = dispute ? [] : [...this.#history, { pair, before }];
    }, () => this.#leave(open));
  }

  #skip() {
    const open = this.#read;
    if (!open) return;
    this.#act("Could not load the next pair", () => {
      if (!open.before && !open.dispute) {
        this.#skipped.add(open.pair);
        this.#history.push({ pair: open.pair, isSkip: true });
      }
      return this.#leave(open);
    });
  }

  /**
   * Goes back to the list that a pair was opened from, or on to the next pair.
   * @param {OpenPair} open
   */
  #leave({ before, dispute }) {
    if (dispute) return this.#loadDisputes();
    return before ? this.#loadReview() : this.#load();
  }

  #undo() {
    const done = this.#history.at(-1);
    if (!done || this.#open === "name") return;
    const { pair, before, isSkip } = done;
    this.#act("The label may not be taken back, so undo it again", async () => {
      if (before) await this.#send("POST", { pair, label: before.label });
      else if (!isSkip) await this.#send("DELETE", { pair });
      this.#skipped.delete(pair);
      this.#history.pop();
    }, () => this.#load({ pair, before }));
  }

  /**
   * @param {"review" | "disputes"} list
   * @param {() => Promise<void>} load
   */
  #toggle(list, load) {
    if (this.#open !== "name") this.#act("Could not load the labels", () => (this.#open === list ? this.#load() : load()));
  }

  /**
   * One thing at a time, so that no label lands on a pair not yet seen.
   * @param {string} failure
   * @param {() => Promise<unknown>} action
   * @param {() => Promise<unknown>} [then] loads what comes next
   */
  async #act(failure, action, then) {
    if (this.#isBusy) return;
    this.#isBusy = true;
    this.#drawButtons();
    let failed = failure;
    try {
      await action();
      failed = "That is saved, but what comes next could not be loaded";
      await then?.();
      fill(byId("label-error"));
    } catch (error) {
      fill(byId("label-error"), `${failed}: ${errorText(error)}.`);
    } finally {
      this.#isBusy = false;
      fill(byId("label-status"));
      this.#drawButtons();
    }
  }

  async #askName() {
    /** @type {Raters} */
    const { names } = await this.#get("raters");
    this.#open = "name";
    drawRater("");
    this.#draw(nameForm(names, (name) => this.#act("Could not load the next pair", () => {
      if (name !== this.#rater) {
        this.#skipped.clear();
        this.#history = [];
      }
      this.#rater = name;
      rememberRater(name);
      return this.#load();
    })));
    byId("label-rater").focus();
  }

  /** @param {OpenPair} [wanted] by default, the next in the queue */
  async #load(wanted) {
    /** @type {{labelled: number, next: Blind | null}} */
    const { labelled, next } = await this.#get("queue", wanted ? { pair: wanted.pair } : { skipped: [...this.#skipped].join() });
    byId("label-count").textContent = `${counted(labelled, "pair")} labelled`;
    drawRater(this.#rater);
    const wasEmpty = this.#open === null && this.#pane.hasChildNodes();
    this.#open = next && { ...wanted, pair: next.pair };
    if (!next) return void (wasEmpty || this.#draw(this.#emptyNote()));
    const { before, dispute } = wanted ?? {};
    this.#draw(question(next), [
      before && el("p", "notes", `You labelled this pair ${labelNames(this.#measure)[before.label]}. Skip leaves it so.`),
      dispute && el("p", "notes", `${disputeNote(dispute)} Your answer settles it.`),
    ]);
    clearTimeout(this.#readingTimer);
    this.#readingTimer = setTimeout(() => {
      this.#readingTimer = 0;
      this.#drawButtons();
    }, READING_MS);
  }

  /** @param {OpenPair} wanted */
  #openPair(wanted) {
    this.#act("Could not load the pair", () => this.#load(wanted));
  }

  async #loadReview() {
    const labels = await this.#get("labels");
    this.#open = "review";
    this.#draw(labelReview(labels, this.#measure, (before) => this.#openPair({ pair: before.pair, before })));
  }

  async #loadDisputes() {
    const raters = await this.#get("raters");
    this.#open = "disputes";
    this.#draw(disputeList(raters, (dispute) => this.#openPair({ pair: dispute.pair, dispute })));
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
    content.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  #drawButtons() {
    byId("label-actions").hidden = this.#open === null || typeof this.#open === "string";
    for (const node of byId("label-actions").querySelectorAll("button")) node.disabled = this.#isBusy || !this.#read;
    byId("label-undo").toggleAttribute("disabled", this.#history.length === 0);
    for (const list of ["review", "disputes"]) byId(`label-${list}`).setAttribute("aria-pressed", String(this.#open === list));
  }
}
