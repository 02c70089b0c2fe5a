// A run's heading and its overview.

import { cost, timeline } from "./charts.js";
import { badge, card, compact, dollars, empty, h, rows, when } from "./dom.js";
import { href, parts } from "./state.js";

/** @import { Past, Run, Story } from "./state.js" */

/** @param {Run} run */
export function heading({ card, branch, verified, confined, reason, now }) {
  const unverified = !verified && badge("waiting", "unverified: no gates");
  const unconfined = !confined && badge("waiting", "unconfined: no sandbox");
  const title = h("h1", "", card.title || card.id);
  return [
    h("div", "title", title, badge(card.state), unverified, unconfined),
    h("p", "dim", `${card.project} · ${branch} · ${card.id}`),
    ...[reason, ...now].filter(Boolean).map((line) => h("p", "now", line)),
  ];
}

const loading = () => empty("Reading the journal…");

/** The journal of a long run comes after the rest. @param {(past: Past) => (Node | false)[]} draw */
export function withPast(draw) {
  const { past } = parts;
  if (!past) return [loading()];
  return "error" in past ? [empty(past.error)] : draw(past);
}

/** @param {Run} run */
export function overview(run) {
  return [figures(run), ...withPast((past) => [timeline(run, past, parts.votes ?? []), columns(run, past)])];
}

/** @param {Run} run @param {Past} past */
function columns(run, past) {
  const { whole } = past;
  const stories = run.stories.total > 0 && card("Stories", null, whole ? rows(whole.stories, story) : loading());
  const roadmap = whole && whole.prds.length > 0 && card("Roadmap", null, rows(whole.prds, story));
  const spent = whole ? cost(run, whole) : card("Time and cost", null, loading());
  const outputs = (parts.output ?? []).map(live);
  const plan = [roadmap, stories].filter(Boolean);
  const left = plan.length ? plan : [news(past)];
  const right = [spent, ...outputs, plan.length > 0 && news(past)];
  return h("div", "columns", h("div", "stack", ...left), h("div", "stack", ...right));
}

/** @param {Run} run */
function figures({ stories, turns, worked, usage }) {
  /** @param {string} label @param {string} value @param {Node | string} detail */
  const figure = (label, value, detail) =>
    h("div", "card figure", h("span", "dim", label), h("strong", "", value), h("span", "dim", detail));
  const tokens = usage.input_tokens + usage.output_tokens;
  const progress = h("progress", { max: stories.total, value: stories.done, "aria-label": "Stories done" });
  const votes = parts.votes ?? [];
  /** @param {string} outcome */
  const count = (outcome) => votes.filter((vote) => vote.outcome === outcome).length;
  return h(
    "div",
    "figures",
    stories.total > 0 && figure("Stories done", `${stories.done} of ${stories.total}`, progress),
    figure("Time worked", worked, `${turns} ${turns === 1 ? "turn" : "turns"}`),
    figure(
      usage.estimated ? "Estimated cost" : "Cost",
      usage.cost_usd > 0 ? dollars(usage.cost_usd) : "–",
      tokens ? `${compact(tokens)} tokens` : "none reported",
    ),
    figure("Votes", String(votes.length - count("override")), `${count("passed")} passed, ${count("open")} open`),
  );
}

/** @param {Story} story */
function story({ id, title, state, commit, reason, spent }) {
  const facts = [commit, spent].filter(Boolean).join(" · ");
  const text = h(
    "div",
    "",
    h("b", "", id),
    ` ${title}`,
    reason && h("p", "bad", reason),
    facts && h("p", "dim", facts),
  );
  return h("li", "", text, badge(state));
}

/** @param {Past} past */
function news({ news }) {
  const lines = news.map(({ at, text, done }) => h("li", "", when(at), h("div", done ? "good" : "", text)));
  return card(
    "Latest events",
    null,
    lines.length ? h("ul", "rows news", ...lines) : empty("Nothing has happened yet."),
  );
}

/** @param {import("./state.js").Output} output */
function live({ id, story, step, text }) {
  const whole = h("a", { href: href("output", id) }, "Open");
  const lines = h("pre", { id: `live-${id}`, class: "tail short", tabindex: 0 }, text || "No output yet.");
  return card(`Live: ${story ?? ""} ${step}`, whole, lines);
}
