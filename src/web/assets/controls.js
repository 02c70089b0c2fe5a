// The buttons that steer a run.

import { targetOf } from "./api.js";
import { openForm, order } from "./dialog.js";
import { h, keyed } from "./dom.js";
import * as forms from "./forms.js";
import { href } from "./state.js";
import { button, card } from "./widgets.js";

/** @import { Run } from "./types.js" */

/** @param {Run} run @param {string} label @param {() => import("./dialog.js").Form} form */
export function formButton(run, label, form, kind = "") {
  return keyed(
    `do-${label}`.replaceAll(" ", "-"),
    button(label, () => openForm(targetOf(run), form()), kind),
  );
}

/** Each button keeps its place until the run is done, so that none comes under a finger. @param {Run} run */
export function controls(run) {
  const { state } = run.card;
  const isAsking = state.startsWith("needs_");
  const repair = formButton(run, "Repair", forms.repair);
  const rollback = formButton(run, "Roll back", () => forms.rollback(run), "risky");
  const stop = formButton(run, "Stop", forms.stop, "risky");
  const canRollBack = !run.ended || forms.checkpoints().length > 0;
  if (state === "done") return [repair, canRollBack && rollback];
  if (isAsking) return [stop];
  /** @param {"pause" | "resume"} action @param {string} label */
  const direct = (action, label, kind = "") =>
    keyed(
      `do-${label}`,
      button(label, () => order(targetOf(run), action), kind),
    );
  /** @type {[HTMLElement, boolean][]} */
  const slots = [
    [direct("pause", "Pause"), state === "running" || state === "waiting"],
    [direct("resume", "Resume", "primary"), state !== "running"],
    [formButton(run, "Guide", forms.guide), true],
    [rollback, canRollBack],
    [formButton(run, "Kill", () => forms.kill(run), "risky"), !run.ended],
    [stop, !run.ended],
  ];
  // Unlike `disabled`, this leaves the focus on a button that has just been pressed.
  for (const [slot, applies] of slots) if (!applies) slot.ariaDisabled = "true";
  return slots.map(([slot]) => slot);
}

/** A planning run's questions, or its request for approval. @param {Run} run */
export function planRequest(run) {
  const respond = () => forms.answerPlanner(run.questions);
  if (run.card.state === "needs_answers") {
    const questions = run.questions.map(({ text }) => h("li", "", text));
    return card(
      "The plan needs your answers",
      formButton(run, "Answer", respond, "primary"),
      h("ol", "", ...questions),
    );
  }
  if (run.card.state !== "needs_approval") return null;
  const buttons = h(
    "div",
    "buttons",
    formButton(run, "Ask for changes", respond),
    formButton(run, "Approve", forms.approve, "primary"),
  );
  const gates = run.gates_to_approve.map(({ name, command }) => h("p", "", `Gate ${name}: `, h("code", "", command)));
  const files = run.to_approve.map((file, index) => h("p", "", "Read ", h("a", { href: href("plan", index) }, file)));
  return card("The plan needs your approval", buttons, ...files, ...gates);
}
