// The form of each order. The executor checks every order, whatever a form allows.

import { request } from "./api.js";
import { diff } from "./diff.js";
import { h } from "./dom.js";
import { whole } from "./state.js";
import { message } from "./widgets.js";

/** @import { Form } from "./dialog.js" */
/** @import { Question, Run } from "./types.js" */

/** @param {string} label @param {Node} input */
const field = (label, input) => h("label", "", label, input);
const reason = () => field("Reason, for the vote log", h("input", { name: "reason", autocomplete: "off" }));
/** @param {string} label */
const words = (label, text = "") => field(label, h("textarea", { name: "text", rows: 4, required: true }, text));

/** @param {string} label @param {string} name @param {[string, unknown][]} options What is shown, and what is sent. */
function select(label, name, options) {
  const entries = options.map(([text, value]) => h("option", { value: JSON.stringify(value) }, text));
  return field(label, h("select", { name }, ...entries));
}

/** @param {object} power @returns {Form["order"]} */
const ordering = (power) => (value) => ({ order: { power, reason: value("reason") } });

/** @type {Form["order"]} */
const chosen = (value) => ({ order: { ...JSON.parse(value("choice")), reason: value("reason") } });

/** @returns {[string, unknown][]} */
export function checkpoints() {
  return (whole()?.stories ?? [])
    .filter((story) => story.state === "done" && story.commit)
    .reverse()
    .map(({ id, title }) => [`Back to ${id}: ${title}`, { power: { action: "rollback", to: { checkpoint: id } } }]);
}

/** @param {Run} run @param {object} power @returns {[string, unknown][]} */
function ofAttempts(run, power) {
  const attempts = run.active.filter((active) => active.attempt);
  if (attempts.length === 0 && !run.ended) return [["The attempt in flight", { power }]];
  return attempts.map(({ story, attempt }) => [`Attempt ${attempt} at ${story ?? "the task"}`, { power, story }]);
}

/** @returns {Form} */
export function guide() {
  const open = (whole()?.stories ?? []).filter((story) => story.state !== "done");
  /** @type {[string, unknown][]} */
  const stories = open.map(({ id, title }) => [`${id}: ${title}`, id]);
  const now = h("input", { type: "checkbox", name: "now" });
  return {
    title: "Guide the agent",
    about: "Its next turns will be told this, until you remove it.",
    verb: "Send",
    fields: [
      words("Guidance"),
      stories.length > 0 && select("For", "story", [["The whole run", null], ...stories]),
      h("label", "choice", now, "Start the turn in flight again with it"),
    ],
    order: (value) => ({
      guide: { text: value("text"), story: JSON.parse(value("story") || "null"), now: Boolean(value("now")) },
    }),
  };
}

/** @param {Run} run @returns {Form} */
export const kill = (run) => ({
  title: "Kill the attempt?",
  about: "The agent is ended and the attempt counts as a failure. The run goes on from the work so far.",
  verb: "Kill",
  isDestructive: true,
  fields: [select("Attempt", "choice", ofAttempts(run, { action: "kill" })), reason()],
  order: chosen,
});

/** @param {Run} run @returns {Form} */
export const rollback = (run) => ({
  title: "Roll back?",
  about: "What is undone is saved, and later stories are reopened. Your own commits stay.",
  verb: "Roll back",
  isDestructive: true,
  fields: [
    select("What", "choice", [...ofAttempts(run, { action: "rollback", to: "attempt" }), ...checkpoints()]),
    reason(),
  ],
  order: chosen,
});

/** @returns {Form} */
export const stop = () => ({
  title: "Stop the run?",
  about: "Its agents are ended. Its work stays, and it can be resumed.",
  verb: "Stop",
  isDestructive: true,
  fields: [reason()],
  order: ordering({ action: "stop" }),
});

/** @param {string} story @returns {Form} */
export const drop = (story) => ({
  title: `Drop ${story}?`,
  about: "The story is given up, and reverted if it was done. Its work is saved.",
  verb: "Drop",
  isDestructive: true,
  fields: [reason()],
  order: ordering({ action: "drop", story }),
});

/** @param {string} story @returns {Form} */
export const retry = (story) => ({
  title: `Reopen ${story}?`,
  about: "The run goes on, and the story is tried again.",
  verb: "Reopen",
  fields: [reason()],
  order: ordering({ action: "resume", retry: story }),
});

/** @param {import("./types.js").VoteRow} vote @returns {Form} */
export const undo = ({ id, action }) => ({
  title: `Undo the ${action}?`,
  about: "It is taken back, and all that came after it is kept.",
  verb: "Undo",
  isDestructive: true,
  fields: [reason()],
  order: ordering({ action: "rollback", to: { before: id } }),
});

/** @param {import("./types.js").Item} [finding] @returns {Form} */
export const repair = (finding) => ({
  title: "Start a repair",
  about: "An agent follows these instructions, and its work goes through the gates. A run that has ended goes on.",
  verb: "Repair",
  draft: finding?.id,
  context: finding && message(finding.text),
  fields: [words("Instructions", finding?.instructions ?? "")],
  order: (value) => ({ repair: { instructions: value("text"), item: finding?.id } }),
});

/** @param {string} story @param {string} question @returns {Form} */
export const answer = (story, question) => ({
  title: `Answer ${story}`,
  about: "The story is reopened, with its draft and your answer.",
  verb: "Send",
  context: message(question),
  fields: [words("Your answer")],
  order: (value) => ({ answer_story: { story, text: value("text") } }),
  fallback: { verb: "Send it as guidance", order: (value) => ({ guide: { text: value("text"), story, now: false } }) },
});

/** Answers a run that has no stories. @param {string} question @returns {Form} */
export const answerTask = (question) => ({
  title: "Answer the agent",
  about: "The run goes on, and its agent is told your answer.",
  verb: "Send",
  context: message(question),
  fields: [words("Your answer")],
  order: (value) => ({ order: { power: { action: "resume" }, reason: value("text") } }),
});

/** @param {string} run @param {string} story @param {string} why @returns {Form} */
export const accept = (run, story, why) => ({
  title: `Accept the work on ${story}?`,
  about: "It is taken as it is, with its changes to tests. The gates must still pass.",
  verb: "Accept",
  subject: async () => {
    const patch = await request(`runs/${run}/stories/${encodeURIComponent(story)}/set-aside`);
    return h("div", "stack", message(why), diff(patch));
  },
  fields: [reason()],
  order: (value) => ({ accept: { story, reason: value("reason") } }),
});

/** Answers a planner's questions or, if it has none, has its plan revised. @param {Question[]} questions @returns {Form} */
export const answerPlanner = (questions) => ({
  title: questions.length ? "Answer the questions" : "Ask for changes",
  about: questions.length ? "The plan will be written from your answers." : "The plan will be revised.",
  verb: "Send",
  fields: [
    ...questions.map(question),
    field("In your own words", h("textarea", { name: "text", rows: 3, required: questions.length === 0 })),
  ],
  order: (value) => {
    const letters = questions.map((_, index) => `${index + 1}${value(`question-${index}`)}`);
    // The full stop keeps words such as "3D" from being read as one more choice.
    return { answer: `${letters.length ? `${letters.join(" ")}. ` : ""}${value("text")}`.trim() };
  },
});

/** @param {Question} question @param {number} index */
function question({ text, options, default: defaultLetter }, index) {
  const radios = options.map(({ letter, text }) =>
    h(
      "label",
      "choice",
      h("input", { type: "radio", name: `question-${index}`, value: letter, checked: letter === defaultLetter }),
      h("span", "", text),
    ),
  );
  return h("fieldset", "", h("legend", "", text), ...radios);
}

/** @returns {Form} */
export const approve = () => ({
  title: "Approve the plan?",
  about: "Work begins on the plan as its files now stand, and its gates will be run.",
  verb: "Approve",
  fields: [],
  order: () => "approve",
});
