// The timeline and the cost chart. Positions are percentages, so they fit any width.

import { card, clock, compact, dollars, duration, empty, h, segments, svg, tone } from "./dom.js";
import { choices, choose, href } from "./state.js";

/** @import { Cost, Past, Period, Run, VoteRow, Whole } from "./state.js" */
/** @typedef {{from: number, to: number, kind: string, label: string, link?: string}} Mark */

const ROW = 22;
const MARKS_DRAWN = 500;
/** @type {[string, number][]} */
const RANGES = [
  ["10m", 600_000],
  ["1h", 3_600_000],
  ["12h", 43_200_000],
  ["All", Number.POSITIVE_INFINITY],
];

/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(2)}%`;

/** @param {Run} run @param {Past} past @param {VoteRow[]} votes */
export function timeline(run, past, votes) {
  const tracks = Object.entries(marks(past, votes));
  const all = tracks.flatMap(([, marks]) => marks);
  if (all.length === 0) return card("Timeline", null, empty("Nothing has happened yet."));
  const closed = all.flatMap((mark) => [mark.from, mark.to]).filter(Number.isFinite);
  const end = Math.max(...closed, run.ended ? 0 : Date.now());
  const isCut = past.steps.length > 0 && past.whole?.steps !== past.steps.length;
  const start = Math.max(end - choices.range, Date.parse(isCut ? past.steps[0].from : run.card.started));
  const drawn = tracks.flatMap(([name, marks]) => [h("span", "", name), track(name, marks, start, end)]);
  const keys = [
    ["turn", "agent"],
    ["gate", "checks"],
    ["bad", "failed"],
    ["warn", "wait"],
    ["good", "vote passed"],
    ["plain", "other vote"],
    ["ask", "override"],
  ].map(([kind, name]) => h("span", `key ${kind}`, name));
  return card(
    "Timeline",
    segments("How far back", RANGES, choices.range, (range) => choose({ range })),
    h("div", "timeline", ...drawn, h("span"), axis(start, end)),
    h("p", "legend", ...keys, isCut && `The latest ${past.steps.length} steps`),
  );
}

/** @param {Past} past @param {VoteRow[]} votes @returns {Record<string, Mark[]>} */
function marks(past, votes) {
  /** @param {Period} period @param {string} kind @param {string} what @param {string} [link] */
  const mark = (period, kind, what, link) => {
    const from = Date.parse(period.from);
    const to = period.to ? Date.parse(period.to) : Number.POSITIVE_INFINITY;
    const length = period.to && to > from ? `, for ${duration(to - from)}` : "";
    return { from, to, kind, link, label: `${what}, at ${clock(from)}${length}` };
  };
  /** @param {(step: Past["steps"][0]) => boolean} matches @param {string} kind */
  const steps = (matches, kind) =>
    past.steps
      .filter(matches)
      .map((step) =>
        mark(
          step,
          step.failed ? "bad" : kind,
          `${step.story ?? step.title ?? ""} ${step.step}`,
          href("output", step.id),
        ),
      );
  const held = past.steps.filter((step) => step.step === "vote");
  return {
    Turns: steps((step) => step.is_turn, "turn"),
    Gates: steps((step) => !step.is_turn && step.step !== "vote", "gate"),
    Waits: [
      ...past.waits.map((wait) => mark(wait, "warn", wait.text)),
      ...held.map((step) => mark(step, "warn", `${step.story ?? "the work"} is held for a vote`)),
    ].sort((a, b) => a.from - b.from),
    Votes: votes
      .slice(0, MARKS_DRAWN)
      .reverse()
      .map(({ at, outcome, action, result, id }) =>
        mark({ from: at, to: at }, `dot ${tone(outcome)}`, `${action}: ${result}`, href("votes", id)),
      ),
  };
}

/** Marks that overlap, as parallel turns do, go on rows of their own. @param {string} name @param {Mark[]} marks @param {number} start @param {number} end */
function track(name, marks, start, end) {
  /** @param {number} at */
  const x = (at) => Math.min(1, Math.max(0, (at - start) / Math.max(1, end - start)));
  const busyUntil = [0];
  const shapes = marks
    .filter((mark) => mark.to >= start)
    .map(({ from, to, kind, label, link }) => {
      const free = busyUntil.findIndex((until) => until <= from);
      const row = free < 0 ? busyUntil.length : free;
      busyUntil[row] = to;
      const title = svg("title", {}, label);
      const top = row * ROW;
      const box = {
        x: percent(x(from)),
        width: percent(Math.max(0.003, x(to) - x(from))),
        y: top + 3,
        height: ROW - 6,
      };
      const shape = kind.startsWith("dot")
        ? svg("circle", { class: kind, cx: box.x, cy: top + ROW / 2, r: 6 }, title)
        : svg("rect", { class: kind, rx: 3, ...box }, title);
      // The keyboard reaches the same steps and votes in their lists, without hundreds of stops here.
      return link ? svg("a", { href: link, tabindex: -1 }, shape) : shape;
    });
  return svg(
    "svg",
    { height: ROW * busyUntil.length, role: "img", "aria-label": `${name}: ${shapes.length}` },
    ...shapes,
  );
}

/** @param {number} start @param {number} end */
function axis(start, end) {
  return h("div", "axis", ...[0, 0.5, 1].map((share) => h("span", "", clock(start + share * (end - start)))));
}

/** @param {Run} run @param {Whole} whole */
export function cost(run, { by_step, costs }) {
  const longest = Math.max(1, ...by_step.map((share) => share.worked_ms));
  const shares = by_step.flatMap(({ name, worked_ms, spent }) => [
    h("span", "", name),
    svg("svg", { height: 6 }, svg("rect", { width: percent(worked_ms / longest), height: 6, rx: 3 })),
    h("span", "dim", spent),
  ]);
  return card("Time and cost", null, curve(run, costs), h("div", "shares", ...shares));
}

/** @param {Run} run @param {Cost[]} costs */
function curve(run, costs) {
  const last = costs.at(-1);
  if (!last) return empty("No agent has reported a cost.");
  const unit = last.usd > 0 ? "usd" : "tokens";
  const start = Date.parse(run.card.started);
  const end = Date.parse(last.at);
  const points = costs.map((point) => {
    const x = (100 * (Date.parse(point.at) - start)) / Math.max(1, end - start);
    return `L${x.toFixed(2)} ${(100 - (100 * point[unit]) / last[unit]).toFixed(2)}`;
  });
  const line = `M0 100${points.join("")}`;
  const total = unit === "usd" ? dollars(last.usd) : `${compact(last.tokens)} tokens`;
  return h(
    "div",
    "curve",
    h("div", "scale", h("span", "", total), h("span", "", "0")),
    svg(
      "svg",
      {
        viewBox: "0 0 100 100",
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `Cost over time, ${total} in all`,
      },
      svg("path", { class: "area", d: `${line}V100Z` }),
      svg("path", { class: "line", d: line }),
    ),
    h("span"),
    axis(start, end),
  );
}
