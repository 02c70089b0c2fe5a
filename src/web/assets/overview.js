// A run's heading and its overview.

import { controlOf, targetOf } from "./api.js";
import { cost } from "./cost.js";
import { sendOnce } from "./dialog.js";
import { h, keyed } from "./dom.js";
import { itemCards } from "./inbox.js";
import { heldSteps, log } from "./log.js";
import { href, parts } from "./state.js";
import { byUrgency, storyLink, storyText } from "./stories.js";
import { when } from "./time.js";
import { timeline } from "./timeline.js";
import { badge, button, card, empty, readingJournal, rows, withPast } from "./widgets.js";

/** @import { Output, Past, Run, Whole } from "./types.js" */

const STORIES_SHOWN = 12;

/** @param {Run} run */
export function heading({ card, branch, verified, confined, final_review }) {
  const unverified = !verified && badge("waiting", "unverified: no gates");
  const unconfined = !confined && badge("waiting", "unconfined: no sandbox");
  const review = final_review?.open && badge("running", "final review");
  return [
    h("div", "title", h("h1", "", card.title || card.id), badge(card.state), review, unverified, unconfined),
    h("p", "dim", `${card.project} · ${branch} · ${card.id}`),
  ];
}

/** What the run is at. Its length changes, so it stands below the controls. @param {Run} run */
export function activity({ reason, now, missing }) {
  return [...[reason, ...now].filter(Boolean).map((line) => h("p", "", line)), missing && h("p", "bad", missing)];
}

/** @param {Run} run */
export function overview(run) {
  const { id, state } = run.card;
  // A planner's requests are above the tabs.
  const needs = state.startsWith("needs_") ? [] : (parts.inbox?.items ?? []).filter((item) => item.run === id);
  return [
    keyed("figures", figures(run)),
    needs.length > 0 && h("div", { id: "needs", class: "stack" }, ...itemCards(needs, true)),
    ...withPast((past) => [keyed("timeline", timeline(run, past, parts.votes ?? [])), columns(run, past)]),
  ];
}

/** @param {Run} run @param {Past} past */
function columns(run, past) {
  const { whole } = past;
  const stories = whole && rows("stories", byUrgency(whole.stories), (story) => storyLink(story, false), STORIES_SHOWN);
  const prds = whole?.prds.length && rows("prds", whole.prds, (prd) => h("li", "", storyText(prd), badge(prd.state)));
  const plan = [
    prds && keyed("roadmap", card("Roadmap", null, prds)),
    run.stories.total > 0 &&
      keyed("stories", card("Stories", h("span", "dim", run.card.progress), stories ?? readingJournal())),
  ].filter((part) => part instanceof Node);
  const spent = keyed("cost", whole ? cost(run, whole) : card("Time and cost", null, readingJournal()));
  const events = keyed("news", news(past));
  const left = [...(plan.length ? plan : [events]), whole && guidance(run, whole)];
  const right = [spent, ...liveOutputs().map((output) => live(run, output)), plan.length > 0 && events];
  return h("div", { id: "columns", class: "columns" }, h("div", "stack", ...left), h("div", "stack", ...right));
}

/** @param {Run} run */
function figures({ stories, turns, worked, cost, tokens, estimated }) {
  /** @param {string} label @param {string} value @param {Node | string} detail */
  const figure = (label, value, detail) =>
    h("div", "card figure", h("span", "dim", label), h("strong", "", value), h("span", "dim", detail));
  const progress = h("progress", { max: stories.total, value: stories.done, "aria-label": "Stories done" });
  const votes = parts.votes ?? [];
  /** @param {string} outcome */
  const count = (outcome) => votes.filter((vote) => vote.outcome === outcome).length;
  return h(
    "div",
    "figures",
    stories.total > 0 && figure("Stories done", `${stories.done} of ${stories.total}`, progress),
    figure("Time worked", worked, turns),
    figure(estimated ? "Estimated cost" : "Cost", cost ?? "–", tokens ?? "none reported"),
    figure("Votes", String(votes.length - count("override")), `${count("passed")} passed, ${count("open")} open`),
  );
}

/** @param {Past} past */
function news({ news }) {
  const lines = news.map(({ seq, at, text, done }) =>
    h("li", { id: `news-${seq}` }, when(at), h("div", done ? "good" : "", text)),
  );
  const list = lines.length ? h("ul", "rows news", ...lines) : empty("Nothing has happened yet.");
  return card("Latest events", null, list);
}

/** @param {Run} run @param {Whole} whole */
function guidance(run, { guidance }) {
  if (guidance.length === 0) return null;
  const list = rows("guidance", guidance, ({ id, by, stories, text }) => {
    const remove = () =>
      sendOnce(`guidance ${id}`, async () => (await controlOf(targetOf(run))({ remove_guidance: id })).done);
    const scope = h("p", "dim", `By ${by}, for ${stories.join(", ") || "the whole run"}`);
    return h(
      "li",
      { id: `guidance-${id}` },
      h("div", "", h("p", "prose", text), scope),
      button("Remove", remove, "quiet"),
    );
  });
  return keyed("guidance", card("Guidance that stands", null, list));
}

/** @type {Output[]} */
let shownOutputs = [];

/** The steps that are running, and those that have ended while they were being read. */
function liveOutputs() {
  const running = parts.output ?? [];
  const held = heldSteps().filter((id) => !running.some((output) => output.id === id));
  shownOutputs = [...shownOutputs.filter(({ id }) => held.includes(id)), ...running].sort((a, b) => a.id - b.id);
  return shownOutputs;
}

/** @param {Run} run @param {Output} output */
function live(run, { id, story, step }) {
  const state = parts.output?.some((output) => output.id === id) ? "Live" : "Ended";
  const open = h("a", { href: href("output", id) }, "Open");
  return keyed(`live-${id}`, card(`${state}: ${story ?? ""} ${step}`, open, log(run, id, "short")));
}
