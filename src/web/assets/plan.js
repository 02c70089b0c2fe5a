// The files that are up for approval.

import { fetched } from "./api.js";
import { h } from "./dom.js";
import { choices, choose, href, route } from "./state.js";
import { card, facts, linkRow, loaded, masterDetail, message, notFound, rows, segments } from "./widgets.js";

/** @import { Outline, PlanEntry, Run } from "./types.js" */

const REFRESH_MS = 3000;
/** @type {[string, boolean][]} */
const FORMS = [
  ["Plan", false],
  ["Source", true],
];

/** @param {Run} run */
export function plan({ card: { id }, to_approve: files }) {
  const item = route().item || "0";
  const open = files.findIndex((_, index) => String(index) === item);
  const links = files.map((file, index) => linkRow(href("plan", index), index === open, file));
  const list = card("Files", null, h("ul", "rows", ...links));
  if (open < 0) return [masterDetail(item, notFound("No such file is up for approval."), list)];
  // A person may be editing them.
  const version = String(Math.floor(Date.now() / REFRESH_MS));
  const path = `runs/${id}/plan/${open}`;
  const source = () => loaded(fetched(path, version), (text) => h("pre", { tabindex: 0 }, text));
  const read = () =>
    loaded(fetched(`${path}/outline`, version), (text) => {
      /** @type {Outline | {error: string}} */
      const found = JSON.parse(text);
      return "error" in found ? h("div", "stack", h("p", "bad", found.error), source()) : outline(found);
    });
  const form = segments("Form", FORMS, choices.showsSource, (showsSource) => choose({ showsSource }));
  return [masterDetail(item, card(files[open], form, choices.showsSource ? source() : read()), list)];
}

/** @param {Outline} outline */
function outline({ title, description, facts: pairs, groups }) {
  const sections = groups.map(({ title, description, entries }, index) =>
    h(
      "section",
      "",
      h("h3", "", title),
      description && message(description),
      entries.length > 0 &&
        rows(`plan-${index}`, entries, (entry) =>
          h("li", "", h("div", "entry", h("p", "", h("b", "", entry.id), ` ${entry.title}`), entryBody(entry))),
        ),
    ),
  );
  return h(
    "div",
    "outline",
    title && h("h2", "", title),
    description && message(description),
    facts(pairs),
    ...sections,
  );
}

/** @param {PlanEntry} entry */
export function entryBody({ description, criteria, facts: pairs }) {
  const list = criteria.length > 0 && h("ul", "criteria", ...criteria.map((criterion) => h("li", "", criterion)));
  return h("div", "entry", description && message(description), list, facts(pairs));
}
