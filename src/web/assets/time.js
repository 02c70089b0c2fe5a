// Times, in the reader's zone.

import { h } from "./dom.js";

const TIME = new Intl.DateTimeFormat([], { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const DATE = new Intl.DateTimeFormat([], {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});
/** @type {[string, number][]} */
const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
];

/** The time if it is today's, else the date too. @param {string | number} at */
export function clock(at) {
  const date = new Date(at);
  return (date.toDateString() === new Date().toDateString() ? TIME : DATE).format(date);
}

/** @param {string} at */
export function when(at) {
  return h("time", { datetime: at }, clock(at));
}

/** @param {string} at */
export function dated(at) {
  return h("time", { datetime: at }, DATE.format(new Date(at)));
}

/** `in 5m`, `2h ago` @param {string} at */
export function relative(at) {
  const ahead = Date.parse(at) - Date.now();
  const [unit, length] = UNITS.find(([, length]) => Math.abs(ahead) >= length) ?? ["s", 1000];
  const span = `${Math.floor(Math.abs(ahead) / length)}${unit}`;
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}
