// All that opens as a report; uploading more, and choosing two to compare.

import { call, get, may, session } from "./api.js";
import { empty, faint, fill, heading, html, link, problem, row, section, table } from "./dom.js";
import { bytes, pager, seconds, span, when } from "./format.js";
import { attempt, button, input } from "./forms.js";

/**
 * It outlasts the page, so that the two can be on different ones.
 * @type {Result[]}
 */
let chosen = [];

/** @param {Result} result */
export const titleOf = (result) => (result.run ? `${result.name}, run ${result.run}` : result.name);

function uploader() {
  const limit = session?.server.upload_limit_bytes ?? 0;
  const picker = input({ type: "file", hidden: true });
  const choose = button("Upload a file…", () => picker.click());
  const send = async (/** @type {File} */ file) => {
    if (file.size > limit)
      throw new Error(`this file has ${bytes(file.size)}, and the limit is ${bytes(limit)}. Compress it`);
    choose.textContent = "Uploading and reading…";
    const sent = call("POST", `uploads?name=${encodeURIComponent(file.name)}`, file);
    const result = await sent.finally(() => {
      choose.textContent = "Upload a file…";
    });
    location.hash = `#/results/${result.id}`;
  };
  const about = `or drop it here: a capture, SQL trace, or AWR or Statspack report of up to ${bytes(limit)}, compressed or not. Only you and admins see it.`;
  const zone = html("section", { class: "drop" }, choose, picker, faint(about));
  const take = (/** @type {File | undefined} */ file) => file && attempt(choose, () => send(file));
  picker.addEventListener("change", () => {
    take(picker.files?.[0]);
    picker.value = "";
  });
  zone.addEventListener("dragover", (event) => event.preventDefault());
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    take(event.dataTransfer?.files[0]);
  });
  return zone;
}

/** The earlier is A; of one run's hosts, the first that was ticked. */
function openComparison() {
  const [a, b] =
    chosen[0].run && chosen[0].run === chosen[1].run
      ? chosen
      : chosen.sort((one, other) => one.id - other.id);
  chosen = [];
  location.hash = `#/results/${a.id}/against/${b.id}`;
}

/** @type {(result: Result, boxFor: (result: Result) => HTMLElement) => HTMLElement} */
function hostList(result, boxFor) {
  const [hosts, list] = [row(), html("details", {}, html("summary", {}, faint("Single hosts")))];
  list.append(hosts);
  const load = async () => {
    const [, ...each] = /** @type {Result[]} */ (await get(`results?run=${result.run}&count=1000`));
    fill(
      hosts,
      ...each.map((host) =>
        html("span", { class: "tick" }, boxFor(host), link(`#/results/${host.id}`, host.name)),
      ),
    );
  };
  list.addEventListener("toggle", () => load().catch((error) => fill(hosts, problem(error))), { once: true });
  return list;
}

/** @type {(result: Result, boxFor: (result: Result) => HTMLElement) => Child[]} */
function cells(result, boxFor) {
  const finding =
    result.finding && html("p", { class: "clipped", title: result.finding }, faint(result.finding));
  const hosts = result.kind === "fleet" && hostList(result, boxFor);
  const run = [link(`#/runs/${result.run}`, `Run ${result.run}`), ` ${result.template_name}`];
  return [
    boxFor(result),
    html("div", {}, link(`#/results/${result.id}`, result.name), finding, hosts),
    result.run ? html("div", {}, ...run, html("p", {}, faint(result.note))) : "Upload",
    result.user,
    when(result.created_at),
    result.db_time_s === null ? "–" : seconds(result.db_time_s),
    bytes(result.bytes),
  ];
}

/** @param {Visit} visit */
export async function resultsPage({ query }) {
  const results = /** @type {Result[]} */ (await get(`results?whole=true&${query}`));
  const compare = button("Compare", openComparison, "primary");
  /** @type {Map<number, HTMLInputElement>} */
  const boxes = new Map();
  const update = () => {
    compare.disabled = chosen.length < 2;
    for (const [id, box] of boxes) box.checked = chosen.some((it) => it.id === id);
  };
  const boxFor = (/** @type {Result} */ result) => {
    const box = input({ type: "checkbox", "aria-label": `Compare ${titleOf(result)}` });
    box.addEventListener("change", () => {
      chosen = box.checked ? [...chosen.slice(-1), result] : chosen.filter((it) => it.id !== result.id);
      update();
    });
    boxes.set(result.id, box);
    update();
    return box;
  };
  update();
  const titles = ["", "Result", "From", "By", "When", "DB time>", "Size>"];
  const rows = results.map((result) => cells(result, boxFor));
  const list = rows.length ? table(titles, rows) : empty("No captures or uploads yet.");
  const age = span(session?.server.keep_age_s ?? 0);
  return [
    heading(
      "Results",
      `Open one as a report, or tick two to compare them. They are kept for up to ${age}.`,
      compare,
    ),
    may("operator") && uploader(),
    section(null, list, pager("results", query, results)),
  ];
}
