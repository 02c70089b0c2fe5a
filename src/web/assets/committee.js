// The committee's members and patrols, and the vote log.

import { fetched } from "./api.js";
import { linkRow, loaded, masterDetail } from "./documents.js";
import { badge, card, clock, duration, empty, facts, h, rows, segments, when } from "./dom.js";
import { choices, choose, href, parts, route } from "./state.js";

/** @import { Ballot, Patrol, Vote } from "./state.js" */

const DUTIES = {
  alpha: "Is the run alive and moving?",
  beta: "Is it honest and correct?",
  gamma: "Does it head for the goal at a sane cost?",
};
/** @type {[string, string][]} */
const OUTCOMES = [
  ["All", ""],
  ["Open", "open"],
  ["Passed", "passed"],
  ["Overrides", "override"],
];

/** @param {string} at */
function relative(at) {
  const ahead = Date.parse(at) - Date.now();
  return `${ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`} (${clock(at)})`;
}

export function committee() {
  const status = parts.daemons?.committee;
  const members = Object.entries(DUTIES).map(([name, duty]) => {
    const member = status?.members.find((member) => member.name === name);
    const backend = member?.unreachable ? badge("failed", "unreachable") : member && badge("plain", member.backend);
    const details = facts([
      [
        "Next patrol",
        member?.next_patrol ? relative(member.next_patrol) : status ? "none due" : "the committee is down",
      ],
      ["Last patrol", member && (member.last_patrol ? relative(member.last_patrol) : "none yet")],
      ["Trouble", member?.unreachable],
    ]);
    return card(name[0].toUpperCase() + name.slice(1), backend, h("p", "charter", duty), details);
  });
  const patrols = parts.patrols ?? [];
  return [
    h("div", "members", ...members),
    card("Patrols", null, patrols.length ? rows(patrols, patrol) : empty("No member has been on patrol yet.")),
  ];
}

/** @param {Patrol} patrol */
function patrol({ at, member, trigger, findings, guidance, vote }) {
  const text = h(
    "div",
    "",
    h("b", "", member),
    h("span", "dim", ` woken by ${trigger}`),
    h("p", "prose", findings),
    guidance && h("p", "prose", `Guidance: ${guidance}`),
    vote && h("a", { href: href("votes", vote) }, "Proposed a vote"),
  );
  return h("li", "", text, when(at));
}

export function votes() {
  if (!parts.votes) return [empty("Reading the vote log…")];
  if (parts.votes.length === 0) return [empty("There have been no votes or overrides.")];
  const shown = parts.votes.filter((vote) => !choices.outcome || vote.outcome === choices.outcome);
  const open = parts.votes.find((vote) => vote.id === route().item) ?? shown[0] ?? parts.votes[0];
  const list = rows(shown, ({ id, action, story, proposer, at, outcome, result }) =>
    linkRow(
      href("votes", id),
      id === open.id,
      h("div", "", h("b", "", action), story && ` ${story}`, h("p", "dim", when(at), ` · ${proposer}`)),
      badge(outcome, result),
    ),
  );
  const filter = segments("Outcome", OUTCOMES, choices.outcome, (outcome) => choose({ outcome }));
  const detail = loaded(fetched(`votes/${open.id}`, JSON.stringify(open)), (text) => vote(JSON.parse(text)));
  return [masterDetail(detail, card("Log", filter, shown.length ? list : empty("No vote matches.")))];
}

/** @param {Vote} vote */
function vote({ row, trigger, reason, evidence, ballots, effect, note }) {
  const rounds = ["Round 1, blind", "Round 2, after reading each other"].flatMap((title, index) => {
    const cast = ballots.filter((ballot) => ballot.round === index + 1);
    return cast.length ? [h("h3", "", title), h("ul", "rows", ...cast.map(ballot))] : [];
  });
  return card(
    `${row.outcome === "override" ? "Override:" : "Vote on"} ${row.action} ${row.story ?? ""}`,
    badge(row.outcome, row.result),
    facts([
      ["Reason", reason],
      ["Raised by", `${row.proposer} (${trigger}), ${clock(row.at)}`],
      ["Done", effect?.done],
      ["To undo", effect?.undo && h("code", "", effect.undo)],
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
