// What needs a person, with the buttons that settle it.

import { post } from "./api.js";
import { openForm, order, sendOnce } from "./dialog.js";
import { h, keyed } from "./dom.js";
import * as forms from "./forms.js";
import { removeButton, resumeButton } from "./queue.js";
import { choices, choose, href, parts, route } from "./state.js";
import { clock, relative } from "./time.js";
import { badge, button, cutNote, empty, firstOf, message } from "./widgets.js";

/** @import { Item } from "./types.js" */

/** How many items are shown at first, and how much of each: in the inbox, and beside the other things of a run. */
const FULL = { items: 50, lines: 14, letters: 1200 };
const BRIEF = { items: 2, lines: 2, letters: 300 };

/** Before these can be resumed, something has to be done outside the page. */
const NEED_PREPARATION = ["login", "setup", "budget", "failing"];

export function inbox() {
  if (!parts.inbox) return [empty(parts.trouble ? "" : "Loading…")];
  const { items, total } = parts.inbox;
  if (items.length === 0) {
    const next = parts.runs?.length ? "Questions, approvals and faults of every project come here." : NO_RUNS;
    return [h("section", "card all-clear", h("h2", "", "Nothing needs you"), h("p", "dim", next))];
  }
  return [...itemCards(items), cutNote(items.length, total, "ralph inbox")];
}

export const NO_RUNS = "There are no runs yet. `ralph run` starts one.";

/** @param {Item[]} items */
export function itemCards(items, isBrief = false) {
  const room = isBrief ? BRIEF : FULL;
  const [shown, more] = firstOf("inbox", items, room.items);
  return [...shown.map((item) => itemCard(item, room)), more];
}

/** @param {Item} item @param {typeof FULL} room */
function itemCard(item, room) {
  const { id, run, title, project, story, kind, label, since, advice, command, missing } = item;
  const link = `#${run ?? "queue"}`;
  const heading = h(
    "h2",
    "",
    parts.run?.card.id !== run && h("a", { class: "project", href: link }, project),
    h("a", { href: run && story ? href("stories", story, run) : link }, story ? `${story} ${title}` : title),
  );
  const age = h("time", { datetime: since, title: clock(since) }, relative(since));
  const dismiss = () => sendOnce(id, async () => (await post(`inbox/${id}/dismiss`)).done);
  return h(
    "article",
    { id: `need-${id}`, class: "card need" },
    h("div", "need-head", badge(kind, label), heading, age),
    ...foldable(item, room),
    missing ? h("p", "bad", missing) : NEED_PREPARATION.includes(kind) && h("p", "dim", advice),
    h(
      "div",
      "need-foot",
      h("div", "buttons", ...actions(item), keyed(`dismiss-${id}`, button("Dismiss", dismiss, "quiet"))),
      h("code", "command", command),
    ),
  );
}

/** Of a long text, shows the start or, since an agent asks at the end, the end. @param {Item} item @param {typeof FULL} room */
function foldable({ id, kind, questions, text }, { lines, letters }) {
  const asks = kind === "question" && questions.length === 0;
  const all = text.split("\n");
  const part = asks ? all.slice(-lines).join("\n").slice(-letters) : all.slice(0, lines).join("\n").slice(0, letters);
  if (part.length >= text.length) return [message(text)];
  const excerpt = asks ? `… ${part.trim()}` : `${part.trim()} …`;
  const isOpen = choices.unfolded.includes(id);
  const others = choices.unfolded.filter((other) => other !== id);
  const toggle = button(
    isOpen ? "Show less" : "Show all",
    () => choose({ unfolded: isOpen ? others : [...others, id] }),
    "link",
  );
  toggle.ariaExpanded = String(isOpen);
  return [message(isOpen ? text : excerpt), keyed(`unfold-${id}`, toggle)];
}

/** The first is the one that settles the item. @param {Item} item @returns {import("./dom.js").Child[]} */
function actions(item) {
  const { run, story, queue_item: queued, title, kind, text, questions, missing } = item;
  if (queued) {
    // The item of an issue that cannot be trusted is its label's, which the other issues still need.
    if (kind === "untrusted" && !missing) return [];
    const remove = removeButton(queued, title, kind === "follow_ups_spent" ? "pull" : "item");
    return [!missing && resumeButton(queued), remove];
  }
  if (!run) return [resumeButton(null)];
  if (missing) return [];
  const target = () => ({ run, seq: parts.seen?.[run], hasPlan: false });
  /** @param {string} label @param {() => import("./dialog.js").Form} form */
  const opens = (label, form, kind = "primary") => button(label, () => openForm(target(), form()), kind);
  /** @param {string} label @param {string} link */
  const leads = (label, link, kind = "") => h("a", { class: `button ${kind}`, href: link }, label);
  if (story && kind === "set_aside") {
    return [
      opens("Review and accept", () => forms.accept(run, story, text)),
      opens("Answer", () => forms.answer(story, text), ""),
    ];
  }
  if (story && (kind === "question" || kind === "blocked")) {
    return [opens("Answer", () => forms.answer(story, text)), leads("See the draft", href("stories", story, run))];
  }
  switch (kind) {
    case "question":
      return [opens("Answer", () => (questions.length ? forms.answerPlanner(questions) : forms.answerTask(text)))];
    case "approval":
      return [leads("Read and approve", href("plan", undefined, run), "primary")];
    case "disputed":
      return [
        opens("Repair", () => forms.repair(item)),
        route().view !== "committee" && leads("See the review", href("committee", undefined, run)),
      ];
    case "member":
      return [leads("See the committee", href("committee", undefined, run), "primary")];
    default:
      return [button("Resume", () => order(target(), "resume"), "primary")];
  }
}
