// The plan's stories, each with what it asks for and its diff.

import { fetched } from "./api.js";
import { formButton } from "./controls.js";
import { diff } from "./diff.js";
import { h } from "./dom.js";
import * as forms from "./forms.js";
import { entryBody } from "./plan.js";
import { choices, choose, href, route } from "./state.js";
import {
  badge,
  card,
  empty,
  linkRow,
  loaded,
  masterDetail,
  message,
  notFound,
  readingJournal,
  rows,
  segments,
  withPast,
} from "./widgets.js";

/** @import { Past, Run, Story, StoryRow } from "./types.js" */

const URGENCY = ["blocked", "running", "waiting", "open", "dropped", "done"];

/** What needs a look comes first, however long the plan. Within a state, the order is the plan's. @param {StoryRow[]} stories */
export function byUrgency(stories) {
  return stories.toSorted((a, b) => URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state));
}

/** @param {StoryRow} story */
export function storyText({ id, title, state, commit, reason, spent }) {
  const facts = [commit, spent].filter(Boolean).join(" · ");
  const why = reason && h("p", state === "blocked" ? "bad clamped" : "dim clamped", reason);
  return h("div", "", h("b", "", id), ` ${title}`, why, facts && h("p", "dim", facts));
}

/** @param {StoryRow} story @param {boolean} isOpen */
export function storyLink(story, isOpen) {
  return linkRow(href("stories", story.id), isOpen, storyText(story), badge(story.state));
}

/** @param {Run} run */
export function stories(run) {
  return withPast((past) => {
    if (!past.whole) return [readingJournal()];
    const all = byUrgency(past.whole.stories);
    if (all.length === 0) return [empty("There are no stories yet.")];
    choices.opened ||= all[0].id;
    const id = route().item || choices.opened;
    const open = all.find((story) => story.id === id);
    /** @param {string} state */
    const inState = (state) => all.filter((story) => !state || story.state === state);
    /** @type {[string, string][]} */
    const states = ["", ...URGENCY]
      .filter((state) => state === choices.storyState || inState(state).length > 0)
      .map((state) => [`${inState(state).length} ${state || "in all"}`, state]);
    const filter = segments("State", states, choices.storyState, (storyState) => choose({ storyState }));
    const list = rows("stories", inState(choices.storyState), (story) => storyLink(story, story === open));
    const detail = open ? story(run, past, open) : notFound(`The plan has no story ${id}.`);
    return [masterDetail(id, detail, card("Stories", filter, list))];
  });
}

/** @param {Run} run @param {Past} past @param {StoryRow} row */
function story(run, past, row) {
  const { id, title, state, commit, reason, spent } = row;
  const path = `runs/${run.card.id}/stories/${encodeURIComponent(id)}`;
  const version = JSON.stringify([state, commit, reason, past.changes.find((change) => change.story === id)]);
  const body = loaded(fetched(path, String(past.seq)), (text) => {
    /** @type {Story} */
    const { entry, question } = JSON.parse(text);
    const why = question ?? reason ?? "";
    const isSetAside = run.set_aside.includes(id);
    const buttons = [
      isSetAside && formButton(run, "Review and accept", () => forms.accept(run.card.id, id, why), "primary"),
      state === "blocked" && formButton(run, "Answer", () => forms.answer(id, why), isSetAside ? "" : "primary"),
      state === "dropped"
        ? formButton(run, "Reopen", () => forms.retry(id))
        : formButton(run, "Drop", () => forms.drop(id), "risky"),
    ];
    return h(
      "div",
      "stack",
      why && h("blockquote", "", message(why)),
      entryBody(entry),
      h("div", { id: "story-buttons", class: "buttons" }, ...buttons),
    );
  });
  const facts = [commit, spent].filter(Boolean).join(" · ");
  return h(
    "div",
    "stack",
    card(`${id} ${title}`, badge(state), h("p", "dim lead", facts), body),
    card(state === "done" ? "Its changes" : "Its work so far", null, loaded(fetched(`${path}/diff`, version), diff)),
  );
}
