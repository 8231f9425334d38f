// One run: its state, its log as it grows, and what it fetched.

import { call, get, may, pause, request } from "./api.js";
import { checkups } from "./checkups.js";
import { badge, faint, fill, heading, html, link, problem, row, section, table } from "./dom.js";
import { bytes, took, when } from "./format.js";
import { button, dangerous } from "./forms.js";
import { target } from "./start.js";

const MOST_LINES = 5000;
/** @type {[RegExp, string][]} */
const TONES = [
  [/^(fatal|failed|ERROR|\[ERROR|waitscope:)|(unreachable|failed)=[1-9]/, "bad"],
  [/^(PLAY|TASK|RUNNING HANDLER) /, "step"],
  [/^(changed|\[WARNING)/, "changed"],
  [/^(skipping|included):/, "skipped"],
];

/** @param {string} text */
function logLine(text) {
  const tone = TONES.find(([pattern]) => pattern.test(text))?.[1];
  return html("span", { class: tone }, `${tone === "step" ? text.replace(/ \*+$/, "") : text}\n`);
}

/**
 * Ends when the run has, and takes up a broken connection where it left off.
 * @type {(id: number, log: HTMLElement, signal: AbortSignal) => Promise<void>}
 */
async function followLog(id, log, signal) {
  const decoder = new TextDecoder();
  let [offset, rest] = [0, ""];
  while (!signal.aborted) {
    try {
      const reply = await request("GET", `runs/${id}/log?follow=true&offset=${offset}`, undefined, signal);
      const reader = reply.body?.getReader();
      for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
        offset += piece.value.length;
        const lines = (rest + decoder.decode(piece.value, { stream: true })).split("\n");
        rest = lines.pop() ?? "";
        const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
        log.append(...lines.filter(Boolean).slice(-MOST_LINES).map(logLine));
        for (let over = log.childElementCount - MOST_LINES; over > 0; over--) log.firstChild?.remove();
        if (isAtEnd) log.scrollTop = log.scrollHeight;
      }
      return log.append(rest);
    } catch (error) {
      if (error instanceof Error && error.cause === 404) return;
      await pause(2);
    }
  }
}

/** @param {Run} run */
function actions(run) {
  if (!run.ended_at)
    return [may("operator") && button("Cancel run", () => call("POST", `runs/${run.id}/cancel`), "danger")];
  const remove = async () => {
    await call("DELETE", `runs/${run.id}`);
    location.hash = "#/runs";
  };
  return [
    may("admin") && dangerous("Delete", `Delete run ${run.id}, with its log and captures?`, remove),
    may("operator") &&
      !!run.template &&
      link(`#/templates/${run.template}?like=${run.id}`, "Run again…", "button"),
  ];
}

/** @type {(run: Run, parameters: Parameter[]) => HTMLElement} */
function facts(run, parameters) {
  const chosen = Object.entries(run.parameters).map(([name, value]) => [
    parameters.find((it) => it.name === name)?.label || name,
    typeof value === "boolean" ? (value ? "yes" : "no") : String(value),
  ]);
  const pairs = [
    ["Status", badge(run.status)],
    ["By", run.user],
    ["Queued", when(run.created_at)],
    ["Took", took(run)],
    ["Hosts", run.limit.join(", ") || "all"],
    ...chosen,
  ];
  return html(
    "dl",
    {},
    ...pairs.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))),
  );
}

/** @param {Run} run */
async function outcome(run) {
  const results = /** @type {Result[]} */ (await get(`results?run=${run.id}&count=1000`));
  const files = /** @type {RunFile[]} */ (await get(`runs/${run.id}/files`));
  const path = (/** @type {RunFile} */ file) => `runs/${run.id}/files/${encodeURIComponent(file.name)}`;
  const [whole, ...hosts] = results;
  const report =
    whole &&
    section(
      "Report",
      whole.finding && html("p", { class: "finding" }, whole.finding),
      row(
        link(`#/results/${whole.id}`, "Open the report", "button primary"),
        hosts.length > 0 && faint("or one host:"),
        ...hosts.map((host) => link(`#/results/${host.id}`, host.name, "button")),
      ),
    );
  const listed = table(
    ["File", "Size>"],
    files.map((file) => [link(`/api/${path(file)}`, file.name), bytes(file.bytes)]),
  );
  return {
    before: [report, await checkups(files, path)],
    after: files.length > 0 && section("Files", listed),
  };
}

/** @param {Visit} visit */
export async function runPage({ ids: [id], signal }) {
  const [head, state, before, after] = [html("div"), html("div"), html("div"), html("div")];
  const log = html("pre", { class: "log", role: "log", tabindex: 0 });
  const { template } = await get(`runs/${id}`);
  const parameters = template ? (await get(`templates/${template}`)).parameters : [];
  let status = "";
  const draw = async () => {
    const run = /** @type {Run} */ (await get(`runs/${id}`));
    const about = html("span", {}, run.note && `${run.note} · `, target(run));
    if (run.status !== status) fill(head, heading(`Run ${id}: ${run.template_name}`, about, ...actions(run)));
    status = run.status;
    log.dataset.waiting = run.ended_at
      ? "Nothing was written."
      : run.started_at
        ? "Ansible is starting…"
        : "Waiting for its turn…";
    fill(
      state,
      run.message && html("p", { class: "notice" }, run.message),
      section(null, facts(run, parameters)),
    );
    if (!run.ended_at) return false;
    const parts = await outcome(run);
    fill(before, ...parts.before);
    fill(after, parts.after);
    return true;
  };
  const watch = async (/** @type {boolean} */ hasEnded) => {
    for (await pause(1); !hasEnded && !signal.aborted; await pause(1))
      hasEnded = await draw().catch((error) => {
        fill(state, problem(error));
        return false;
      });
  };
  watch(await draw());
  followLog(id, log, signal);
  const title = html("h2", {}, "Log", faint(link(`/api/runs/${id}/log`, "all of it, as text")));
  return [head, state, before, section(null, title, log), after];
}
