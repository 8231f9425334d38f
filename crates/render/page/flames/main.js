// Reads the data of the page of stacks, and draws it.

/**
 * @param {FlamePage} page
 * @param {Flame[]} flames
 * @param {{ name: string, weight: number }[]} layers
 * @param {string} state
 * @param {boolean} isWhole
 */
function drawFlameFigures({ about }, flames, layers, state, isWhole) {
  const whole = weightOf(flames);
  /** @type {(id: string, value: number | null, text: (value: number) => string, caption: string) => void} */
  const figure = (id, value, text, caption) => {
    byId(id).hidden = value === null;
    if (value !== null) show(id, html("strong", { "data-value": value }, text(value)), html("span", {}, caption));
  };
  figure("time", about.is_time ? whole / 1e9 : null, (it) => `~${formatSeconds(it)}`, state);
  figure("samples", isWhole ? about.samples : samplesOf(flames), formatCount, "Samples");
  ["first-layer", "second-layer"].forEach((id, rank) => {
    figure(id, layers[rank] ? layers[rank].weight / whole : null, formatShare, `in ${layers[rank]?.name}`);
  });
}

/** @param {FlameBox} root */
function drawFlameLegend(root) {
  /** @type {Map<string, number>} */
  const areas = new Map();
  walkTree(root, (box) => {
    areas.set(box.layer, (areas.get(box.layer) ?? 0) + box.total);
    return true;
  });
  const names = [...areas].sort((a, b) => b[1] - a[1]).map(([name]) => name);
  show("colors", ...names.map((name) => html("li", {}, patch("swatch", layerColor(name)), name)));
}

function flamesMain() {
  /** @type {FlamePage} */
  const page = JSON.parse(byId("data").textContent ?? "");
  const { about } = page;
  byId("report").hidden = false;
  document.title = printable(`waitscope cpu: ${about.instances[0]}`);
  show("instances", ...about.instances.map((instance) => html("span", {}, instance)));
  show("range", about.time_range, about.filters.length > 0 && html("code", {}, about.filters.join(" ")));
  show("method", about.method);
  show("warnings", ...about.warnings.map((warning) => html("li", {}, warning)));
  show("notes", ...about.notes.map((text) => html("p", { class: "note" }, text)));

  const [field, inverted] = ["search", "inverted"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));
  const [graph, chosen] = [new FlameGraph(page), firstChoices(page)];
  const highlight = () => {
    graph.matches = matcherOf(field.value);
    const weight = graph.matches && matchedWeight(graph.root, graph.matches);
    show("found", weight !== null && `Found in ${describeWeight(page, weight, graph.root.total)}`);
    graph.draw();
  };
  const search = (/** @type {string} */ name) => {
    field.value = `"${name}"`;
    highlight();
    field.scrollIntoView({ block: "nearest" });
  };
  /** @type {Flame[] | null} */
  let first = null;
  const redraw = () => {
    const flames = drawChoices(page, chosen, redraw);
    first ??= flames;
    const isWhole = flames.length === first.length && flames.every((flame, at) => flame === first?.[at]);
    graph.plant(growTree(page, flames, inverted.checked));
    highlight();
    // It is of the first choice alone.
    byId("method").style.visibility = isWhole ? "" : "hidden";
    byId("nothing").hidden = flames.length > 0;
    drawFlameLegend(graph.root);
    drawFlameFigures(page, flames, drawLayers(page, flames), page.choices[0][Number(chosen[0])], isWhole);
    byId("order").onchange = () => drawFunctions(page, flames, isWhole, search);
    drawFunctions(page, flames, isWhole, search);
  };
  field.value = about.function ? `"${about.function}"` : "";
  field.addEventListener("input", highlight);
  inverted.addEventListener("change", redraw);
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === field) return;
    event.preventDefault();
    field.focus();
  });
  redraw();
}

flamesMain();
