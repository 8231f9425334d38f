// The sections of the page, drawn from a view: the whole report or a selection.

const FIRST_LINES = 15;
/** @type {Set<string>} */
const listsShownWhole = new Set();

/** @param {string} text */
function note(text) {
  return html("p", { class: "note" }, text);
}

/**
 * The facts that are known, such as "WAL 8.00 KiB".
 * @param {Column[]} columns
 * @param {Item} item
 */
function factList(columns, item) {
  const known = columns.filter((column) => readColumn(column, item));
  const facts = known.map((column) =>
    html(
      "div",
      { title: column.help },
      html("dt", {}, column.title),
      html("dd", {}, formatColumn(column, item)),
    ),
  );
  return html("dl", { class: "facts" }, ...facts);
}

/**
 * Draws the largest entries and then the rest in one line, so that the table adds up.
 * @template {Item} T
 * @param {"statements" | "sessions" | "roles"} id
 * @param {About} about
 * @param {Listing<T>} listing
 * @param {{ timeKey: string, whole: number, lineOf: (item: T) => Partial<TableLine> }} layout
 */
function drawListing(id, about, listing, layout) {
  const { timeKey, whole, lineOf } = layout;
  const shown = listsShownWhole.has(id) ? listing.entries : listing.entries.slice(0, FIRST_LINES);
  /** @type {TableLine[]} */
  const lines = shown.map(({ key, item }) => ({
    key: String(key),
    item: { ...item, share: shareOf(Number(item[timeKey]), whole) },
    ...lineOf(item),
  }));
  const folded = listing.entries.length - shown.length;
  const restCount = listing.left_out === null ? null : listing.left_out + folded;
  const rest = (listing.total_s ?? 0) - sumOf(shown.map(({ item }) => Number(item[timeKey])));
  // What is left of a sum of doubles is not time.
  const restSeconds = Math.abs(rest) > Math.max(0.5e-9, whole * 1e-13) ? Math.round(rest * 1e9) / 1e9 : 0;
  if (listing.total_s !== null && (restCount ?? (folded || restSeconds))) {
    const label = [restCount ? `${formatCount(restCount)} more` : `All other ${id}`];
    lines.push({
      key: "rest",
      label,
      faint: true,
      item: { [timeKey]: restSeconds, share: shareOf(restSeconds, whole) },
    });
  }
  const more = html("button", { type: "button", class: "action" }, `Show ${formatCount(folded)} more`);
  more.addEventListener("click", () => {
    listsShownWhole.add(id);
    drawListing(id, about, listing, layout);
    byId(id).querySelectorAll("tr[data-depth='0']")[FIRST_LINES]?.querySelector("button")?.focus();
  });
  show(
    id,
    lines.length ? table(about.columns[id], lines, id) : note("None in this range."),
    folded > 0 && more,
  );
}

/**
 * @param {About} about
 * @param {Statement} statement
 * @returns {Partial<TableLine>}
 */
function statementLine(about, statement) {
  const { text, example, truncated, placeholder, profile } = statement;
  return {
    label: [html(placeholder ? "i" : "code", {}, text.slice(0, 300))],
    mix: profile,
    detail: (path) => [
      html("pre", {}, text, truncated && html("i", {}, " … (truncated)")),
      ...(example && example !== text ? [html("pre", {}, html("i", {}, "e.g. "), example)] : []),
      factList(
        [{ ...about.columns.statements[0], title: "id" }, ...about.columns.statement_facts],
        statement,
      ),
      ...(profile.length ? [profileTable(about, profile, path)] : []),
      ...statementSheets(statement.sheets),
    ],
  };
}

/**
 * @param {About} about
 * @param {Session} session
 * @returns {Partial<TableLine>}
 */
function sessionLine(about, session) {
  const { process, leader_pid: leader, applications, profile, idle } = session;
  return {
    label: [process, leader === null ? "" : html("small", {}, ` worker of ${leader}`)],
    mix: profile,
    detail: (path) => [
      factList(about.columns.session_facts, session),
      ...(applications.length > 1
        ? [note(`Application names in the whole report: ${applications.join(", ")}`)]
        : []),
      ...(profile.length ? [html("h3", {}, "DB time"), profileTable(about, profile, `${path}/calls`)] : []),
      ...(idle.length ? [html("h3", {}, "Idle"), profileTable(about, idle, `${path}/idle`)] : []),
    ],
  };
}

/**
 * @param {string} id
 * @param {number | null} value
 * @param {(value: number) => string} format
 * @param {string} caption
 */
function drawFigure(id, value, format, caption) {
  const figure = html("strong", { "data-value": String(value) }, value === null ? "–" : format(value));
  show(id, figure, html("span", {}, caption));
}

/**
 * @param {About} about
 * @param {View} view
 */
function drawSections(about, { whole, statements, sessions, roles }) {
  const busy = roles.total_s ?? 0;
  const cpus = about.cpus === null ? "" : `, on ${about.cpus} CPU${about.cpus === 1 ? "" : "s"}`;
  const length = about.is_trace ? whole.db_time_s + whole.idle_s : whole.duration_s;
  drawFigure(
    "db-time",
    whole.db_time_s,
    formatSeconds,
    length ? `DB time, in ${formatSeconds(length)}` : "DB time",
  );
  drawFigure(
    "active",
    shareOf(whole.db_time_s, whole.duration_s),
    formatActive,
    `average active sessions${cpus}`,
  );
  drawFigure("idle-time", whole.idle_s, formatSeconds, "idle between calls");
  drawFigure(
    "background-time",
    busy,
    formatSeconds,
    `background work, of ${formatSeconds(whole.background_s)}`,
  );

  const { profile, idle } = whole;
  show(
    "profile",
    profile.length ? profileTable(about, profile, "profile") : note("No session was inside a call."),
  );
  show("idle", idle.length ? profileTable(about, idle, "idle") : note("None in this range."));
  drawListing("statements", about, statements, {
    timeKey: "seconds",
    whole: whole.db_time_s,
    lineOf: (statement) => statementLine(about, statement),
  });
  drawListing("sessions", about, sessions, {
    timeKey: "db_time_s",
    whole: whole.db_time_s,
    lineOf: (session) => sessionLine(about, session),
  });
  drawListing("roles", about, roles, {
    timeKey: "busy_s",
    whole: busy,
    lineOf: ({ busy_profile: rows }) =>
      rows.length ? { mix: rows, detail: (path) => [profileTable(about, rows, path)] } : { faint: true },
  });
}
