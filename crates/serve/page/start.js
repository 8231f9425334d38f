// The templates that a user was granted, and starting one.

import { call, get, may } from "./api.js";
import { badge, empty, faint, heading, html, link, row, section } from "./dom.js";
import { ago } from "./format.js";
import { checkbox, field, fields, form, input, select, tick } from "./forms.js";
import { runsTable } from "./runs.js";

/** @param {{playbook: string, inventory: string}} it */
export const target = (it) =>
  html("span", {}, html("code", {}, it.playbook), " on ", html("code", {}, it.inventory));

/** @param {Template} template */
const editLink = (template) => may("admin") && link(`#/templates/${template.id}/edit`, "Edit", "button");

/** @param {Template} template */
async function card(template) {
  const [last] = /** @type {Run[]} */ (await get(`runs?template=${template.id}&count=1`));
  const history = last
    ? html("a", { href: `#/runs/${last.id}` }, badge(last.status), " ", faint(ago(last.created_at)))
    : faint("Never run");
  const page = `#/templates/${template.id}`;
  const open = may("operator") ? link(page, "Run…", "button primary") : link(page, "Runs", "button");
  const about = html("p", {}, template.description);
  return section(template.name, about, faint(target(template)), row(history, editLink(template), open));
}

export async function templatesPage() {
  const templates = /** @type {Template[]} */ (await get("templates"));
  const none = may("admin")
    ? "No templates yet. Make one, and grant it to those who may run it."
    : "No template is granted to you yet. Ask an admin.";
  return [
    heading(
      "Templates",
      "Each runs one playbook on one set of hosts.",
      may("admin") && link("#/templates/new", "New template", "button primary"),
    ),
    templates.length
      ? html("div", { class: "cards" }, ...(await Promise.all(templates.map(card))))
      : section(null, empty(none)),
  ];
}

/**
 * @param {Parameter} parameter
 * @param {Scalar | null} value
 * @returns {[HTMLElement, () => Scalar]}
 */
function control(parameter, value) {
  const { min, max, max_length: maxlength } = parameter;
  const label = parameter.label || parameter.name;
  if (parameter.type === "boolean") {
    const box = checkbox(value === true);
    return [html("div", { class: "field beside" }, tick(label, box)), () => box.checked];
  }
  if (parameter.type === "choice") {
    const list = select(parameter.choices ?? [], value);
    return [field(label, list), () => list.value];
  }
  if (parameter.type === "integer") {
    const number = input({ type: "number", min, max, value, required: true });
    return [field(label, number, `From ${min} to ${max}`), () => number.valueAsNumber];
  }
  const text = input({ maxlength, value, required: true });
  return [field(label, text, "One word of letters, digits and . _ - : @ + ,"), () => text.value];
}

/**
 * @param {Template} template
 * @param {Run | null} earlier whose values it begins with
 */
function startForm(template, earlier) {
  const controls = template.parameters.map((it) => control(it, earlier?.parameters[it.name] ?? it.default));
  const limit = input({ placeholder: "All", value: template.allow_limit && earlier?.limit.join(", ") });
  const note = input({ maxlength: 200, placeholder: "Why, for those who look later" });
  const start = async () => {
    const run = await call("POST", "runs", {
      template: template.id,
      parameters: Object.fromEntries(template.parameters.map((it, at) => [it.name, controls[at][1]()])),
      limit: limit.value.split(/[\s,]+/).filter(Boolean),
      note: note.value,
    });
    location.hash = `#/runs/${run.id}`;
  };
  const hosts = template.allow_limit && field("Hosts", limit, "Names of hosts or groups, apart by commas");
  return form(
    [fields(...controls.map(([element]) => element)), fields(hosts, field("Note", note))],
    "Start",
    start,
  );
}

/** @param {Visit} visit */
export async function startPage({ ids: [id], query }) {
  const template = /** @type {Template} */ (await get(`templates/${id}`));
  const earlier = query.has("like") ? await get(`runs/${Number(query.get("like"))}`) : null;
  const about = html("span", {}, template.description && `${template.description} · `, target(template));
  return [
    heading(template.name, about, editLink(template)),
    may("operator") && section("New run", startForm(template, earlier)),
    section("Latest runs", runsTable(await get(`runs?template=${id}&count=10`))),
  ];
}
