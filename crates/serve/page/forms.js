// Forms and buttons that call the server, and show why it refused.

import { faint, html, problem, row } from "./dom.js";

/**
 * @param {HTMLButtonElement} control
 * @param {() => unknown} action
 */
export async function attempt(control, action) {
  for (const earlier of document.querySelectorAll("[role=alert]")) earlier.remove();
  control.disabled = true;
  try {
    await action();
  } catch (error) {
    const shown = problem(error);
    (control.closest("form, section") ?? control.closest("header"))?.append(shown);
    shown.scrollIntoView({ block: "nearest" });
  }
  control.disabled = false;
}

/** @type {(text: string, action: () => unknown, className?: string) => HTMLButtonElement} */
export function button(text, action, className) {
  const element = html("button", { type: "button", class: className }, text);
  element.addEventListener("click", () => attempt(element, action));
  return element;
}

/** @type {(text: string, question: string, action: () => unknown) => HTMLButtonElement} */
export const dangerous = (text, question, action) =>
  button(text, () => confirm(question) && action(), "danger");

/**
 * @param {Child[]} fields
 * @param {string} verb
 * @param {() => unknown} action
 * @param {Child[]} otherActions
 */
export function form(fields, verb, action, ...otherActions) {
  const submit = html("button", { class: "primary" }, verb);
  const element = html("form", {}, ...fields, row(submit, ...otherActions));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(submit, action);
  });
  return element;
}

/** @type {(label: string, control: HTMLElement, hint?: string | false) => HTMLElement} */
export const field = (label, control, hint) =>
  html("div", { class: "field" }, html("label", {}, html("span", {}, label), control), hint && faint(hint));

/** @param {Child[]} children */
export const fields = (...children) => html("div", { class: "fields" }, ...children);

/** @param {Record<string, Scalar | null | undefined>} attributes */
export const input = (attributes = {}) => html("input", attributes);

/** @param {boolean} checked */
export const checkbox = (checked) => input({ type: "checkbox", checked });

/** @type {(label: string, box: HTMLElement) => HTMLElement} */
export const tick = (label, box) => html("label", { class: "tick" }, box, label);

/** @param {boolean} required */
export const newPassword = (required) =>
  input({ type: "password", autocomplete: "new-password", minlength: 12, required });

/**
 * @param {(string | [string, string])[]} options each a value, or a value and its text
 * @param {Scalar | null} [chosen]
 */
export function select(options, chosen) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  const each = pairs.map(([value, text]) => html("option", { value, selected: value === chosen }, text));
  return html("select", {}, ...each);
}
