// Reads the page's data and draws it.

/**
 * @param {Page} page
 * @param {Timeline} timeline
 * @param {Span} span
 */
function drawSelection({ about }, timeline, span) {
  const [from, to] = [span.first, span.last + 1].map((edge) => timeline.edges[edge].argument);
  show("selection-range", describeSpan(timeline, span));
  show("selection-flags", from && to && `--from ${from} --to ${to}`);
  show(
    "selection-note",
    "Percentiles, and entries too small for this page, need a report with these flags",
    about.filters.length ? " and its other filters." : ".",
  );
}

/** @param {Page} page */
function drawFrame({ about, whole, statements, sessions, roles }) {
  document.title = printable(`waitscope: ${about.instances[0]}`);
  show("instances", ...about.instances.map((instance) => html("span", {}, instance)));
  show("range", about.time_range, about.filters.length > 0 && html("code", {}, about.filters.join(" ")));
  show("warnings", ...about.warnings.map((warning) => html("li", {}, warning)));
  show("statements-note", about.statements_note);
  /** @type {(part: Part) => boolean} */
  const hasEstimate = (part) => part.estimated || part.parts.some(hasEstimate);
  const isEstimated = [whole.profile, whole.idle, ...roles.entries.map(({ item }) => item.busy_profile)]
    .flat()
    .some(hasEstimate);
  show(
    "notes",
    ...[...about.notes, isEstimated && about.estimate_note, about.waits_note, about.cost].map((it) =>
      it ? note(it) : null,
    ),
  );

  for (const [id, list] of Object.entries({ statements, sessions, roles })) {
    byId(`${id}-section`).hidden = !list.entries.length;
    list.entries.forEach((entry, index) => {
      entry.key = index;
    });
  }
  byId("heat-section").hidden = !document.querySelector(".heat");
  byId("idle-section").hidden = byId("idle-time").hidden = !whole.idle.length;
  byId("background-time").hidden = !roles.entries.length;
}

function main() {
  /** @type {Page} */
  const page = JSON.parse(byId("data").textContent ?? "");
  const { about, timeline, series } = page;
  byId("report").hidden = false;
  drawFrame(page);
  drawSections(about, page);
  drawCauses(page);
  if (!timeline || !series) return;

  byId("chart-section").hidden = false;
  show("bucket-width", `Each step is the average over ${formatSeconds(timeline.bucket_s)}.`);
  const layers = layersOf(page.whole.profile, timeline, series);
  drawChart(layers, timeline, about.cpus);
  window.addEventListener("resize", () => drawChart(layers, timeline, about.cpus));
  installBrush(layers, timeline, (span) => {
    byId("selection").hidden = !span;
    if (span) drawSelection(page, timeline, span);
    drawSections(about, span ? recompute(page, timeline, series, span) : page);
  });
}

main();
