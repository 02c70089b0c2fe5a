// The long texts of a run: output, diffs, its plan and the thought log.

import { fetched } from "./api.js";
import { badge, card, empty, facts, h, rows, when } from "./dom.js";
import { withPast } from "./run.js";
import { href, parts, route } from "./state.js";

/** @import { Run, Thought } from "./state.js" */
/** @import { Child } from "./dom.js" */

const PLAN_REFRESH_MS = 3000;

/** @param {ReturnType<typeof fetched>} document @param {(text: string) => Node} draw */
export function loaded({ text, error }, draw) {
  if (error) return empty(error);
  return text === undefined ? empty("Loading…") : draw(text);
}

/** A row that opens an item. @param {string} link @param {boolean} isOpen @param {Child[]} children */
export function linkRow(link, isOpen, ...children) {
  return h("li", { id: `to${link}` }, h("a", { href: link, "aria-current": isOpen && "true" }, ...children));
}

/** A list, and beside it the item that is open. On a phone the item comes first. @param {Node} item @param {(Node | false)[]} lists */
export function masterDetail(item, ...lists) {
  return h("div", "split", h("div", "stack list", ...lists), h("div", { id: "item", tabindex: -1 }, item));
}

/** @param {Run} run */
export function output(run) {
  return withPast((past) => {
    const steps = past.steps.filter((step) => step.step !== "vote").reverse();
    const id = Number(route().item || steps[0]?.id);
    if (!id) return [empty("No step has started yet.")];
    const step = steps.find((step) => step.id === id);
    const live = parts.output?.find((output) => output.id === id);
    const lines = loaded(fetched(`runs/${run.card.id}/logs/${id}`, live?.text), (text) =>
      h("pre", { id: `log-${id}`, class: "tail", tabindex: 0 }, text || "No output."),
    );
    const list = rows(steps, ({ id: own, story, title, step, from, to, failed }) =>
      linkRow(
        href("output", own),
        own === id,
        h("div", "", story && h("b", "", story), ` ${step}`, h("p", "dim", when(from), title && ` · ${title}`)),
        failed ? badge("failed") : !to && badge("running"),
      ),
    );
    const title = step ? `${step.story ?? ""} ${step.step}` : `Step ${id}`;
    return [
      masterDetail(
        card(title, live ? badge("running", "live") : h("span", "dim", `step ${id}`), lines),
        card("Steps", null, list),
      ),
    ];
  });
}

/** @param {Run} run */
export function changes(run) {
  return withPast(({ changes, tests }) => {
    const open = changes.find((change) => String(change.seq) === route().item) ?? changes[0];
    if (!open) return [empty("Nothing has been changed yet. Work shows here at the end of each turn.")];
    const list = rows(changes, ({ seq, story, stage, at }) =>
      linkRow(
        href("changes", seq),
        seq === open.seq,
        h("div", "", h("b", "", story ?? "Work"), h("p", "dim", when(at))),
        badge(stage),
      ),
    );
    const audits = rows(tests, ({ story, text, suspect }) =>
      h("li", "", h("div", "", story && h("b", "", story), h("p", suspect ? "bad" : "dim", text))),
    );
    const patch = loaded(fetched(`runs/${run.card.id}/changes/${open.seq}`), diff);
    return [
      masterDetail(
        card(`${open.story ?? "Work"}, ${open.stage}`, h("code", "dim", open.to), patch),
        card("Changes", null, list),
        tests.length > 0 && card("Changes to tests", null, audits),
      ),
    ];
  });
}

/** @param {Run} run */
export function thoughts(run) {
  return withPast(({ seq }) => {
    const entries = loaded(fetched(`runs/${run.card.id}/thoughts`, String(seq)), (text) => {
      const all = JSON.parse(text);
      return all.length ? rows(all, thought) : empty("There are no entries yet.");
    });
    return [card("Thought log", h("span", "dim", "newest first"), entries)];
  });
}

/** @type {Record<string, string>} */
const PHASE_TONES = { checkpoint: "done", setback: "failed", committee: "waiting", operator: "override" };

/** @param {Thought} thought */
function thought({ seq, at, task, phase, by, weighing, options, choice, why, next, outcome }) {
  const phaseBadge = badge(PHASE_TONES[phase] ?? "", phase);
  const text = h(
    "div",
    "thought",
    h("p", "title", h("b", "", task), phaseBadge, by && h("span", "dim", `by ${by}`), when(at)),
    weighing && h("blockquote", "prose", weighing),
    outcome && h("p", "prose", outcome),
    facts([
      ["Options", options.length > 0 && h("ul", "", ...options.map((option) => h("li", "", option)))],
      ["Chosen", choice],
      ["Why", why],
      ["Next", next],
    ]),
  );
  return h("li", { id: `thought-${seq}` }, text);
}

/** The files that are up for approval. @param {Run} run */
export function plan({ card: { id }, to_approve: files }) {
  const open = route().item in files ? Number(route().item) || 0 : 0;
  // A person may be editing them.
  const version = String(Math.floor(Date.now() / PLAN_REFRESH_MS));
  const text = loaded(fetched(`runs/${id}/plan/${open}`, version), (text) => h("pre", { tabindex: 0 }, text));
  const list = files.map((file, index) => linkRow(href("plan", index), index === open, file));
  return [masterDetail(card(files[open], null, text), card("Files", null, h("ul", "rows", ...list)))];
}

/** @type {[RegExp, string][]} */
const DIFF_LINES = [
  [/^diff /, "file"],
  [/^(\+\+\+ ("?b\/|\/dev)|--- ("?a\/|\/dev)|index |@@)/, "dim"],
  [/^\+/, "added"],
  [/^-/, "removed"],
];

/** @param {string} text */
function diff(text) {
  if (!text) return empty("No file was changed.");
  // Neighbouring lines of one kind share an element, which keeps a long diff light.
  /** @type {{kind: string, lines: string}[]} */
  const blocks = [];
  for (const line of text.trimEnd().split("\n")) {
    const kind = DIFF_LINES.find(([start]) => start.test(line))?.[1] ?? "";
    const last = blocks.at(-1);
    if (last?.kind === kind) last.lines += `\n${line}`;
    else blocks.push({ kind, lines: line });
  }
  return h("pre", { class: "diff", tabindex: 0 }, ...blocks.map(({ kind, lines }) => h("span", kind, lines)));
}
