// Requests to `ralph web`, and its feed.

import { changed, parts, route } from "./state.js";

/** @type {(keyof typeof parts)[]} */
const RUN_PARTS = ["run", "output", "votes", "patrols", "past"];
const SHARED_PARTS = ["runs", "inbox", "queue", "seen", "daemons", "trouble"];
const RECONNECT_MS = 2000;
const DOCUMENTS_KEPT = 20;
const UNREACHABLE = "`ralph web` cannot be reached. Runs go on without it.";

/** @param {string} path */
export function address(path) {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  return `api/${path}?token=${encodeURIComponent(token)}`;
}

/** @param {string} path @param {RequestInit} [options] */
export async function request(path, options) {
  const response = await fetch(address(path), options).catch(() => Promise.reject(new Error(UNREACHABLE)));
  const text = await response.text();
  if (!response.ok) throw new Error(text || response.statusText);
  return text;
}

/** Gives an order that has no body. @param {string} path @returns {Promise<import("./types.js").Effect>} */
export async function post(path) {
  return JSON.parse(await request(path, { method: "POST" }));
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @type {EventSource | undefined} */
let feed;

/** Follows what the address names. A hidden page disconnects, since a browser has few connections. */
export function follow() {
  feed?.close();
  feed = undefined;
  const { page, run } = route();
  if (run !== parts.run?.card.id) for (const part of RUN_PARTS) delete parts[part];
  if (document.hidden) return;
  const path = page !== "run" ? "inbox/feed" : run ? `runs/${encodeURIComponent(run)}/feed` : "feed";
  const source = new EventSource(address(path));
  feed = source;
  for (const part of [...RUN_PARTS, ...SHARED_PARTS]) {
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
    delete parts.daemons;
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
 * A run as the page shows it: up to the record `seq`, and perhaps with a plan that is up for approval.
 * @typedef {{run: string, seq: number | undefined, hasPlan: boolean}} Target
 */

/** @param {import("./types.js").Run} run @returns {Target} */
export function targetOf({ card, seq, to_approve }) {
  return { run: card.id, seq, hasPlan: to_approve.length > 0 };
}

/**
 * Returns a function that gives an order, which holds only for the run and its plan as they are now.
 * @param {Target} target @returns {(order: unknown) => Promise<import("./types.js").Effect>}
 */
export function controlOf({ run, seq, hasPlan }) {
  const digest = hasPlan ? request(`runs/${run}/digest`) : Promise.resolve("");
  // Its failure is reported with the order, if one is given.
  digest.catch(() => {});
  return async (order) => {
    const headers = { "ralph-seen": String(seq ?? ""), "ralph-plan": await digest };
    return JSON.parse(await request(`runs/${run}/control`, { method: "POST", headers, body: JSON.stringify(order) }));
  };
}
