// Editing a template's parameters.

import { faint, fill, html, row } from "./dom.js";
import { button, field, input, select } from "./forms.js";

/**
 * The fields of one type, and what they say.
 * @param {string} type
 * @param {Partial<Parameter>} old
 * @returns {[HTMLElement[], () => Partial<Parameter>]}
 */
function bounds(type, old) {
  const number = (/** @type {number} */ value) => input({ type: "number", min: 0, required: true, value });
  if (type === "boolean") {
    const usual = select(["false", "true"], String(old.default));
    return [[field("Default", usual)], () => ({ default: usual.value === "true" })];
  }
  const usual = input({
    type: type === "integer" ? "number" : "text",
    value: old.default,
    placeholder: "None",
  });
  const first = field("Default", usual);
  if (type === "integer") {
    const [min, max] = [number(old.min ?? 1), number(old.max ?? 100)];
    const read = () => ({
      default: usual.value ? usual.valueAsNumber : null,
      min: min.valueAsNumber,
      max: max.valueAsNumber,
    });
    return [[first, field("From", min), field("To", max)], read];
  }
  if (type === "choice") {
    const list = input({ required: true, value: old.choices?.join(", "), placeholder: "a, b, c" });
    // A choice made through the API may hold a comma.
    const choices = () =>
      list.value === list.defaultValue
        ? old.choices
        : list.value
            .split(",")
            .map((it) => it.trim())
            .filter(Boolean);
    return [[first, field("Choices", list)], () => ({ default: usual.value || null, choices: choices() })];
  }
  const longest = number(old.max_length ?? 64);
  return [
    [first, field("Longest", longest)],
    () => ({ default: usual.value || null, max_length: longest.valueAsNumber }),
  ];
}

export function parameterEditor() {
  const [list, foot] = [html("div"), html("div")];
  /** @type {Map<Element, () => Partial<Parameter>>} */
  const readers = new Map();

  /** @type {(old: Partial<Parameter>, isBuiltIn: boolean) => void} */
  const add = (old, isBuiltIn) => {
    const name = input({ required: true, value: old.name, disabled: isBuiltIn });
    const label = input({ value: old.label, maxlength: 100 });
    const type = select(["integer", "boolean", "choice", "text"], old.type);
    type.disabled = isBuiltIn;
    const [rest, line] = [html("div", { class: "bounds" }), html("div", { class: "parameter" })];
    const retype = () => {
      const [elements, read] = bounds(type.value, type.value === old.type ? old : {});
      fill(rest, ...elements);
      readers.set(line, () => ({ name: name.value, label: label.value, type: type.value, ...read() }));
    };
    type.addEventListener("change", retype);
    retype();
    const remove = button("Remove", () => readers.delete(line) && line.remove());
    fill(line, field("Variable", name), field("Label", label), field("Type", type), rest, remove);
    list.append(line);
  };

  return {
    element: html("div", {}, list, foot),
    read: () => [...readers.values()].map((read) => read()),
    /** @type {(parameters: Parameter[], isBuiltIn: boolean) => void} */
    show(parameters, isBuiltIn) {
      readers.clear();
      fill(list);
      for (const parameter of parameters) add(parameter, isBuiltIn);
      const ours = parameters.length
        ? "These come with the playbook. You can narrow or remove them."
        : "None.";
      fill(
        foot,
        isBuiltIn
          ? faint(`${ours} Other variables belong in the inventory.`)
          : row(button("Add a parameter", () => add({}, false))),
      );
    },
  };
}
