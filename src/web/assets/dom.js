// Building the page. Strings only ever become text nodes and attribute values, never markup.

import { choices, choose } from "./state.js";

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Attributes
 */

/** @template {HTMLElement | SVGElement} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Child[]} children */
function present(children) {
  return children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes | string} attributes or just the class @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const named = typeof attributes === "string" ? { class: attributes || null } : attributes;
  return build(document.createElement(tag), named, children);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Changes only what differs, so that focus, selection and scrolling outlast an update. An element with an id stays
 * the same element when others come and go around it; the rest are matched by position.
 * @param {Element} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  const nodes = present(children);
  const follows = parent.matches(".tail") && parent.scrollHeight - parent.scrollTop < parent.clientHeight + 40;
  const ids = new Set(nodes.map(idOf));
  for (const old of [...parent.children]) if (old.id && !ids.has(old.id)) old.remove();
  const named = new Map([...parent.children].map((old) => [old.id, old]));
  nodes.forEach((node, index) => {
    const here = parent.childNodes[index] ?? null;
    const old = idOf(node) ? named.get(idOf(node)) : idOf(here) ? null : here;
    if (old instanceof Element && node instanceof Element && old.tagName === node.tagName) {
      if (old !== here) parent.insertBefore(old, here);
      update(old, node);
    } else if (!old?.isEqualNode(node)) {
      parent.insertBefore(node, here);
      old?.remove();
      if (node instanceof Element) for (const tail of [node, ...node.querySelectorAll(".tail")]) toEnd(tail);
    }
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild?.remove();
  if (follows) toEnd(parent);
}

/** @param {?Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

/** @param {Element} element */
function toEnd(element) {
  if (element.matches(".tail")) element.scrollTop = element.scrollHeight;
}

/** @param {Element} old @param {Element} node */
function update(old, node) {
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old instanceof HTMLElement && node instanceof HTMLElement) old.onclick = node.onclick;
  fill(old, ...node.childNodes);
}

/** @type {Record<string, string>} */
const TONES = {
  good: "done passed approve committed up",
  busy: "running draft begun",
  warn: "waiting paused limit stopped",
  ask: "needs_answers needs_approval override",
  bad: "interrupted blocked failed reject silent suspect",
};

/** @param {string} word */
export function tone(word) {
  return Object.keys(TONES).find((name) => TONES[name].split(" ").includes(word)) ?? "plain";
}

/** @param {string} word */
export function badge(word, label = word.replaceAll("_", " ")) {
  return h("span", `badge ${tone(word)}`, label);
}

/** @param {string} title @param {Child} aside @param {Child[]} children */
export function card(title, aside, ...children) {
  return h("section", "card", h("div", "card-head", h("h2", "", title), aside), ...children);
}

/** @param {string} text */
export function empty(text) {
  return h("p", "empty", ...commands(text));
}

/** Labelled values, without those that are missing. @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h("dl", "", ...pairs.flatMap(([label, value]) => (value ? [h("dt", "", label), h("dd", "", value)] : [])));
}

/** Sets what is in backticks as code. @param {string} text */
export function commands(text) {
  return text.split("`").map((piece, index) => (index % 2 ? h("code", "", piece) : piece));
}

/** The first rows of a list, and a button for more. @template T @param {T[]} items @param {(item: T) => Node} row */
export function rows(items, row) {
  const more = items.length - choices.rows;
  const onclick = () => choose({ rows: choices.rows + 200 });
  return h(
    "div",
    "",
    h("ul", "rows", ...items.slice(0, choices.rows).map(row)),
    more > 0 && h("button", { type: "button", class: "more", onclick }, `Show more (${more} left)`),
  );
}

/** @template T @param {string} label @param {[string, T][]} options @param {T} chosen @param {(value: T) => void} pick */
export function segments(label, options, chosen, pick) {
  const buttons = options.map(([name, value]) =>
    h("button", { type: "button", "aria-pressed": String(value === chosen), onclick: () => pick(value) }, name),
  );
  return h("div", { class: "segments", role: "group", "aria-label": label }, ...buttons);
}

const TIME = new Intl.DateTimeFormat([], { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const DATE = new Intl.DateTimeFormat([], {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

/** The time if it is today's, else the date too. @param {string | number} at */
export function clock(at) {
  const date = new Date(at);
  return (date.toDateString() === new Date().toDateString() ? TIME : DATE).format(date);
}

/** @param {string} at */
export function when(at) {
  return h("time", { datetime: at }, clock(at));
}

/** @param {number} ms */
export function duration(ms) {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return `${Math.floor(ms / 1000)}s`;
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** @param {number} usd */
export const dollars = (usd) => `$${usd.toFixed(2)}`;
/** @param {number} count */
export const compact = (count) => count.toLocaleString("en", { notation: "compact" }).replace("K", "k");
