// Cost over time, and by step.

import { h, svg } from "./dom.js";
import { clock } from "./time.js";
import { axis, percent } from "./timeline.js";
import { card, empty } from "./widgets.js";

/** @import { Run, Whole } from "./types.js" */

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

/** @param {Run} run @param {Whole["costs"]} costs */
function curve(run, costs) {
  const last = costs.at(-1);
  if (!last) return empty("No agent has reported a cost.");
  const start = Date.parse(run.card.started);
  const end = Date.parse(last.at);
  const xs = costs.map(({ at }) => Math.max(0, (100 * (Date.parse(at) - start)) / Math.max(1, end - start)));
  const line = `M0 100${costs.map(({ share }, index) => `L${xs[index].toFixed(2)} ${(100 - 100 * share).toFixed(2)}`).join("")}`;
  // A pointer over the chart is told the total at that time.
  const readings = costs.map(({ at, label }, index) => {
    const x = xs[index - 1] ?? 0;
    return svg(
      "rect",
      { class: "reading", x, width: xs[index] - x, height: 100 },
      svg("title", {}, `${label} by ${clock(at)}`),
    );
  });
  return h(
    "div",
    "curve",
    h("div", "scale", h("span", "", last.label), h("span", "", "0")),
    svg(
      "svg",
      {
        viewBox: "0 0 100 100",
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `Cost over time, ${last.label} in all`,
      },
      svg("path", { class: "area", d: `${line}V100Z` }),
      svg("path", { class: "line", d: line }),
      ...readings,
    ),
    h("span"),
    axis(start, end),
  );
}
