// Who did what.

import { get } from "./api.js";
import { empty, faint, heading, html, link, section, table } from "./dom.js";
import { pager, when } from "./format.js";

/** @param {Visit} visit */
export async function auditPage({ query }) {
  const entries = /** @type {AuditEntry[]} */ (await get(`audit?${query}`));
  const rows = entries.map(({ at, user, address, action, detail }) => [
    when(at),
    user
      ? link(`#/audit?user=${encodeURIComponent(user)}`, user, "whole")
      : faint(address ? "unknown" : "server"),
    html("span", { class: "whole" }, address),
    html("code", { class: /\.(fail|deny)$/.test(action) ? "whole bad" : "whole" }, action),
    detail,
  ]);
  const user = query.get("user");
  const list = rows.length ? table(["When", "Who", "From", "Action", "Detail"], rows) : empty("No entries.");
  return [
    heading(
      "Audit log",
      user ? `What ${user} did.` : "Every login, change, run and refusal.",
      user && link("#/audit", "Everyone", "button"),
    ),
    section(null, list, pager("audit", query, entries)),
  ];
}
