// The committee's members, their final review and their patrols.

import { h, keyed } from "./dom.js";
import { itemCards } from "./inbox.js";
import { href, parts } from "./state.js";
import { clock, relative, when } from "./time.js";
import { badge, card, cutNote, empty, facts, message, rows } from "./widgets.js";

/** @import { Patrol, Run } from "./types.js" */

const DUTIES = {
  alpha: "Is the run alive and moving?",
  beta: "Is it honest and correct?",
  gamma: "Does it head for the goal at a sane cost?",
};

/** @param {Run} run */
export function committee(run) {
  const { latest = [], total = 0, final_review = [] } = parts.patrols ?? {};
  const disputed = (parts.inbox?.items ?? []).filter((item) => item.run === run.card.id && item.kind === "disputed");
  const none = empty(parts.patrols ? "No member has been on patrol yet." : "Reading the patrols…");
  const patrols = [
    latest.length ? rows("patrols", latest, patrol) : none,
    cutNote(latest.length, total, "ralph report --json"),
  ];
  return [
    ...itemCards(disputed),
    run.final_review && keyed("final-review", finalReview(run.final_review, final_review)),
    h("div", { id: "members", class: "members" }, ...Object.entries(DUTIES).map(([name, duty]) => member(name, duty))),
    (latest.length > 0 || !run.final_review) && keyed("patrols", card("Patrols", null, ...patrols)),
  ];
}

/** @param {string} name @param {string} duty */
function member(name, duty) {
  const status = parts.daemons?.committee;
  const member = status?.members.find((member) => member.name === name);
  const backend = member?.unreachable ? badge("failed", "unreachable") : member && badge("plain", member.backend);
  /** @param {string} at */
  const time = (at) => `${relative(at)} (${clock(at)})`;
  const details = facts([
    ["Next patrol", member?.next_patrol ? time(member.next_patrol) : status ? "none due" : "the committee is down"],
    ["Last patrol", member && (member.last_patrol ? time(member.last_patrol) : "none yet")],
    ["Trouble", member?.unreachable],
  ]);
  return card(name[0].toUpperCase() + name.slice(1), backend, h("p", "lead", duty), details);
}

/** @param {NonNullable<Run["final_review"]>} review @param {Patrol[]} findings */
function finalReview({ rounds, open }, findings) {
  const state = open ? badge("running", `round ${rounds} is under way`) : badge("plain", `ended after round ${rounds}`);
  const list = findings.length ? rows("findings", findings, patrol) : empty("No member has reported yet.");
  return card("Final review", state, list);
}

/** @param {Patrol} patrol */
function patrol({ at, member, trigger, findings, guidance, vote, by }) {
  const proposal = parts.votes?.find((row) => row.id === vote);
  const text = h(
    "div",
    "",
    h("b", "", member),
    trigger !== "final-review" && h("span", "dim", ` woken by ${trigger}`),
    by === "rules" && h("span", "dim", " · by rules, without its agent"),
    message(findings),
    guidance && h("p", "prose", `Guidance: ${guidance}`),
    vote &&
      h(
        "p",
        "",
        h("a", { href: href("votes", vote) }, "Proposed a vote"),
        " ",
        proposal && badge(proposal.outcome, proposal.result),
      ),
  );
  return h("li", { id: `patrol-${member}-${at}` }, text, when(at));
}
