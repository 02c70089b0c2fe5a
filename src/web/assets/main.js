// The frame of the page, and when it is drawn.

import { follow } from "./api.js";
import { changes } from "./changes.js";
import { committee } from "./committee.js";
import { controls, planRequest } from "./controls.js";
import { byId, fill, h, withoutBackticks } from "./dom.js";
import { inbox, NO_RUNS } from "./inbox.js";
import { output } from "./output.js";
import { activity, heading, overview } from "./overview.js";
import { plan } from "./plan.js";
import { queue } from "./queue.js";
import { report } from "./report.js";
import { runList, runs } from "./runs.js";
import { changed, forgetChoices, href, parts, route } from "./state.js";
import { stories } from "./stories.js";
import { guardAgainstDoubleTaps } from "./taps.js";
import { thoughts } from "./thoughts.js";
import { votes } from "./votes.js";
import { empty, tone } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Run } from "./types.js" */
/** @typedef {{title: string, panel: Child[]} & Partial<Record<"heading" | "controls" | "now" | "request" | "tabs", Child[]>>} Page */

/** @type {Record<string, (run: Run) => Child[]>} */
const VIEWS = { overview, plan, report, stories, changes, output, thoughts, votes, committee };

/** @param {number | undefined} number @param {string} title */
const count = (number, title) => (number ? h("span", { class: "count", title }, String(number)) : null);

function places() {
  /** @param {string} page @param {Child[]} children */
  const place = (page, ...children) =>
    h("a", { id: `to-${page}`, href: `#${page}`, "aria-current": route().page === page && "page" }, ...children);
  return [place("inbox", "Inbox", count(parts.inbox?.total, "Items")), place("queue", "Queue"), place("runs", "Runs")];
}

/** A daemon is up only for as long as it answers, and as the page can tell. */
function daemons() {
  return /** @type {const} */ (["executor", "committee"]).map((kind) => {
    const known = parts.daemons;
    const state = !known ? "unknown" : known.silence[kind] ? "silent" : known[kind] ? "up" : "down";
    return h("span", `key ${tone(state)}`, `${kind[0].toUpperCase()}${kind.slice(1)} ${state}`);
  });
}

function warningText() {
  const { daemons, run } = parts;
  const isHeldUp = Boolean(daemons?.executor) && !daemons?.committee && run && !run.ended;
  const silence = daemons?.silence.executor ?? daemons?.silence.committee;
  return silence || parts.trouble || (isHeldUp && "The committee is down, and no run advances without it.");
}

/** @param {Run} run @returns {Page} */
function runPage(run) {
  const has = { plan: run.to_approve.length > 0, stories: run.stories.total > 0 };
  const names = Object.keys(VIEWS).filter((name) => Reflect.get(has, name) ?? true);
  const { view } = route();
  // Once a plan is approved, its view is gone, and the work is what to look at.
  const shown = view in VIEWS && !names.includes(view) ? "overview" : view;
  const open = parts.votes?.filter((vote) => vote.outcome === "open").length;
  const tabs = names.map((name) =>
    h(
      "a",
      { id: `tab-${name}`, href: href(name), "aria-current": name === shown && "page" },
      name,
      name === "votes" && count(open, "Open votes"),
    ),
  );
  const panel = names.includes(shown) ? VIEWS[shown](run) : [empty(`A run has no view called ${view}.`)];
  return {
    title: `${run.card.title} (${run.card.state.replaceAll("_", " ")})`,
    heading: heading(run),
    controls: controls(run),
    now: activity(run),
    request: [planRequest(run)],
    tabs,
    panel: [h("div", { id: `view-${run.card.id}-${shown}`, class: "stack" }, ...panel)],
  };
}

/** @param {string} title @param {string} about @param {Child[]} panel @returns {Page} */
function listPage(title, about, panel) {
  const list = h("div", { id: `view-${title}`, class: "stack" }, ...panel);
  return { title, heading: [h("h1", "", title), h("p", "dim", about)], panel: [list] };
}

/** @returns {Page} */
function currentPage() {
  const { page, run } = route();
  if (page === "inbox") return listPage("Inbox", "Of every project, most urgent first", inbox());
  if (page === "queue") return listPage("Queue", "Of every project, in order", queue());
  if (page === "runs") return listPage("Runs", "Of every project", runs());
  if (parts.run) return runPage(parts.run);
  const missing = parts.runs?.length ? `There is no run ${run}.` : NO_RUNS;
  return { title: "Run", panel: [empty(parts.run === null ? missing : parts.trouble ? "" : "Loading…")] };
}

function draw() {
  // The address of the newest run becomes that run's own, so that the page stays on it.
  if (parts.run && route().page === "run" && !route().run) {
    history.replaceState(null, "", href(route().view, route().item || undefined));
    shown = route();
  }
  const page = currentPage();
  const warning = warningText();
  const needs = parts.inbox?.total;
  document.title = withoutBackticks(`${needs ? `(${needs}) ` : ""}${page.title} · Ralph`);
  document.body.dataset.page = route().page;
  fill(byId("places"), ...places());
  fill(byId("run-list"), ...runList("side"));
  fill(byId("daemons"), ...daemons());
  fill(byId("trouble"), warning && h("p", "", warning));
  for (const part of /** @type {const} */ (["heading", "controls", "now", "request", "tabs", "panel"])) {
    fill(byId(part), ...(page[part] ?? []));
  }
}

let frame = 0;
addEventListener("changed", () => {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
});

let shown = route();
addEventListener("hashchange", () => {
  const before = shown;
  shown = route();
  const isElsewhere = shown.page !== before.page || shown.run !== before.run;
  if (isElsewhere || shown.view !== before.view) forgetChoices();
  if (isElsewhere) follow();
  draw();
  if (isElsewhere) {
    // The keyboard goes on from the new page, and not from the list of runs.
    byId("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (shown.item) {
    // On a phone the item is above its list, and may be out of sight.
    document.getElementById("item")?.focus({ preventScroll: matchMedia("(width > 60rem)").matches });
  }
});

// From an item, Escape leads back to its row in the list.
addEventListener("keydown", ({ key, target }) => {
  const row = document.querySelector(".list [aria-current]");
  if (key === "Escape" && target instanceof Element && target.closest("#item") && row instanceof HTMLElement)
    row.focus();
});

document.addEventListener("visibilitychange", follow);
byId("skip").onclick = () => byId("main").focus();
guardAgainstDoubleTaps();
// The timeline's end and the ages of items move on by themselves.
setInterval(changed, 1000);
follow();
draw();
