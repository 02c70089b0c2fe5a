// Giving an order, at once or through a form. What was typed into a form is kept until it has been taken.

import { controlOf, explain } from "./api.js";
import { byId, fill, h } from "./dom.js";
import { forgetDraft, keepDraft } from "./drafts.js";
import { button } from "./widgets.js";

/** @import { Target } from "./api.js" */
/** @typedef {(value: (field: string) => string) => unknown} Order */
/**
 * @typedef {object} Form
 * @property {string} title
 * @property {string} [draft] Tells its draft from those of other forms with this title.
 * @property {string} about
 * @property {string} verb
 * @property {boolean} [isDestructive]
 * @property {() => Promise<Node>} [subject] Fetches what has to be seen before the order can be given.
 * @property {Node} [context] What the form is about.
 * @property {import("./dom.js").Child[]} fields
 * @property {Order} order
 * @property {{verb: string, order: Order}} [fallback] What else can be done with the text, if the order is refused.
 */

const TOAST_MS = 6000;
let toastTimer = 0;

/** @param {string} text */
function toast(text, kind = "") {
  fill(byId("toast"), h("p", kind, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), TOAST_MS);
}

/** The requests that have not been answered yet. @type {Set<string>} */
const pending = new Set();

/** Sends a request, unless the same is on its way, and shows the reply. @param {string} name @param {() => Promise<string>} send */
export async function sendOnce(name, send) {
  if (pending.has(name)) return;
  pending.add(name);
  await send().then(toast, (error) => toast(explain(error), "failure"));
  pending.delete(name);
}

/** Gives an order that needs no confirmation. @param {Target} target @param {"pause" | "resume"} action */
export function order(target, action) {
  sendOnce(`${target.run} ${action}`, async () => (await controlOf(target)({ order: { power: { action } } })).done);
}

/** Opens a form that confirms an order to a run. @param {Target} target @param {Form} spec */
export function openForm(target, spec) {
  // However long the dialog stays open, it is about what was on the page when it opened.
  openFormFor(target.run, controlOf(target), spec);
}

/**
 * Opens a form whose order goes to `control`. A refusal is shown in the form.
 * @param {string} id Of what the order is about @param {ReturnType<typeof controlOf>} control @param {Form} spec
 */
export function openFormFor(id, control, spec) {
  const { title, about, verb, isDestructive, subject, context, fields, order, fallback } = spec;
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  const draft = `${id} ${title} ${spec.draft ?? ""}`;
  const shown = h("div", "subject", context ?? (subject && h("p", "empty", "Loading…")));
  const refusal = h("div", { class: "refusal", role: "alert" });
  const submit = h("button", { type: "submit", class: isDestructive ? "danger" : "primary" }, verb);
  const cancel = button("Cancel", () => dialog.close());
  const heading = h("h2", { id: "dialog-title", tabindex: -1 }, title);
  const buttons = h("div", "buttons", cancel, submit);
  const form = h("form", {}, heading, h("p", "dim", about), shown, ...fields, refusal, buttons);

  /** @param {Order} order */
  async function send(order) {
    if (submit.ariaDisabled) return;
    const values = new FormData(form);
    submit.ariaDisabled = "true";
    try {
      const effect = await control(order((field) => String(values.get(field) ?? "")));
      forgetDraft(draft);
      toast(effect.done);
      if (form.isConnected) dialog.close();
    } catch (error) {
      const instead = fallback && button(fallback.verb, () => send(fallback.order));
      refusal.replaceChildren();
      fill(refusal, h("p", "", explain(error)), instead);
      if (form.isConnected && dialog.open) buttons.scrollIntoView({ block: "nearest" });
      else toast(explain(error), "failure");
    }
    submit.ariaDisabled = null;
  }
  form.onsubmit = (event) => {
    event.preventDefault();
    send(order);
  };
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  };
  if (subject) {
    submit.ariaDisabled = "true";
    subject().then(
      (node) => {
        shown.replaceChildren(node);
        submit.ariaDisabled = null;
      },
      (error) => fill(shown, h("p", { class: "bad", role: "alert" }, explain(error))),
    );
  }
  keepDraft(form, draft);
  // What has to be read is read from its start, and Enter must not confirm it unseen.
  const first = subject ? heading : isDestructive ? cancel : form.querySelector("input, textarea");
  (first ?? cancel).setAttribute("autofocus", "");
  dialog.className = subject || context ? "wide" : "";
  dialog.replaceChildren(form);
  dialog.showModal();
  dialog.scrollTop = 0;
}
