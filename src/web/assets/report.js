// The report: the document that `ralph report` prints.

import { fetched } from "./api.js";
import { h, keyed } from "./dom.js";
import { itemCards } from "./inbox.js";
import { href, parts, whole } from "./state.js";
import { card, firstOf, loaded } from "./widgets.js";

/** @import { Cell, Report, Run, Section } from "./types.js" */

/** @type {Record<string, string>} */
const VERDICT_TONES = { ready: "good", check: "warn", partial: "warn", nothing: "bad", unfinished: "busy" };
const ROWS_SHOWN = 10;

/** @param {Run} run */
export function report(run) {
  const version = JSON.stringify([run.seq, run.card.needs, parts.votes?.[0], parts.patrols?.total]);
  return [loaded(fetched(`runs/${run.card.id}/report`, version), (text) => layout(run, JSON.parse(text)))];
}

/** @param {Run} run @param {Report} report */
function layout(run, { verdict, sections }) {
  // The page has the same items in full, with their buttons.
  const needs = (parts.inbox?.items ?? []).filter((item) => item.run === run.card.id);
  const isReplaced = (/** @type {Section} */ { id }) => id === "needs_you" && needs.length > 0;
  return h(
    "div",
    "stack report",
    h("p", { id: "verdict", class: `verdict ${VERDICT_TONES[verdict.kind]}` }, verdict.text),
    ...sections.map((it) =>
      keyed(`report-${it.id}`, isReplaced(it) ? h("div", "stack", ...itemCards(needs, true)) : section(it)),
    ),
  );
}

/** @param {Section} section */
function section({ id, title, columns, rows, footnote }) {
  const [shown, more] = firstOf(id, rows, ROWS_SHOWN);
  const lines = shown.map(({ cells, notes }) => {
    const remarks = notes.map((note) =>
      h("p", "remark", note.label && h("span", "dim", `${note.label}: `), cell(note)),
    );
    const last = cells.length - 1;
    return h(
      "tr",
      "",
      ...cells.map((it, index) => h("td", "", cell(it, index === 0), ...(index === last ? remarks : []))),
    );
  });
  const head =
    columns.length > 0 && h("thead", "", h("tr", "", ...columns.map((name) => h("th", { scope: "col" }, name))));
  const table = h("table", head ? "" : "list", head, h("tbody", "", ...lines));
  return card(title, null, table, more, !more && footnote && h("p", "note", footnote));
}

/** A row's first cell leads to the story or the vote that it names. @param {Cell} cell */
function cell({ kind, text }, isFirst = false) {
  const content = kind === "code" || kind === "command" ? h("code", kind, text) : text;
  if (!isFirst) return content;
  if (parts.votes?.some((vote) => vote.id === text)) return h("a", { href: href("votes", text) }, content);
  return whole()?.stories.some((story) => story.id === text)
    ? h("a", { href: href("stories", text) }, content)
    : content;
}
