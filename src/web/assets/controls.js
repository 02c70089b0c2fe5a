// The operator's orders. Which are offered is only a convenience: the executor judges each.

import { controlOf, explain } from "./api.js";
import { byId, card, commands, h } from "./dom.js";
import { href, parts } from "./state.js";

/** @import { Run } from "./state.js" */
/**
 * @typedef {object} Form
 * @property {string} title
 * @property {string} about
 * @property {string} verb
 * @property {boolean} [destroys]
 * @property {Node[]} fields
 * @property {(value: (field: string) => string) => unknown} order
 */

const TOAST_MS = 6000;
let toastTimer = 0;

/** @param {string} text */
function toast(text, kind = "") {
  byId("toast").replaceChildren(h("p", kind, ...commands(text)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/** @param {Run} run @param {string} action */
async function order(run, action) {
  try {
    toast((await controlOf(run)({ order: { power: { action } } })).done);
  } catch (error) {
    toast(explain(error), "failure");
  }
}

/** Asks first. A refusal is shown in the form, which keeps what was typed. @param {Run} run @param {Form} form */
function ask(run, { title, about, verb, destroys, fields, order }) {
  // However long the dialog stays open, it is about what was on the page when it opened.
  const control = controlOf(run);
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  const refusal = h("p", { class: "bad", role: "alert" });
  const submit = h("button", { type: "submit", class: destroys ? "danger" : "primary" }, verb);
  const cancel = h("button", { type: "button", autofocus: destroys, onclick: () => dialog.close() }, "Cancel");
  const heading = h("h2", { id: "dialog-title" }, title);
  const form = h("form", {}, heading, h("p", "dim", about), ...fields, refusal, h("div", "buttons", cancel, submit));
  form.onsubmit = async (event) => {
    event.preventDefault();
    const values = new FormData(form);
    submit.disabled = true;
    try {
      const effect = await control(order((field) => String(values.get(field) ?? "")));
      toast(effect.done);
      if (form.isConnected) dialog.close();
    } catch (error) {
      if (form.isConnected && dialog.open) refusal.replaceChildren(...commands(explain(error)));
      else toast(explain(error), "failure");
    }
    submit.disabled = false;
  };
  dialog.replaceChildren(form);
  dialog.showModal();
}

/** @param {string} label @param {Node} input */
const field = (label, input) => h("label", "", label, input);
const reason = () => field("Reason, for the vote log", h("input", { name: "reason", autocomplete: "off" }));

/** @param {string} label @param {[string, unknown][]} options Each is what is shown, and what is sent. */
function select(label, options) {
  const entries = options.map(([text, value]) => h("option", { value: JSON.stringify(value) }, text));
  return field(label, h("select", { name: "choice" }, ...entries));
}

/** @returns {[string, unknown][]} */
function checkpoints() {
  const stories = parts.past && "whole" in parts.past ? (parts.past.whole?.stories ?? []) : [];
  return stories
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

/** @type {Form["order"]} */
const chosen = (value) => ({ order: { ...JSON.parse(value("choice")), reason: value("reason") } });

/** @type {Record<string, (run: Run) => Form>} */
const FORMS = {
  guide: () => ({
    title: "Guide the agent",
    about: "Its next turns will be told this.",
    verb: "Send",
    fields: [field("Guidance", h("textarea", { name: "text", rows: 5, required: true }))],
    order: (value) => ({ guide: value("text") }),
  }),
  kill: (run) => ({
    title: "Kill the attempt?",
    about: "The agent is ended and the attempt counts as a failure. The run goes on from the work so far.",
    verb: "Kill",
    destroys: true,
    fields: [select("Attempt", ofAttempts(run, { action: "kill" })), reason()],
    order: chosen,
  }),
  rollback: (run) => ({
    title: "Roll back?",
    about: "What is undone is saved, and later stories are reopened. Your own commits stay.",
    verb: "Roll back",
    destroys: true,
    fields: [select("What", [...ofAttempts(run, { action: "rollback", to: "attempt" }), ...checkpoints()]), reason()],
    order: chosen,
  }),
  stop: () => ({
    title: "Stop the run?",
    about: "Its agents are ended. Its work stays, and it can be resumed.",
    verb: "Stop",
    destroys: true,
    fields: [reason()],
    order: (value) => ({ order: { power: { action: "stop" }, reason: value("reason") } }),
  }),
  answer: (run) => ({
    title: run.questions.length ? "Answer the questions" : "Ask for changes",
    about: run.questions.length ? "The plan will be written from your answers." : "The plan will be revised.",
    verb: "Send",
    fields: [
      ...run.questions.map(question),
      field("In your own words", h("textarea", { name: "text", rows: 3, required: run.questions.length === 0 })),
    ],
    order: (value) => {
      const letters = run.questions.map((_, place) => `${place + 1}${value(`question-${place}`)}`);
      // The full stop keeps words such as "3D" from being read as one more choice.
      return { answer: `${letters.length ? `${letters.join(" ")}. ` : ""}${value("text")}`.trim() };
    },
  }),
  approve: () => ({
    title: "Approve the plan?",
    about: "Work begins on the plan as its files now stand, and its gates will be run.",
    verb: "Approve",
    fields: [],
    order: () => "approve",
  }),
};

/** @param {import("./state.js").Question} question @param {number} place */
function question({ text, options, default: usual }, place) {
  const radios = options.map(({ letter, text }) =>
    h(
      "label",
      "",
      h("input", { type: "radio", name: `question-${place}`, value: letter, checked: letter === usual }),
      text,
    ),
  );
  return h("fieldset", "", h("legend", "", text), ...radios);
}

/** @param {Run} run @param {string} name @param {string} label */
function opener(run, name, label, kind = "") {
  return h("button", { type: "button", id: name, class: kind, onclick: () => ask(run, FORMS[name](run)) }, label);
}

/** They do not come and go between steps, or they would move under a finger. @param {Run} run */
export function controls(run) {
  const { state } = run.card;
  const isAsking = state.startsWith("needs_");
  const canPause = state === "running" || state === "waiting";
  const canResume = state !== "running" && state !== "done" && !isAsking;
  /** @param {string} action @param {string} label @param {string} kind */
  const direct = (action, label, kind) =>
    h("button", { type: "button", name: action, class: kind, onclick: () => order(run, action) }, label);
  return [
    canResume && direct("resume", "Resume", "primary"),
    canPause && direct("pause", "Pause", ""),
    state !== "done" && !isAsking && opener(run, "guide", "Guide"),
    (!run.ended || checkpoints().length > 0) && opener(run, "rollback", "Roll back", "risky"),
    !run.ended && opener(run, "kill", "Kill", "risky"),
    (!run.ended || isAsking) && opener(run, "stop", "Stop", "risky"),
  ];
}

/** What a planning run wants from a person. @param {Run} run */
export function request(run) {
  if (run.card.state === "needs_answers") {
    const questions = run.questions.map(({ text }) => h("li", "", text));
    return card("The plan needs your answers", opener(run, "answer", "Answer", "primary"), h("ol", "", ...questions));
  }
  if (run.card.state !== "needs_approval") return null;
  const buttons = h(
    "div",
    "buttons",
    opener(run, "answer", "Ask for changes"),
    opener(run, "approve", "Approve", "primary"),
  );
  const gates = run.gates_to_approve.map(({ name, command }) => h("p", "", `Gate ${name}: `, h("code", "", command)));
  const files = run.to_approve.map((file, place) => h("p", "", "Read ", h("a", { href: href("plan", place) }, file)));
  return card("The plan needs your approval", buttons, ...files, ...gates);
}
