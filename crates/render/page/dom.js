// Building elements. Strings only ever become text nodes, so nothing in the data can be markup.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes))
    element.setAttribute(name, printable(String(value)));
  element.replaceChildren(
    ...children.flatMap((child) => (child ? [typeof child === "string" ? printable(child) : child] : [])),
  );
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {string} id
 * @param {Child[]} children
 */
function show(id, ...children) {
  return fill(byId(id), {}, children);
}

/** Each kind of row has a hue, and rows of one kind differ in shade. */
const SHADES = ["", "white 35%", "black 28%", "white 60%", "black 48%"];
/** @type {Map<string, string[]>} */
const rowsByKind = new Map();

/** @param {RowName} row */
function rowKey(row) {
  return JSON.stringify([row.class, row.name]);
}

/**
 * A row keeps the colour that it is first given, so ask for the largest rows first.
 * @param {RowName} row
 */
function colorOf(row) {
  const known = rowsByKind.get(row.kind) ?? [];
  rowsByKind.set(row.kind, known);
  if (!known.includes(rowKey(row))) known.push(rowKey(row));
  const shade = SHADES[known.indexOf(rowKey(row)) % SHADES.length];
  return shade ? `color-mix(in srgb, var(--${row.kind}), ${shade})` : `var(--${row.kind})`;
}

/**
 * @param {string} className
 * @param {string} color
 * @param {number} [share] of its container's width
 */
function patch(className, color, share) {
  const element = html("span", { class: className });
  element.style.background = color;
  if (share !== undefined) element.style.width = `${Math.min(Math.max(share, 0), 1) * 100}%`;
  return element;
}
