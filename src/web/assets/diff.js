// A patch, coloured.

import { h } from "./dom.js";
import { empty } from "./widgets.js";

const FEW_FILES = 3;

/** @param {string[]} names */
function fileChooser(names) {
  /** @param {Event} event */
  const onchange = ({ target }) => {
    if (!(target instanceof HTMLSelectElement)) return;
    target.closest(".patch")?.querySelectorAll(".diff .file")[target.selectedIndex]?.scrollIntoView();
  };
  return h(
    "select",
    { "aria-label": "Go to a file", onchange },
    ...names.map((name) => h("option", "", new Text(name))),
  );
}

/** @param {string} line @param {string} part Where in the patch the line is. */
function kindOf(line, part) {
  if (line.startsWith("diff --git ")) return "file";
  if (line.startsWith("[Cut: ")) return "cut";
  if (line.startsWith("@@")) return "hunk";
  if (part !== "hunk") return part === "file" ? "dim" : "";
  return { "+": "added", "-": "removed" }[line[0]] ?? "";
}

/** @param {string} text */
export function diff(text) {
  if (!text.trim()) return empty("No file was changed.");
  // Neighbouring lines of one kind share an element, which keeps a long diff light.
  /** @type {{kind: string, lines: string}[]} */
  const blocks = [];
  let part = "summary";
  for (const line of text.trimEnd().split("\n")) {
    const kind = kindOf(line, part);
    if (kind === "file" || kind === "hunk") part = kind;
    // The file's heading says the same.
    if (kind === "dim" && /^(index|---|\+\+\+) /.test(line)) continue;
    const shown = kind === "file" ? line.replace(/^diff --git a\/(.*) b\/\1$/, "$1") : line;
    const last = blocks.at(-1);
    if (last?.kind === kind && kind !== "file") last.lines += `\n${shown}`;
    else blocks.push({ kind, lines: shown });
  }
  const cut = blocks.at(-1)?.kind === "cut" ? blocks.pop() : undefined;
  const summary = blocks[0]?.kind === "" ? blocks.shift()?.lines.trimEnd().split("\n") : undefined;
  const totals = blocks.length > 0 && summary?.pop();
  // Git scales its bars for a wide terminal.
  const files = summary?.map((line) => line.trim().replace(/ [+-]+$/, "")) ?? [];
  const names = blocks.filter(({ kind }) => kind === "file").map(({ lines }) => lines);
  const spans = blocks.map(({ kind, lines }) => h("span", kind, new Text(lines)));
  return h(
    "div",
    "patch",
    h("div", "patch-head", totals && h("p", "dim", new Text(totals)), names.length > FEW_FILES && fileChooser(names)),
    files.length > 1 && h("pre", { class: "files", tabindex: 0, "aria-label": "Changed files" }, files.join("\n")),
    cut && h("p", "warning", "This is only the start of the diff. ", cut.lines),
    h("pre", { class: "diff", tabindex: 0, "aria-label": "Diff" }, ...spans),
  );
}
