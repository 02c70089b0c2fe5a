// The vote log.

import { fetched } from "./api.js";
import { formButton } from "./controls.js";
import { h } from "./dom.js";
import { undo } from "./forms.js";
import { choices, choose, href, parts, route } from "./state.js";
import { clock, when } from "./time.js";
import { badge, card, empty, facts, linkRow, loaded, masterDetail, notFound, rows, segments } from "./widgets.js";

/** @import { Ballot, Run, Vote } from "./types.js" */

/** @type {[string, string][]} */
const OUTCOMES = [
  ["All", ""],
  ["Open", "open"],
  ["Passed", "passed"],
  ["Overrides", "override"],
];

/** @param {Run} run */
export function votes(run) {
  if (!parts.votes) return [empty("Reading the vote log…")];
  choices.opened ||= parts.votes[0]?.id ?? "";
  const id = route().item || choices.opened;
  if (!id) return [empty("There have been no votes or overrides.")];
  const shown = parts.votes.filter((vote) => !choices.outcome || vote.outcome === choices.outcome);
  const open = parts.votes.find((vote) => vote.id === id);
  const list = rows("votes", shown, ({ id: own, action, story, proposer, at, outcome, result }) =>
    linkRow(
      href("votes", own),
      own === id,
      h(
        "div",
        "",
        h("p", "clamped", h("b", "", action), story && ` ${story}`),
        h("p", "dim", when(at), ` · ${proposer}`),
      ),
      badge(outcome, result),
    ),
  );
  const filter = segments("Outcome", OUTCOMES, choices.outcome, (outcome) => choose({ outcome }));
  const detail = open
    ? loaded(fetched(`votes/${id}`, JSON.stringify(open)), (text) => vote(run, JSON.parse(text)))
    : notFound(`This run has no vote ${id}.`);
  return [masterDetail(id, detail, card("Log", filter, shown.length ? list : empty("No vote matches.")))];
}

/** @param {Run} run @param {Vote} vote */
function vote(run, { row, trigger, reason, evidence, ballots, effect, note, can_undo }) {
  const rounds = ["Round 1, blind", "Round 2, after reading each other"].flatMap((title, index) => {
    const cast = ballots.filter((ballot) => ballot.round === index + 1);
    return cast.length ? [h("h3", "", title), h("ul", "rows", ...cast.map(ballot))] : [];
  });
  const undoing =
    effect?.undo &&
    h("div", "buttons", h("code", "", effect.undo), can_undo && formButton(run, "Undo", () => undo(row)));
  return card(
    `${row.outcome === "override" ? "Override:" : "Vote on"} ${row.action} ${row.story ?? ""}`,
    badge(row.outcome, row.result),
    facts([
      ["Reason", reason],
      ["Raised by", `${row.proposer} (${trigger}), ${clock(row.at)}`],
      ["Done", effect?.done],
      ["To undo", undoing],
      ["Note", note],
      ["Id", h("code", "", row.id)],
    ]),
    evidence.length > 0 && h("h3", "", "Evidence"),
    evidence.length > 0 && facts(evidence.map(([label, text]) => [label, evidenceText(text)])),
    ...rounds,
  );
}

/** @param {string} text */
function evidenceText(text) {
  if (/^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(text) && Date.parse(text)) return clock(text);
  return text.includes("\n") ? h("pre", { class: "short", tabindex: 0 }, text) : text;
}

/** @param {Ballot} ballot */
function ballot({ member, vote, reason, by }) {
  return h(
    "li",
    "",
    h("div", "", h("b", "", member), h("span", "dim", ` by ${by}`), h("p", "prose", reason)),
    badge(vote),
  );
}
