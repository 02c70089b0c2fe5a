// What has been typed into a form, and not yet taken.

/** Returns the tab's storage, which outlasts a reload, or else a stand-in: a browser may forbid the use of it. */
function storage() {
  try {
    return sessionStorage;
  } catch {
    /** @type {Map<string, string>} */
    const kept = new Map();
    return { getItem: kept.get.bind(kept), setItem: kept.set.bind(kept), removeItem: kept.delete.bind(kept) };
  }
}

const drafts = storage();

/** Restores the form's draft, and saves it from now on. @param {HTMLFormElement} form @param {string} key */
export function keepDraft(form, key) {
  /** @type {(HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement)[]} */
  const fields = [...form.querySelectorAll("textarea"), ...form.querySelectorAll("input")];
  // A list of attempts is about one moment, unlike a list of stories.
  fields.push(...[...form.querySelectorAll("select")].filter((select) => select.name === "story"));
  const draft = JSON.parse(drafts.getItem(key) ?? "null");
  for (const field of draft ? fields : []) {
    if (field instanceof HTMLInputElement && field.type !== "text") field.checked = draft[field.name] === field.value;
    else field.value = draft[field.name] ?? field.value;
    if (field instanceof HTMLSelectElement && field.selectedIndex < 0) field.selectedIndex = 0;
  }
  form.oninput = () => drafts.setItem(key, JSON.stringify(Object.fromEntries(new FormData(form))));
}

/** @param {string} key */
export function forgetDraft(key) {
  drafts.removeItem(key);
}
