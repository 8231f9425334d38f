// A report or a comparison, in a frame that has no part in the session.

import { call, get, may } from "./api.js";
import { faint, html, link, row } from "./dom.js";
import { dangerous, form, input, select } from "./forms.js";
import { titleOf } from "./results.js";

/** @type {(path: string, query: URLSearchParams, title: string, ...tools: Child[]) => Child[]} */
function framed(path, query, title, ...tools) {
  const address = (/** @type {string} */ format) =>
    `/api/${path}?${new URLSearchParams([...query, ["format", format]])}`;
  const save = (/** @type {string} */ format, /** @type {string} */ ending) =>
    html(
      "a",
      { href: address(format), download: `waitscope.${ending}` },
      format === "text" ? "Text" : format.toUpperCase(),
    );
  const frame = html("iframe", { src: address("html"), title });
  const waiting = html("p", { class: "empty" }, "Reading…");
  frame.addEventListener("load", () => waiting.remove());
  const saving = row(faint("Save as"), save("html", "html"), save("json", "json"), save("text", "txt"));
  return [html("header", { class: "tools" }, html("h1", {}, title), ...tools, saving), waiting, frame];
}

/** @type {(result: Result, query: URLSearchParams) => HTMLElement} */
function narrowing(result, query) {
  const boxes = ["From", "To", "Application", "Statement"].map((label) => {
    const name = label.toLowerCase();
    return input({
      name,
      placeholder: label,
      "aria-label": label,
      value: query.get(name),
      size: label.length > 4 ? 11 : 6,
    });
  });
  return form(boxes, "Filter", () => {
    const given = boxes.filter((box) => box.value).map((box) => [box.name, box.value]);
    if (query.has("redact")) given.push(["redact", "true"]);
    location.hash = `#/results/${result.id}?${new URLSearchParams(given)}`;
  });
}

/** @param {Result} result */
async function runTools(result) {
  const all = /** @type {Result[]} */ (await get(`results?run=${result.run}&count=1000`));
  const hosts = select(
    all.map((it) => [String(it.id), it.name]),
    String(result.id),
  );
  hosts.ariaLabel = "Host";
  hosts.addEventListener("change", () => {
    location.hash = location.hash.replace(/\d+/, hosts.value);
  });
  return [all.length > 1 && hosts, link(`#/runs/${result.run}`, "Log and files")];
}

/** @param {Result} result */
function uploadTools({ id, name }) {
  const remove = async () => {
    await call("DELETE", `uploads/${id}`);
    location.hash = "#/results";
  };
  return [
    link(`/api/uploads/${id}`, "Download"),
    link(`#/results/${id}?redact=true`, "Hide literals"),
    may("operator") && dangerous("Delete", `Delete “${name}”?`, remove),
  ];
}

/** @param {Visit} visit */
export async function reportPage({ ids: [id], query }) {
  const result = /** @type {Result} */ (await get(`results/${id}`));
  const tools = result.run ? await runTools(result) : uploadTools(result);
  const title = result.run ? `Run ${result.run}: ${result.template_name}` : result.name;
  return framed(`results/${id}/report`, query, title, ...tools, narrowing(result, query));
}

/** @param {Visit} visit */
export async function comparisonPage({ ids: [a, b] }) {
  const [before, after] = await Promise.all([a, b].map((id) => get(`results/${id}`)));
  const sides = html(
    "span",
    {},
    faint("A "),
    link(`#/results/${a}`, titleOf(before)),
    faint("  →  B "),
    link(`#/results/${b}`, titleOf(after)),
  );
  const swap = link(`#/results/${b}/against/${a}`, "Swap", "button");
  return framed("diff", new URLSearchParams({ a: String(a), b: String(b) }), "Comparison", sides, swap);
}
