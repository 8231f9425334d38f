// All that opens as a report; uploading more, and choosing two to compare.

import { call, get, may, session } from "./api.js";
import { empty, faint, heading, html, link, section, table } from "./dom.js";
import { bytes, pager, seconds, span, when } from "./format.js";
import { attempt, button, checkbox, input } from "./forms.js";

/**
 * It outlasts the page, so that the two can be on different ones.
 * @type {number[]}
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

/** @param {Visit} visit */
export async function resultsPage({ query }) {
  const results = /** @type {Result[]} */ (await get(`results?${query}`));
  const compare = button(
    "Compare",
    () => {
      const [a, b] = chosen.sort((one, other) => one - other);
      chosen = [];
      location.hash = `#/results/${a}/against/${b}`;
    },
    "primary",
  );
  const boxes = results.map(() => checkbox(false));
  const update = () => {
    compare.disabled = chosen.length < 2;
    for (const [at, box] of boxes.entries()) box.checked = chosen.includes(results[at].id);
  };
  const rows = results.map((result, at) => {
    boxes[at].ariaLabel = `Compare ${titleOf(result)}`;
    boxes[at].addEventListener("change", () => {
      chosen = boxes[at].checked ? [...chosen.slice(-1), result.id] : chosen.filter((id) => id !== result.id);
      update();
    });
    const isPart = result.kind === "host" && result.db_time_s === null && results[at - 1]?.run === result.run;
    const name = html(
      "div",
      { class: isPart && "part" },
      link(`#/results/${result.id}`, result.name),
      result.finding && html("p", { class: "clipped" }, faint(result.finding)),
    );
    if (isPart) return [boxes[at], name, "", "", "", "", bytes(result.bytes)];
    const origin = result.run
      ? html(
          "div",
          {},
          link(`#/runs/${result.run}`, `Run ${result.run}`),
          ` ${result.template_name}`,
          html("p", {}, faint(result.note)),
        )
      : "Upload";
    const dbTime = result.db_time_s === null ? "–" : seconds(result.db_time_s);
    return [boxes[at], name, origin, result.user, when(result.created_at), dbTime, bytes(result.bytes)];
  });
  update();
  const titles = ["", "Result", "From", "By", "When", "DB time>", "Size>"];
  const about = `Open one as a report, or tick two to compare them. They are kept for up to ${span(session?.server.keep_age_s ?? 0)}.`;
  return [
    heading("Results", about, compare),
    may("operator") && uploader(),
    section(
      null,
      rows.length ? table(titles, rows) : empty("No captures or uploads yet."),
      pager("results", query, results),
    ),
  ];
}
