// The thought log.

import { fetched } from "./api.js";
import { h } from "./dom.js";
import { when } from "./time.js";
import { badge, card, empty, facts, loaded, rows } from "./widgets.js";

/** @type {Record<string, string>} */
const PHASE_TONES = { checkpoint: "done", setback: "failed", committee: "waiting", operator: "override" };
/** As many as the server keeps. */
const KEPT = 200;

/** @param {import("./types.js").Run} run */
export function thoughts(run) {
  const entries = loaded(fetched(`runs/${run.card.id}/thoughts`, String(run.seq)), (text) => {
    const all = JSON.parse(text);
    const cut =
      all.length >= KEPT && h("p", "note", `The page has the latest ${KEPT}. \`logs/ai-thoughts.md\` has them all.`);
    return all.length ? h("div", "", rows("thoughts", all, thought), cut) : empty("There are no entries yet.");
  });
  return [card("Thought log", h("span", "dim", "newest first"), entries)];
}

/** @param {import("./types.js").Thought} thought */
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
