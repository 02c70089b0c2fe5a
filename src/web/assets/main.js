// The frame of the page, and when it is drawn.

import { follow } from "./api.js";
import { committee, votes } from "./committee.js";
import { controls, planRequest } from "./controls.js";
import { changes, output, plan, thoughts } from "./documents.js";
import { badge, byId, commands, empty, fill, h, tone } from "./dom.js";
import { heading, overview } from "./run.js";
import { changed, href, parts, route } from "./state.js";

/** @import { Card, Daemons, Run } from "./state.js" */

/** @type {Record<string, (run: Run) => import("./dom.js").Child[]>} */
const VIEWS = { overview, plan, output, changes, thoughts, votes, committee };

/** @param {Card} run */
function runLink({ id, title, project, state, progress }) {
  return h(
    "a",
    { id, class: "run", href: `#${id}`, "aria-current": id === (route().run || parts.run?.card.id) && "true" },
    h("b", "", title || id),
    badge(state),
    h("span", "dim", `${project} · ${progress}`),
  );
}

/** @param {Daemons} daemons */
function daemons({ executor, committee, silence }) {
  const states = { Executor: executor ? "up" : "down", Committee: silence ? "silent" : committee ? "up" : "down" };
  return Object.entries(states).map(([name, state]) => h("span", `key ${tone(state)}`, `${name} ${state}`));
}

/** @param {string} view @param {boolean} isShown */
function tab(view, isShown) {
  const open = view === "votes" && parts.votes?.filter((vote) => vote.outcome === "open").length;
  return h(
    "a",
    { id: `tab-${view}`, href: href(view), "aria-current": isShown && "page" },
    view,
    open ? badge("waiting", `${open} open`) : null,
  );
}

function warningText() {
  const { daemons, run } = parts;
  const isHeldUp = Boolean(daemons?.executor) && !daemons?.committee && run && !run.ended;
  return parts.trouble || daemons?.silence || (isHeldUp && "The committee is down, and no run advances without it.");
}

function withoutRun() {
  if (parts.run === undefined) return empty(parts.trouble ? "" : "Loading…");
  return empty(parts.runs?.length ? "There is no such run." : "There are no runs yet. `ralph run` starts one.");
}

function draw() {
  const { run } = parts;
  const warning = warningText();
  document.title = run ? `${run.card.title} (${run.card.state.replaceAll("_", " ")}) · Ralph` : "Ralph";
  fill(byId("runs"), ...(parts.runs ?? []).map(runLink));
  fill(byId("daemons"), ...(parts.daemons ? daemons(parts.daemons) : []));
  fill(byId("trouble"), warning && h("p", "", ...commands(warning)));
  fill(byId("heading"), ...(run ? heading(run) : []));
  fill(byId("controls"), ...(run ? controls(run) : []));
  fill(byId("request"), run && planRequest(run));
  const views = Object.entries(VIEWS).filter(([name]) => run && (name !== "plan" || run.to_approve.length > 0));
  const [shown, view] = views.find(([name]) => name === route().view) ?? views[0] ?? [];
  fill(byId("tabs"), ...views.map(([name]) => tab(name, name === shown)));
  fill(byId("panel"), ...(run ? view(run) : [withoutRun()]));
}

let frame = 0;
addEventListener("changed", () => {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
});

addEventListener("hashchange", () => {
  const { run, item } = route();
  if (run !== parts.run?.card.id) follow(run);
  draw();
  // On a phone the item is above its list, and may be out of sight.
  if (item && matchMedia("(max-width: 60rem)").matches) document.getElementById("item")?.focus();
});

document.addEventListener("visibilitychange", () => follow(route().run || parts.run?.card.id));
byId("skip").onclick = () => byId("main").focus();
// The timeline's end and the times of patrols move on by themselves.
setInterval(changed, 1000);
follow(route().run);
draw();
