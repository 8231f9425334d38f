// The sections that say why. They are of the whole report, whatever is selected.

/**
 * @param {string} title
 * @param {Child[]} children
 */
function findingFact(title, ...children) {
  return children.some(Boolean) && html("div", {}, html("dt", {}, title), html("dd", {}, ...children));
}

/** @param {Finding} finding */
function findingItem({ kind, text, evidence, statements, saving, next }) {
  const hurt = statements.map((it) =>
    html("p", { class: "hurt" }, html("span", {}, formatSeconds(it.seconds)), html("code", {}, it.text)),
  );
  return html(
    "li",
    {},
    html("p", { class: "sentence" }, html("span", { class: "kind" }, kind), text),
    html(
      "dl",
      {},
      findingFact("Seen", evidence.join(" ")),
      findingFact("Hurt", ...hurt),
      findingFact("Gain", saving),
      findingFact("Next", next),
    ),
  );
}

/**
 * @param {Blocked} node
 * @returns {HTMLElement}
 */
function blockedItem({ line, statement, waiters }) {
  return html(
    "li",
    {},
    html("p", {}, line),
    statement && html("code", {}, statement),
    waiters.length > 0 && html("ul", {}, ...waiters.map(blockedItem)),
  );
}

/**
 * @param {Tree} tree
 * @param {number} position
 */
function treeItem({ when, head, omitted, command }, position) {
  return html(
    "details",
    position ? {} : { open: "" },
    html("summary", {}, head.line, html("small", {}, when)),
    head.statement && html("code", {}, head.statement),
    html("ul", { class: "tree" }, ...head.waiters.map(blockedItem)),
    omitted > 0 && note(`and ${formatCount(omitted)} more`),
    command && html("p", {}, "To end it: ", html("code", {}, command)),
  );
}

/**
 * @param {Nested} statement
 * @param {number} whole
 * @param {boolean} estimated
 * @returns {TableLine}
 */
function nestedLine(statement, whole, estimated) {
  return {
    key: statement.id,
    label: [html("code", {}, statement.text)],
    item: { ...statement, estimated, share: shareOf(statement.inclusive_s, whole) },
    children: statement.children.map((child) => nestedLine(child, whole, estimated)),
  };
}

/**
 * The parts that each hold most of the one before.
 * @param {Part[]} parts
 * @returns {string[]}
 */
function mainWay(parts) {
  const isMost = parts.length > 0 && parts[0].seconds * 2 > sumOf(parts.map((part) => part.seconds));
  return isMost ? [parts[0].name, ...mainWay(parts[0].parts)] : [];
}

/** @param {SlowCall} call */
function placeInTrace({ file, line, binds }) {
  const values = binds.length > 0 && html("code", {}, binds.map((value) => value || "NULL").join(", "));
  return html("p", { class: "note" }, `Line ${line} of ${file}`, values && ", with binds ", values);
}

/** @param {SlowCall} call */
function waterfall(call) {
  /**
   * @param {Child[]} label
   * @param {string} color
   * @param {{ offset_s: number, length_s: number, seconds: number }} stretch
   */
  const lane = (label, color, { offset_s: offset, length_s: length, seconds }) => {
    const bar = patch("fill", color, length / call.seconds);
    bar.style.marginLeft = `${Math.min(offset / call.seconds, 1) * 100}%`;
    // Where it stands for many sleeps, it is as solid as they are dense.
    bar.style.opacity = String(0.25 + 0.75 * (shareOf(seconds, length) ?? 1));
    bar.title = `${formatSeconds(offset)} to ${formatSeconds(offset + length)}`;
    return html(
      "li",
      {},
      html("p", {}, ...label),
      html("div", {}, bar),
      html("span", {}, formatSeconds(seconds)),
    );
  };
  const lanes = call.timeline.map((stretch) => {
    const why = [stretch.within && `in ${stretch.within}`, ...mainWay(stretch.parts)]
      .filter(Boolean)
      .join(" › ");
    return lane([stretch.name, html("small", { title: why }, why)], colorOf(stretch), stretch);
  });
  const whole = { offset_s: 0, length_s: call.seconds, seconds: call.seconds };
  const label = ["The call", html("small", {}, "outside the bars below, it ran or queued for a CPU")];
  return html("ul", { class: "waterfall" }, lane(label, "var(--rest)", whole), ...lanes);
}

/**
 * @param {About} about
 * @param {SlowCall[]} calls
 * @param {number} most
 */
function drawCalls(about, calls, most) {
  /** @type {TableLine[]} */
  const lines = calls.slice(0, most).map((call, index) => ({
    key: String(index),
    item: call,
    label: [html("code", {}, call.text ?? "(no statement)")],
    mix: call.profile,
    detail: (path) => [
      call.line === null ? waterfall(call) : placeInTrace(call),
      profileTable(about, call.profile, path),
    ],
  }));
  const more = html(
    "button",
    { type: "button", class: "action" },
    `Show ${formatCount(calls.length - most)} more`,
  );
  more.addEventListener("click", () => drawCalls(about, calls, calls.length));
  show("calls", table(about.columns.calls, lines, "calls"), calls.length > most && more);
}

/** @param {Page} page */
function drawCauses({ about, whole, causes: { findings, hosts, trees, procedures, calls, sheets } }) {
  show("findings", ...findings.map(findingItem));
  show("no-findings", !findings.length && about.no_findings);
  show("trees", ...trees.map(treeItem));
  for (const { id } of procedures) openPaths.add(`procedures/${id}`);
  const lines = procedures.map((statement) => nestedLine(statement, whole.db_time_s, !about.is_trace));
  show("procedures", table(about.columns.procedures, lines, "procedures"));
  show("procedures-title", about.call_tree_title);
  byId("procedures-note").hidden = about.is_trace;
  byId("hosts-section").hidden = !hosts;
  show("hosts", hosts && sheetTable(hosts));
  drawSheets(sheets);
  openPaths.add("calls/0");
  drawCalls(about, calls, 8);
  for (const [id, list] of Object.entries({ trees, procedures, calls }))
    byId(`${id}-section`).hidden = !list.length;
}
