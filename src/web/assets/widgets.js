// What the views are made of.

import { h, keyed } from "./dom.js";
import { choices, choose, parts } from "./state.js";

/** @import { Child } from "./dom.js" */

const FIRST_ROWS = 50;
const MORE_ROWS = 200;

/** @type {Record<string, string>} */
const TONES = {
  good: "done passed approve committed up",
  busy: "running draft begun",
  warn: "waiting paused limit stopped pause budget set_aside disputed rolled_back deadline stranded untrusted follow_ups_spent",
  ask: "needs_answers needs_approval override question approval",
  bad: "interrupted blocked failed reject silent suspect login setup member failing",
};

/** @param {string} word */
export function tone(word) {
  return Object.keys(TONES).find((name) => TONES[name].split(" ").includes(word)) ?? "plain";
}

/** @param {string} word */
export function badge(word, label = word.replaceAll("_", " ")) {
  return h("span", `badge ${tone(word)}`, label);
}

/** @param {string} label @param {(event: Event) => void} onclick */
export function button(label, onclick, kind = "") {
  return h("button", { type: "button", class: kind || null, onclick }, label);
}

/** @param {string} title @param {Child} aside @param {Child[]} children */
export function card(title, aside, ...children) {
  return h("section", "card", h("div", "card-head", h("h2", "", title), aside), ...children);
}

/** @param {string} text */
export function empty(text) {
  return h("p", "empty", text);
}

/** Labelled values, without those that are missing. @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h("dl", "", ...pairs.flatMap(([label, value]) => (value ? [h("dt", "", label), h("dd", "", value)] : [])));
}

/** The first of `items`, and a button for more. @template T @param {string} name @param {T[]} items @returns {[T[], Child]} */
export function firstOf(name, items, first = FIRST_ROWS) {
  const shown = choices.rows[name] ?? first;
  const more = () => choose({ rows: { ...choices.rows, [name]: shown + MORE_ROWS } });
  const left = items.length - shown;
  return [items.slice(0, shown), left > 0 && keyed(`more-${name}`, button(`Show more (${left} left)`, more, "more"))];
}

/** @template T @param {string} name @param {T[]} items @param {(item: T) => Node} row */
export function rows(name, items, row, first = FIRST_ROWS) {
  const [shown, more] = firstOf(name, items, first);
  return h("div", "", h("ul", "rows", ...shown.map(row)), more);
}

/** Says that the page has only part of a list, if it has. @param {number} shown @param {number} total @param {string} command */
export function cutNote(shown, total, command) {
  return total > shown && h("p", "note", `The page has ${shown} of ${total}. \`${command}\` has them all.`);
}

/** @template T @param {string} label @param {[string, T][]} options @param {T} chosen @param {(value: T) => void} pick */
export function segments(label, options, chosen, pick) {
  const buttons = options.map(([name, value]) =>
    h("button", { type: "button", "aria-pressed": String(value === chosen), onclick: () => pick(value) }, name),
  );
  return h("div", { class: "segments", role: "group", "aria-label": label }, ...buttons);
}

/** @param {import("./api.js").Fetched} document @param {(text: string) => Element} draw */
export function loaded({ text, error }, draw) {
  if (error) return empty(error);
  return text === undefined ? empty("Loading…") : draw(text);
}

export const readingJournal = () => empty("Reading the journal…");

/** The journal of a long run comes after the rest. @param {(past: import("./types.js").Past) => Child[]} draw */
export function withPast(draw) {
  const { past } = parts;
  if (!past) return [readingJournal()];
  return "error" in past ? [empty(past.error)] : draw(past);
}

/** A row that opens an item. @param {string} link @param {boolean} isOpen @param {Child[]} children */
export function linkRow(link, isOpen, ...children) {
  return h("li", { id: `to${link}` }, h("a", { href: link, "aria-current": isOpen && "true" }, ...children));
}

/**
 * A list, and beside it the item that is open. On a phone the item comes first.
 * @param {string | number} key The item's @param {Element} item @param {Child[]} lists
 */
export function masterDetail(key, item, ...lists) {
  const open = h("div", { id: "item", tabindex: -1 }, keyed(`item-${key}`, item));
  return h("div", "split", h("div", "stack list", ...lists), open);
}

/** Stands for what a link names, if that is not there. Nothing else is shown in its place. @param {string} why */
export function notFound(why) {
  return card("Not found", null, empty(why));
}

/** An agent's or a person's text, with its fenced code set apart. @param {string} text */
export function message(text) {
  const pieces = text.trim().split(/^ {0,3}```.*\n([\s\S]*?)\n {0,3}```[ \t]*$/m);
  const blocks = pieces.map((piece, index) =>
    index % 2 ? h("pre", { tabindex: 0 }, piece) : piece.trim() && h("p", "prose", piece.replace(/^\n+|\n+$/g, "")),
  );
  return h("div", "message", ...blocks);
}
