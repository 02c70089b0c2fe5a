// The queue, and the pull requests that Ralph follows.

import { post } from "./api.js";
import { openFormFor, sendOnce } from "./dialog.js";
import { h, keyed } from "./dom.js";
import { parts } from "./state.js";
import { dated, relative } from "./time.js";
import { badge, button, card, cutNote, empty, rows } from "./widgets.js";

/** @import { Child } from "./dom.js" */

const REMOVALS = {
  item: {
    label: "Remove",
    title: "Remove it from the queue?",
    about: "It starts no more runs. One that is under way goes on, and stays on its branch.",
  },
  pull: {
    label: "Stop following",
    title: "Stop following the pull request?",
    about: "It stays as it is, and its reviews and checks start no more follow-ups.",
  },
};

export function queue() {
  if (!parts.queue) return [empty(parts.trouble ? "" : "Loading…")];
  const { items, total, counts, pulls, total_pulls, held_up } = parts.queue;
  const waits = h("p", "", "The daemons are down, so the queue waits.");
  const listed = total ? rows("queue", items, itemRow) : empty("Nothing is queued. `ralph queue add` adds work.");
  const queued = card(
    "Items",
    h("span", "dim", counts),
    listed,
    cutNote(items.length, total, "ralph queue --all --json"),
  );
  const cut = cutNote(pulls.length, total_pulls, "ralph status --all --json");
  return [
    held_up && h("section", { id: "held-up", class: "card" }, waits, resumeButton(null)),
    keyed("queued", queued),
    total_pulls > 0 && keyed("pulls", card("Pull requests", null, rows("pulls", pulls, pullRow), cut)),
  ];
}

/** @param {import("./types.js").QueueItem} item */
function itemRow({ id, state, run, next, project, title, reason, can_resume }) {
  const name = run ? h("a", { href: `#${run}` }, title) : title;
  const due = next && h("span", "", "next ", dated(next), ` (${relative(next)})`);
  const buttons = [can_resume && resumeButton(id), removeButton(id, title, "item")];
  return row(id, [badge(state), h("b", "", name)], [project, due, reason], buttons);
}

/** @param {import("./types.js").Pull} pull */
function pullRow({ id, number, link, project, title, branch, notes, run, updated, can_resume }) {
  const label = `#${number} ${title}`;
  const name = link ? h("a", { href: link, target: "_blank", rel: "noopener noreferrer" }, label) : label;
  const facts = [project, branch, notes, `pushed ${relative(updated)}`, h("a", { href: `#${run}` }, "its run")];
  return row(id, [h("b", "", name)], facts, [can_resume && resumeButton(id), removeButton(id, label, "pull")]);
}

/** @param {string} id @param {Child[]} head @param {Child[]} facts @param {Child[]} buttons */
function row(id, head, facts, buttons) {
  const line = h("p", "dim", id, ...facts.flatMap((fact) => (fact ? [" · ", fact] : [])));
  const about = h("div", "", h("div", "title", ...head), line);
  return h("li", { id: `queued-${id}`, class: "queued" }, about, h("div", "buttons", ...buttons));
}

/** Has an item go on now or, without one, starts the daemons. @param {string | null} id */
export function resumeButton(id) {
  const path = id ? `queue/${encodeURIComponent(id)}/resume` : "queue/resume";
  return button("Resume", () => sendOnce(path, async () => (await post(path)).done), "primary");
}

/** @param {string} id @param {string} name @param {keyof typeof REMOVALS} what */
export function removeButton(id, name, what) {
  const { label, title, about } = REMOVALS[what];
  const form = () => ({
    title,
    about,
    verb: label,
    isDestructive: true,
    fields: [h("b", "", name)],
    order: () => null,
  });
  return button(label, () => openFormFor(id, () => post(`queue/${encodeURIComponent(id)}/remove`), form()), "risky");
}
