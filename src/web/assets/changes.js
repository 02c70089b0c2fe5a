// The run's diff, and that of each piece of work.

import { fetched } from "./api.js";
import { diff } from "./diff.js";
import { h } from "./dom.js";
import { href, route } from "./state.js";
import { when } from "./time.js";
import {
  badge,
  card,
  cutNote,
  linkRow,
  loaded,
  masterDetail,
  notFound,
  readingJournal,
  rows,
  withPast,
} from "./widgets.js";

/** @import { Past, Run } from "./types.js" */

/** @param {Run} run */
export function changes(run) {
  return withPast((past) => {
    const { changes, tests, whole } = past;
    const { item } = route();
    const all = linkRow(href("changes"), !item, h("div", "", h("b", "", "The whole run"), h("p", "dim", run.branch)));
    const list = rows("changes", changes, ({ seq, story, stage, at }) =>
      linkRow(
        href("changes", seq),
        String(seq) === item,
        h("div", "", h("b", "", story ?? "Work"), h("p", "dim", when(at))),
        badge(stage),
      ),
    );
    const audits = rows("tests", tests, ({ story, text, suspect }) =>
      h("li", "", h("div", "", story && h("b", "", story), h("p", suspect ? "bad" : "dim", text))),
    );
    const cut = cutNote(changes.length, whole?.changes ?? 0, "ralph diff STORY");
    return [
      masterDetail(
        item,
        item ? change(run, past, item) : card("The whole run", h("code", "dim", whole?.tip), wholeDiff(run, past)),
        card("Changes", null, h("ul", "rows", all), list, cut),
        tests.length > 0 && card("Changes to tests", null, audits),
      ),
    ];
  });
}

/** @param {Run} run @param {Past} past */
function wholeDiff(run, { whole }) {
  return whole ? loaded(fetched(`runs/${run.card.id}/diff`, whole.tip ?? ""), diff) : readingJournal();
}

/** @param {Run} run @param {Past} past @param {string} seq */
function change(run, { changes, whole }, seq) {
  const open = changes.find((change) => String(change.seq) === seq);
  const isTooOld = whole?.changes !== changes.length && Number(seq) < (changes.at(-1)?.seq ?? 0);
  if (!open && !isTooOld)
    return notFound(`This run has no change ${seq}. A draft gives way to the next, or to its commit.`);
  const patch = loaded(fetched(`runs/${run.card.id}/changes/${seq}`), diff);
  if (!open) return card(`Change ${seq}`, null, patch);
  return card(open.story ?? "Work", h("div", "buttons", h("code", "dim", open.to), badge(open.stage)), patch);
}
