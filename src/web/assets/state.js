// What the server has sent, and where in the page the reader is.

/** @type {import("./types.js").Parts} */
export const parts = {};

const defaults = () => ({
  /** How far back the timeline reaches, in milliseconds. */
  range: Number.POSITIVE_INFINITY,
  outcome: "",
  storyState: "",
  showsSource: false,
  /** The item that a view opened by itself. It stays open when newer ones come. */
  opened: "",
  /** How many rows of each long list are shown. @type {Record<string, number>} */
  rows: {},
  /** The long texts that have been unfolded. @type {string[]} */
  unfolded: [],
});

/** What the reader has chosen, beside the address. It holds for one view of one run. */
export const choices = defaults();

export function forgetChoices() {
  Object.assign(choices, defaults());
}

/** @param {string} piece */
function decode(piece) {
  try {
    return decodeURIComponent(piece);
  } catch {
    return piece;
  }
}

/** The address after `#` is `inbox`, `queue`, `runs` or `run/view/item`. With no run before the slash, it is the newest. */
export function route() {
  const [run = "", view, item = ""] = location.hash.slice(1).split("/").map(decode);
  if (["inbox", "queue", "runs"].includes(run) || (!run && view === undefined)) {
    return { page: run || "inbox", run: "", view: "", item: "" };
  }
  return { page: "run", run, view: view || "overview", item };
}

/** @param {string} view @param {string | number} [item] */
export function href(view, item, run = parts.run?.card.id ?? route().run) {
  return `#${run}/${view}${item === undefined ? "" : `/${encodeURIComponent(item)}`}`;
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

/** What needs the run's whole journal, once that has been read. */
export function whole() {
  return parts.past && "whole" in parts.past ? parts.past.whole : null;
}
