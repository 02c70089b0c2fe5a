// A step's output. Lines are only ever added, so that nothing moves under a reader or loses its selection.

import { explain, request } from "./api.js";
import { build, fill, h } from "./dom.js";
import { changed, parts } from "./state.js";
import { button } from "./widgets.js";

/** @import { LogPiece } from "./types.js" */

/** So near to the end, the reader is still following it. */
const END_PIXELS = 8;
const RETRY_MS = 2000;

/** @param {import("./types.js").Run} run @param {number} step */
export function log(run, step, kind = "") {
  const size = parts.output?.find((output) => output.id === step)?.size ?? "ended";
  return build(new StepLog(), { id: `log-${step}`, class: kind, run: run.card.id, step, size }, []);
}

/** The steps whose output is being read, and so must stay on the page. */
export function heldSteps() {
  const logs = [...document.querySelectorAll("step-log")];
  return logs.filter((log) => log instanceof StepLog && log.isHeld).map((log) => Number(log.getAttribute("step")));
}

/** Leaves alone the start that both texts share, and so a selection in it. @param {Text} node @param {string} text */
function rewrite(node, text) {
  let shared = 0;
  while (shared < node.length && node.data[shared] === text[shared]) shared += 1;
  node.replaceData(shared, node.length - shared, text.slice(shared));
}

class StepLog extends HTMLElement {
  static observedAttributes = ["size"];

  #note = h("p", "note");
  #lines = h("pre", { class: "tail", tabindex: 0 });
  #toEnd = button("Jump to the end", () => this.#jump(), "to-end");
  #unfinished = new Text();
  /** The bytes of the log that are shown. @type {{from: number, to: number} | undefined} */
  #shown;
  #exists = true;
  #isStale = false;
  #isReading = false;

  get isHeld() {
    const { scrollHeight, scrollTop, clientHeight } = this.#lines;
    const selection = getSelection();
    const isSelected = Boolean(selection && !selection.isCollapsed && selection.containsNode(this.#lines, true));
    return isSelected || scrollHeight - scrollTop - clientHeight > END_PIXELS;
  }

  connectedCallback() {
    if (this.hasChildNodes()) return;
    this.#lines.append(h("div", "", this.#unfinished));
    this.#lines.onscroll = () => this.#describe();
    this.append(this.#note, this.#lines, this.#toEnd);
    this.#describe();
    this.#catchUp();
  }

  attributeChangedCallback() {
    if (this.isConnected) this.#catchUp();
  }

  /** @param {string} place @returns {Promise<LogPiece>} */
  async #read(place) {
    return JSON.parse(await request(`runs/${this.getAttribute("run")}/logs/${this.getAttribute("step")}/${place}`));
  }

  async #catchUp() {
    this.#isStale = true;
    if (this.#isReading) return;
    this.#isReading = true;
    try {
      while (this.#isStale && this.isConnected) {
        this.#isStale = false;
        this.#append(await this.#read(this.#shown ? `after/${this.#shown.to}` : "end"));
      }
    } catch (error) {
      this.#describe(explain(error));
      setTimeout(() => this.#catchUp(), RETRY_MS);
    }
    this.#isReading = false;
  }

  /** @param {LogPiece} piece */
  #append({ from, to, lines, unfinished, has_more, exists }) {
    const follows = !this.isHeld;
    if (lines) {
      rewrite(this.#unfinished, lines);
      this.#unfinished = new Text();
      this.#lines.append(h("div", "", this.#unfinished));
    }
    rewrite(this.#unfinished, unfinished);
    this.#shown = { from: this.#shown?.from ?? from, to };
    this.#exists = exists;
    this.#isStale ||= has_more;
    this.#describe();
    if (follows) this.#lines.scrollTop = this.#lines.scrollHeight;
    this.#toEnd.hidden = !this.isHeld;
  }

  async #showEarlier() {
    const before = this.#shown?.from;
    const piece = await this.#read(`before/${before}`).catch((error) => this.#describe(explain(error)));
    if (!piece || !this.#shown || this.#shown.from !== before) return;
    const fromEnd = this.#lines.scrollHeight - this.#lines.scrollTop;
    this.#lines.prepend(h("div", "", new Text(piece.lines)));
    this.#lines.scrollTop = this.#lines.scrollHeight - fromEnd;
    this.#shown.from = piece.from;
    this.#describe();
  }

  #jump() {
    getSelection()?.removeAllRanges();
    this.#lines.scrollTop = this.#lines.scrollHeight;
    this.#lines.focus();
    changed();
  }

  #describe(error = "") {
    this.#toEnd.hidden = !this.isHeld;
    const cut = this.#shown?.from;
    const earlier = () => button("Show earlier output", () => this.#showEarlier(), "link");
    if (error) fill(this.#note, error);
    else if (cut) fill(this.#note, `The first ${Math.ceil(cut / 1024)} KiB are not shown. `, earlier());
    else fill(this.#note, !this.#shown?.to && !this.#unfinished.length && this.#whyEmpty());
  }

  #whyEmpty() {
    if (!this.#shown) return "Loading…";
    if (this.getAttribute("size") !== "ended") return "No output yet.";
    return this.#exists ? "No output." : "It wrote nothing, or its log has been removed.";
  }
}

customElements.define("step-log", StepLog);
