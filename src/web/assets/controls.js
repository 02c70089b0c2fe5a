// The operator's orders. Hiding a button is only a convenience: the executor checks every order.

import { controlOf, explain } from "./api.js";
import { byId, card, commands, h } from "./dom.js";
import { href, parts } from "./state.js";

/** @import { Run } from "./state.js" */
/**
 * @typedef {object} Form
 * @property {string} title
 * @property {string} about
 * @property {string} verb
 * @property {boolean} [isDestructive]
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

/** Opens a form that confirms an order. A refusal is shown in the form, which keeps what was typed. @param {Run} run @param {Form} form */
function openForm(run, { title, about, verb, isDestructive, fields, order }) {
  // However long the dialog stays open, it is about what was on the page when it opened.
  const control = controlOf(run);
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  const refusal = h("p", { class: "bad", role: "alert" });
  const submit = h("button", { type: "submit", class: isDestructive ? "danger" : "primary" }, verb);
  const cancel = h("button", { type: "button", autofocus: isDestructive, onclick: () => dialog.close() }, "Cancel");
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
    isDestructive: true,
    fields: [select("Attempt", ofAttempts(run, { action: "kill" })), reason()],
    order: chosen,
  }),
  rollback: (run) => ({
    title: "Roll back?",
    about: "What is undone is saved, and later stories are reopened. Your own commits stay.",
    verb: "Roll back",
    isDestructive: true,
    fields: [select("What", [...ofAttempts(run, { action: "rollback", to: "attempt" }), ...checkpoints()]), reason()],
    order: chosen,
  }),
  stop: () => ({
    title: "Stop the run?",
    about: "Its agents are ended. Its work stays, and it can be resumed.",
    verb: "Stop",
    isDestructive: true,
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
      const letters = run.questions.map((_, index) => `${index + 1}${value(`question-${index}`)}`);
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

/** @param {import("./state.js").Question} question @param {number} index */
function question({ text, options, default: defaultLetter }, index) {
  const radios = options.map(({ letter, text }) =>
    h(
      "label",
      "",
      h("input", { type: "radio", name: `question-${index}`, value: letter, checked: letter === defaultLetter }),
      text,
    ),
  );
  return h("fieldset", "", h("legend", "", text), ...radios);
}

/** @param {Run} run @param {string} name @param {string} label */
function formButton(run, name, label, kind = "") {
  return h("button", { type: "button", id: name, class: kind, onclick: () => openForm(run, FORMS[name](run)) }, label);
}

/** The buttons stay between steps, so that none moves under a finger. @param {Run} run */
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
    state !== "done" && !isAsking && formButton(run, "guide", "Guide"),
    (!run.ended || checkpoints().length > 0) && formButton(run, "rollback", "Roll back", "risky"),
    !run.ended && formButton(run, "kill", "Kill", "risky"),
    (!run.ended || isAsking) && formButton(run, "stop", "Stop", "risky"),
  ];
}

/** A planning run's questions, or its request for approval. @param {Run} run */
export function planRequest(run) {
  if (run.card.state === "needs_answers") {
    const questions = run.questions.map(({ text }) => h("li", "", text));
    return card(
      "The plan needs your answers",
      formButton(run, "answer", "Answer", "primary"),
      h("ol", "", ...questions),
    );
  }
  if (run.card.state !== "needs_approval") return null;
  const buttons = h(
    "div",
    "buttons",
    formButton(run, "answer", "Ask for changes"),
    formButton(run, "approve", "Approve", "primary"),
  );
  const gates = run.gates_to_approve.map(({ name, command }) => h("p", "", `Gate ${name}: `, h("code", "", command)));
  const files = run.to_approve.map((file, index) => h("p", "", "Read ", h("a", { href: href("plan", index) }, file)));
  return card("The plan needs your approval", buttons, ...files, ...gates);
}
