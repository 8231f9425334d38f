// Building elements. Strings only ever become text nodes, so nothing in the data can be markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, Scalar | null | undefined>} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes))
    if (value !== false && value !== null && value !== undefined)
      element.setAttribute(name, value === true ? "" : String(value));
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @type {(href: string, text: string, className?: string) => HTMLElement} */
export const link = (href, text, className) => html("a", { href, class: className }, text);

/** @type {(...children: Child[]) => HTMLElement} */
export const faint = (...children) => html("small", {}, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const row = (...children) => html("div", { class: "row" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const empty = (...children) => html("p", { class: "empty" }, ...children);

/** @param {string} status */
export const badge = (status) => html("span", { class: "badge", "data-status": status }, status);

/** @type {(title: string, about: Child, ...actions: Child[]) => HTMLElement} */
export const heading = (title, about, ...actions) =>
  html("header", {}, html("div", {}, html("h1", {}, title), html("p", {}, about)), row(...actions));

/** @type {(title: string | null, ...children: Child[]) => HTMLElement} */
export const section = (title, ...children) =>
  html("section", {}, title && html("h2", {}, title), ...children);

/**
 * A title that ends in `>` makes its column one of figures or buttons, on the right.
 * @param {string[]} titles
 * @param {Child[][]} rows
 */
export function table(titles, rows) {
  const side = (/** @type {number} */ at) => ({ class: titles[at].endsWith(">") && "right" });
  const head = html("tr", {}, ...titles.map((title, at) => html("th", side(at), title.replace(">", ""))));
  const body = rows.map((cells) => html("tr", {}, ...cells.map((cell, at) => html("td", side(at), cell))));
  const whole = html("table", {}, html("thead", {}, head), html("tbody", {}, ...body));
  return html("div", { class: "scroll" }, whole);
}

/** @param {unknown} error */
export function problem(error) {
  const text = error instanceof Error ? error.message : String(error);
  // The server's messages are clauses, and may begin with a parameter's name.
  const sentence = text.replace(/^[a-z](?=[a-z]*\s)/, (first) => first.toUpperCase());
  return html("p", { class: "problem", role: "alert" }, sentence.replace(/(?<![.?])$/, "."));
}
