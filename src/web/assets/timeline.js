// A run's turns, gates, waits and votes over time. Positions are percentages, so they fit any width.

import { h, svg } from "./dom.js";
import { choices, choose, href } from "./state.js";
import { clock } from "./time.js";
import { card, empty, segments, tone } from "./widgets.js";

/** @import { Past, Period, Run, VoteRow } from "./types.js" */
/** @typedef {{from: number, to: number, kind: string, label: string, link?: string, isStretch?: boolean}} Mark */

const ROW = 22;
const VOTES_DRAWN = 1000;
/** @type {[string, number][]} */
const RANGES = [
  ["10m", 600_000],
  ["1h", 3_600_000],
  ["12h", 43_200_000],
  ["All", Number.POSITIVE_INFINITY],
];
const KEYS = [
  ["turn", "agent"],
  ["gate", "checks"],
  ["bad", "failed"],
  ["warn", "wait"],
  ["good", "vote passed"],
  ["plain", "other vote"],
  ["ask", "override"],
];

/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(2)}%`;

/** @param {number} start @param {number} end */
export function axis(start, end) {
  return h("div", "axis", ...[0, 0.5, 1].map((share) => h("span", "", clock(start + share * (end - start)))));
}

/** @param {Run} run @param {Past} past @param {VoteRow[]} votes */
export function timeline(run, past, votes) {
  const tracks = Object.entries(marks(past, votes));
  const all = tracks.flatMap(([, marks]) => marks);
  if (all.length === 0) return card("Timeline", null, empty("Nothing has happened yet."));
  const closed = all.flatMap((mark) => [mark.from, mark.to]).filter(Number.isFinite);
  const end = Math.max(...closed, run.ended ? 0 : Date.now());
  const first = past.whole ? run.card.started : (past.steps[0]?.from ?? run.card.started);
  const start = Math.max(end - choices.range, Date.parse(first));
  const drawn = tracks.flatMap(([name, marks]) => [h("span", "", name), track(name, marks, start, end)]);
  return card(
    "Timeline",
    segments("How far back", RANGES, choices.range, (range) => choose({ range })),
    h("div", "timeline", ...drawn, h("span"), axis(start, end)),
    h("p", "legend", ...KEYS.map(([kind, name]) => h("span", `key ${kind}`, name))),
  );
}

/** @param {Period} period @param {string} kind @param {string} what @param {string} [link] @returns {Mark} */
function mark({ from, to, took }, kind, what, link) {
  const label = `${what}, at ${clock(from)}${took ? `, for ${took}` : ""}`;
  return { from: Date.parse(from), to: to ? Date.parse(to) : Number.POSITIVE_INFINITY, kind, link, label };
}

/** @param {Past} past @param {VoteRow[]} votes @returns {Record<string, Mark[]>} */
function marks(past, votes) {
  /** @param {boolean} areTurns @param {string} kind */
  const steps = (areTurns, kind) => [
    ...(past.whole?.earlier ?? [])
      .filter((stretch) => stretch.is_turn === areTurns)
      .map((it) => ({ ...mark(it, it.failed ? "bad" : kind, `Steps: ${it.steps}`), isStretch: true })),
    ...past.steps
      .filter((step) => step.is_turn === areTurns && step.step !== "vote")
      .map((it) =>
        mark(it, it.failed ? "bad" : kind, `${it.story ?? it.title ?? ""} ${it.step}`, href("output", it.id)),
      ),
  ];
  const held = past.steps.filter((step) => step.step === "vote");
  return {
    Turns: steps(true, "turn"),
    Gates: steps(false, "gate"),
    Waits: [
      ...past.waits.map((wait) => mark(wait, "warn", wait.text)),
      ...held.map((step) => mark(step, "warn", `${step.story ?? "the work"} is held for a vote`)),
    ].sort((a, b) => a.from - b.from),
    Votes: votes
      .slice(0, VOTES_DRAWN)
      .reverse()
      .map(({ at, outcome, action, result, id }) =>
        mark({ from: at, to: at, took: null }, `dot ${tone(outcome)}`, `${action}: ${result}`, href("votes", id)),
      ),
  };
}

/** Marks that overlap, as parallel turns do, go on rows of their own. @param {string} name @param {Mark[]} marks @param {number} start @param {number} end */
function track(name, marks, start, end) {
  /** @param {number} at */
  const x = (at) => Math.min(1, Math.max(0, (at - start) / Math.max(1, end - start)));
  const busyUntil = [0];
  const placed = marks
    .filter((mark) => mark.to >= start)
    .map((mark) => {
      if (mark.isStretch) return { ...mark, row: 0 };
      const free = busyUntil.findIndex((until) => until <= mark.from);
      const row = free < 0 ? busyUntil.length : free;
      busyUntil[row] = mark.to;
      return { ...mark, row };
    });
  // A failure is drawn last, so that no neighbour covers it.
  placed.sort((a, b) => Number(a.kind === "bad") - Number(b.kind === "bad"));
  const shapes = placed.map(({ from, to, kind, label, link, row }) => {
    const title = svg("title", {}, label);
    const width = Math.max(0.003, x(to) - x(from));
    const box = { x: percent(Math.min(x(from), 1 - width)), width: percent(width), y: row * ROW + 3, height: ROW - 6 };
    const shape = kind.startsWith("dot")
      ? svg("circle", { class: kind, cx: box.x, cy: (row + 0.5) * ROW, r: 6 }, title)
      : svg("rect", { class: kind, rx: width > 0.01 ? 3 : 0, ...box }, title);
    // The keyboard reaches the same steps and votes in their lists, without hundreds of stops here.
    return link ? svg("a", { href: link, tabindex: -1 }, shape) : shape;
  });
  const attributes = { height: ROW * busyUntil.length, role: "img", "aria-label": `${name}: ${shapes.length}` };
  return svg("svg", attributes, ...shapes);
}
