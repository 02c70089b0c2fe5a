// What the server sends (see view.rs), and where in the page the reader is.

/**
 * @typedef {{id: string, title: string, project: string, state: string, progress: string, started: string}} Card
 * @typedef {{story: ?string, step: string, attempt: ?number}} Active
 * @typedef {{text: string, options: {letter: string, text: string}[], default: string}} Question
 * @typedef {object} Run
 * @property {Card} card
 * @property {number} seq The last record that it reflects.
 * @property {string} reason
 * @property {string} branch
 * @property {boolean} verified
 * @property {boolean} confined
 * @property {boolean} ended
 * @property {{total: number, done: number, blocked: number}} stories
 * @property {number} turns
 * @property {{input_tokens: number, output_tokens: number, cost_usd: number, estimated?: boolean}} usage
 * @property {string} worked
 * @property {Active[]} active
 * @property {string[]} now
 * @property {Question[]} questions
 * @property {string[]} to_approve
 * @property {{name: string, command: string}[]} gates_to_approve
 */

/**
 * @typedef {{id: string, title: string, state: string, commit?: ?string, reason?: ?string, spent?: ?string}} Story
 * @typedef {{from: string, to: ?string}} Period
 * @typedef {Period & {id: number, step: string, story: ?string, title: ?string, failed: boolean, is_turn: boolean}} Step
 * @typedef {{at: string, usd: number, tokens: number}} Cost
 * @typedef {{name: string, worked_ms: number, spent: string}} Share
 * @typedef {{stories: Story[], prds: Story[], steps: number, costs: Cost[], by_step: Share[]}} Whole
 * @typedef {object} Past
 * @property {?Whole} whole What needs the whole journal. In a long run it comes a little later.
 * @property {number} seq
 * @property {Step[]} steps
 * @property {(Period & {text: string})[]} waits
 * @property {{at: string, text: string, done: boolean}[]} news
 * @property {{seq: number, at: string, story: ?string, stage: string, to: string}[]} changes
 * @property {{at: string, story: ?string, text: string, suspect: boolean}[]} tests
 */

/**
 * @typedef {{done: string, undo: ?string}} Effect
 * @typedef {{member: string, round: number, vote: string, reason: string, by: string}} Ballot
 * @typedef {object} VoteRow
 * @property {string} id
 * @property {string} at
 * @property {string} action
 * @property {?string} story
 * @property {string} outcome
 * @property {string} result
 * @property {string} proposer
 * @property {number} ballots
 */

/**
 * @typedef {object} Vote
 * @property {VoteRow} row
 * @property {string} trigger
 * @property {string} reason
 * @property {[string, string][]} evidence
 * @property {Ballot[]} ballots
 * @property {?Effect} effect
 * @property {?string} note
 */

/**
 * @typedef {{name: string, backend: string, unreachable: ?string, last_patrol: ?string, next_patrol: ?string}} Member
 * @typedef {{executor: ?number, committee: ?{members: Member[], open_votes: number}, silence: ?string}} Daemons
 * @typedef {{at: string, member: string, trigger: string, findings: string, guidance: ?string, vote: ?string}} Patrol
 * @typedef {{id: number, story: ?string, step: string, text: string}} Output
 */

/**
 * @typedef {{weighing: string, options: string[], choice: string, why: string, next: string}} Note
 * @typedef {Note & {seq: number, at: string, task: string, phase: string, by: ?string, outcome: string}} Thought
 */

/**
 * The parts that the feed sends. One that has not come yet is missing.
 * @typedef {object} Parts
 * @property {Card[]} [runs]
 * @property {Daemons} [daemons]
 * @property {?string} [trouble]
 * @property {?Run} [run]
 * @property {Output[]} [output]
 * @property {VoteRow[]} [votes]
 * @property {Patrol[]} [patrols]
 * @property {Past | {error: string}} [past]
 */

/** @type {Parts} */
export const parts = {};

/** What the reader has chosen, beside the address. */
export const choices = {
  /** How far back the timeline reaches, in milliseconds. */
  range: Number.POSITIVE_INFINITY,
  outcome: "",
  /** How many rows of a long list are shown. */
  rows: 50,
};

/** The address after `#` is `run/view/item`. */
export function route() {
  const [run = "", view = "", item = ""] = location.hash.slice(1).split("/");
  return { run, view: view || "overview", item };
}

/** @param {string} view @param {string | number} [item] */
export function href(view, item) {
  return `#${parts.run?.card.id ?? route().run}/${view}${item === undefined ? "" : `/${item}`}`;
}

/** Schedules a redraw of the page. */
export function changed() {
  dispatchEvent(new Event("changed"));
}

/** @param {Partial<typeof choices>} chosen */
export function choose(chosen) {
  Object.assign(choices, chosen);
  changed();
}
