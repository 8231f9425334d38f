// What `doctor` found on each host.

import { get } from "./api.js";
import { badge, faint, html, section, table } from "./dom.js";

const ENDING = ".doctor.json";
const LARGEST = 1 << 20;

/** @type {(host: string, checks: Check[]) => Child[][]} */
function rows(host, checks) {
  const notable = checks.filter((check) => ["problem", "warning", "unchecked"].includes(check.status));
  const remedy = (/** @type {Check} */ check) =>
    check.fixes.map((fix) =>
      html("p", {}, faint(fix.text), ...fix.commands.map((it) => html("pre", {}, it))),
    );
  return [
    ...notable.map((check) => [
      host,
      badge(check.status),
      check.title,
      html("div", {}, check.found, ...remedy(check)),
    ]),
    [host, badge("ok"), `${checks.length - notable.length} of ${checks.length} checks`, "Nothing wrong."],
  ];
}

/** @type {(files: RunFile[], path: (file: RunFile) => string) => Promise<Child>} */
export async function checkups(files, path) {
  const each = files
    .filter((file) => file.name.endsWith(ENDING) && file.bytes < LARGEST)
    .map((file) => {
      const host = file.name.slice(0, -ENDING.length);
      const unreadable = () => [[host, badge("unchecked"), "Its checkup cannot be read", ""]];
      return get(path(file))
        .then((it) => rows(host, it.checks))
        .catch(unreadable);
    });
  const all = (await Promise.all(each)).flat();
  return all.length > 0 && section("Checkups", table(["Host", "Status", "Check", "Found"], all));
}
