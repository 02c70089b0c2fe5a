// The list of runs, with those that need a person first.

import { h } from "./dom.js";
import { NO_RUNS } from "./inbox.js";
import { parts } from "./state.js";
import { dated } from "./time.js";
import { badge, empty, firstOf } from "./widgets.js";

/** As many as the server sends. */
const KEPT = 500;
const GROUPS = { needs: "Needs you", live: "Live", ended: "Earlier" };

/** @param {string} place Where the list stands, since the page may have it twice. */
export function runList(place) {
  return Object.entries(GROUPS).flatMap(([group, title]) => {
    const runs = (parts.runs ?? []).filter((run) => run.group === group);
    const [shown, more] = firstOf(`${place}-${group}`, runs);
    const links = shown.map((run) => runLink(place, run));
    return runs.length
      ? [h("section", { id: `${place}-${group}`, class: "runs" }, h("h3", "", title), ...links, more)]
      : [];
  });
}

export function runs() {
  if (!parts.runs) return [empty(parts.trouble ? "" : "Loading…")];
  const cut = parts.runs.length >= KEPT && h("p", "note", `The page has ${KEPT}. \`ralph status --all\` has them all.`);
  return parts.runs.length ? [...runList("all"), cut] : [empty(NO_RUNS)];
}

/** @param {string} place @param {import("./types.js").Card} run */
function runLink(place, { id, title, project, state, needs, progress, spent, started }) {
  return h(
    "a",
    { id: `${place}-${id}`, class: "run", href: `#${id}`, "aria-current": id === parts.run?.card.id && "true" },
    h(
      "span",
      "line",
      h("b", "", title || id),
      needs > 0 && h("span", { class: "count", title: "In the inbox" }, String(needs)),
    ),
    h("span", "line", badge(state), h("span", "dim project", project), dated(started)),
    h("span", "dim counts", ...progress.split(/(?<=, )/).map((count) => h("span", "", count))),
    spent && h("span", "dim", spent),
  );
}
