// Requests to `ralph web`, and its feed.

import { changed, parts } from "./state.js";

/** @type {(keyof typeof parts)[]} */
const RUN_PARTS = ["run", "output", "votes", "patrols", "past"];
const RECONNECT_MS = 2000;
const DOCUMENTS_KEPT = 20;
const UNREACHABLE = "`ralph web` cannot be reached. Runs go on without it.";

/** @param {string} path */
function address(path) {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  return `api/${path}?token=${encodeURIComponent(token)}`;
}

/** @param {string} path @param {RequestInit} [options] */
async function request(path, options) {
  const response = await fetch(address(path), options).catch(() => Promise.reject(new Error(UNREACHABLE)));
  const text = await response.text();
  if (!response.ok) throw new Error(text || response.statusText);
  return text;
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @type {EventSource | undefined} */
let feed;
let followed = "";

/** Follows a run, or with "" the newest. A hidden page disconnects, since a browser has few connections. */
export function follow(run = followed) {
  feed?.close();
  if (run !== followed && run !== parts.run?.card.id) {
    for (const part of RUN_PARTS) delete parts[part];
  }
  followed = run;
  if (document.hidden) return;
  const source = new EventSource(address(run ? `runs/${run}/feed` : "feed"));
  feed = source;
  for (const part of [...RUN_PARTS, "runs", "daemons", "trouble"]) {
    source.addEventListener(part, (event) => {
      Object.assign(parts, { [part]: JSON.parse(event.data) });
      changed();
    });
  }
  source.onerror = async () => {
    source.close();
    // An event source does not say why it failed, and a plain request does.
    const why = await request("").then(() => UNREACHABLE, explain);
    if (feed !== source) return;
    parts.trouble = why.includes("token") ? why : UNREACHABLE;
    changed();
    setTimeout(() => feed === source && follow(), RECONNECT_MS);
  };
}

/** @typedef {{version: string, text?: string, error?: string, loading: boolean}} Fetched */

/** @type {Map<string, Fetched>} */
const documents = new Map();

/**
 * Returns a document from the cache. It is fetched whenever `version` is new, and the page is then drawn again.
 * @param {string} path @param {string} [version] @returns {Fetched}
 */
export function fetched(path, version = "") {
  const known = documents.get(path);
  if (known && (known.loading || known.version === version)) return known;
  const entry = { ...known, version, loading: true };
  documents.delete(path);
  documents.set(path, entry);
  for (const old of [...documents.keys()].slice(0, -DOCUMENTS_KEPT)) documents.delete(old);
  request(path)
    .then(
      (text) => ({ text, error: undefined }),
      (error) => ({ error: explain(error) }),
    )
    .then((answer) => {
      Object.assign(entry, answer, { loading: false });
      changed();
    });
  return entry;
}

// A failure is shown until the reader moves on, and is then worth another try.
addEventListener("hashchange", () => {
  for (const [path, { error }] of documents) if (error) documents.delete(path);
});

/**
 * Returns a function that gives an order, which holds only for the run and its plan as they are now.
 * @param {import("./state.js").Run} run @returns {(order: unknown) => Promise<import("./state.js").Effect>}
 */
export function controlOf({ card: { id }, seq, to_approve: files }) {
  const digest = files.length > 0 ? request(`runs/${id}/digest`) : Promise.resolve("");
  // Its failure is reported with the order, if one is given.
  digest.catch(() => {});
  return async (order) => {
    const headers = { "ralph-seen": String(seq), "ralph-plan": await digest };
    return JSON.parse(await request(`runs/${id}/control`, { method: "POST", headers, body: JSON.stringify(order) }));
  };
}
