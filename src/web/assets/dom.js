// Building the page. Strings only ever become text nodes and attribute values, never markup.

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Attributes
 */

/** In these, a string is shown letter for letter. Anywhere else, what it has in backticks is set as code. */
const VERBATIM = ["pre", "code", "textarea"];
/** These can hold no element, so their backticks are dropped. */
const TEXT_ONLY = ["option", "title"];
const CODE = /(?<!`)`([^`\n]+)`(?!`)/g;

/** @param {string} text */
export function withoutBackticks(text) {
  return text.replace(CODE, "$1");
}

/** @param {Element} parent @param {Child[]} children @returns {Node[]} */
function nodesOf(parent, children) {
  return children.flatMap((child) => {
    if (!child) return [];
    if (typeof child !== "string") return [child];
    if (VERBATIM.includes(parent.localName)) return [new Text(child)];
    if (TEXT_ONLY.includes(parent.localName)) return [new Text(withoutBackticks(child))];
    return child.split(CODE).flatMap((piece, index) => {
      if (!piece) return [];
      return [index % 2 ? h("code", "", piece) : new Text(piece)];
    });
  });
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
export function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
  }
  element.append(...nodesOf(element, children));
  return element;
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

/** Gives an element the id by which `fill` knows it again. @template {Element} E @param {string} id @param {E} element */
export function keyed(id, element) {
  element.id = id;
  return element;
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
  const nodes = nodesOf(parent, children);
  const ids = new Set(nodes.map(idOf));
  for (const old of [...parent.children]) if (old.id && !ids.has(old.id)) old.remove();
  const named = new Map([...parent.children].map((old) => [old.id, old]));
  /** @type {?ChildNode} */
  let here = parent.firstChild;
  for (const node of nodes) {
    const old = idOf(node) ? named.get(idOf(node)) : idOf(here) ? null : here;
    // An element that is moved loses its scrolling, so what stands before it goes instead.
    while (old && here && here !== old && !idOf(here)) here = removeAndGoOn(here);
    const isKept = old instanceof Element ? node.nodeName === old.nodeName : old?.isEqualNode(node);
    if (old && isKept) {
      if (old === here) here = here.nextSibling;
      else parent.insertBefore(old, here);
      if (old instanceof Element && node instanceof Element) update(old, node);
    } else {
      parent.insertBefore(node, here);
      if (old && old === here) here = removeAndGoOn(old);
      else old?.remove();
    }
  }
  while (here) here = removeAndGoOn(here);
}

/** @param {ChildNode} node */
function removeAndGoOn(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/** @param {?Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

/** @param {Element} old @param {Element} node */
function update(old, node) {
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old instanceof HTMLElement && node instanceof HTMLElement) old.onclick = node.onclick;
  // A custom element looks after its own content.
  if (!old.localName.includes("-")) fill(old, ...node.childNodes);
}
