// The list of runs.

import { get, pause } from "./api.js";
import { badge, empty, fill, heading, html, link, section, table } from "./dom.js";
import { pager, took, when } from "./format.js";

/** @param {Run[]} runs */
export function runsTable(runs) {
  const rows = runs.map((run) => [
    link(`#/runs/${run.id}`, `Run ${run.id}`, "whole"),
    badge(run.status),
    run.template_name,
    run.note,
    run.user,
    when(run.created_at),
    took(run),
  ]);
  const titles = ["Run", "Status", "Template", "Note", "By", "Queued", "Took>"];
  return rows.length ? table(titles, rows) : empty("Nothing has been run yet.");
}

/** @param {Visit} visit */
export async function runsPage({ query, signal }) {
  const list = html("div");
  const draw = async () => {
    const runs = await get(`runs?${query}`);
    const fresh = html("div", {}, runsTable(runs), pager("runs", query, runs));
    if (fresh.textContent !== list.textContent) fill(list, fresh);
  };
  const keepFresh = async () => {
    for (await pause(3); !signal.aborted; await pause(3)) if (!document.hidden) await draw().catch(() => {});
  };
  await draw();
  keepFresh();
  return [heading("Runs", "Of the templates granted to you, the newest first."), section(null, list)];
}
