// Which page an address shows.

import { accountPage, loginPage } from "./account.js";
import { call, loadSession, may, refresh, session } from "./api.js";
import { auditPage } from "./audit.js";
import { faint, fill, html, link, problem } from "./dom.js";
import { button } from "./forms.js";
import { referencePage } from "./reference.js";
import { comparisonPage, reportPage } from "./report.js";
import { resultsPage } from "./results.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { startPage, templatesPage } from "./start.js";
import { templatePage } from "./template.js";
import { userPage, usersPage } from "./users.js";

/** @type {[RegExp, (visit: Visit) => Promise<Child[]>][]} */
const PAGES = [
  [/^templates$/, templatesPage],
  [/^templates\/(\d+)$/, startPage],
  [/^templates\/(?:new|(\d+)\/edit)$/, templatePage],
  [/^runs$/, runsPage],
  [/^runs\/(\d+)$/, runPage],
  [/^results$/, resultsPage],
  [/^results\/(\d+)$/, reportPage],
  [/^results\/(\d+)\/against\/(\d+)$/, comparisonPage],
  [/^users$/, usersPage],
  [/^users\/(?:new|(\d+))$/, userPage],
  [/^audit$/, auditPage],
  [/^api$/, referencePage],
  [/^account$/, accountPage],
];

const [nav, main] = document.body.children;
let stay = new AbortController();

/** @param {string} path */
function drawMenu(path) {
  nav.toggleAttribute("hidden", !session);
  if (!session) return;
  /** @type {(name: string, ...children: Child[]) => HTMLElement} */
  const item = (name, ...children) =>
    html("a", { href: `#/${name}`, "aria-current": path.startsWith(name) && "page" }, ...children);
  const names = ["Templates", "Runs", "Results", ...(may("admin") ? ["Users", "Audit"] : []), "API"];
  fill(
    nav,
    link("#/templates", "waitscope", "brand"),
    ...names.map((name) => item(name.toLowerCase(), name)),
    html("span"),
    item("account", session.user.name, " ", faint(session.user.role)),
    button("Log out", () => call("DELETE", "session").finally(refresh)),
  );
}

/** @type {(path: string, query: string, signal: AbortSignal) => Promise<Child[]>} */
async function content(path, query, signal) {
  await loadSession();
  if (!session) return loginPage();
  for (const [pattern, page] of PAGES) {
    const ids = pattern.exec(path)?.slice(1).filter(Boolean).map(Number);
    if (ids) return page({ ids, query: new URLSearchParams(query), signal });
  }
  throw new Error("there is no such page");
}

async function draw() {
  stay.abort();
  stay = new AbortController();
  const { signal } = stay;
  const [path, query] = (location.hash.slice(2) || "templates").split("?");
  main.ariaBusy = "true";
  const children = await content(path, query, signal).catch((error) => [problem(error)]);
  if (signal.aborted) return;
  drawMenu(path);
  fill(main, ...children);
  main.ariaBusy = "false";
  document.title = `${main.querySelector("h1")?.textContent ?? "Error"} · waitscope`;
  /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]"))?.focus();
}

addEventListener("hashchange", draw);
draw();
