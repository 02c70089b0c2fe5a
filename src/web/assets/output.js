// What each agent and gate wrote.

import { address } from "./api.js";
import { h } from "./dom.js";
import { heldSteps, log } from "./log.js";
import { href, parts, route } from "./state.js";
import { when } from "./time.js";
import { badge, card, cutNote, empty, linkRow, masterDetail, notFound, rows, withPast } from "./widgets.js";

/** @param {import("./types.js").Run} run */
export function output(run) {
  return withPast((past) => {
    const steps = past.steps.filter((step) => step.step !== "vote").reverse();
    const { item } = route();
    if (!item && steps.length === 0) return [empty("No step has started yet.")];
    // With no step named, the view goes from one to the next, unless the reader is in the middle of one.
    const id = Number(item || (heldSteps()[0] ?? steps[0].id));
    const list = rows("steps", steps, ({ id: own, story, title, step, from, to, took, failed }) =>
      linkRow(
        href("output", own),
        own === id,
        h(
          "div",
          "",
          story && h("b", "", story),
          ` ${step}`,
          h("p", "dim", when(from), took && ` · ${took}`, title && ` · ${title}`),
        ),
        failed ? badge("failed") : !to && badge("running"),
      ),
    );
    const total = past.whole?.steps ?? 0;
    const step = steps.find((step) => step.id === id);
    const isTooOld = total !== past.steps.length && id > 0 && id < past.steps[0]?.id;
    const isLive = parts.output?.some((output) => output.id === id);
    const plain = h("a", { href: address(`runs/${run.card.id}/logs/${id}`), target: "_blank" }, "As plain text");
    const open =
      step || isTooOld || isLive
        ? card(
            step ? `${step.story ?? ""} ${step.step}` : `Step ${id}`,
            h("div", "buttons", isLive && badge("running", "live"), plain),
            log(run, id),
          )
        : notFound(`This run has no step ${item}.`);
    return [masterDetail(id, open, card("Steps", null, list, cutNote(past.steps.length, total, "ralph events")))];
  });
}
