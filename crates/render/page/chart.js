// The stacked chart of active sessions over time.

const MOST_LAYERS = 10;
/** Keeps a nearly idle server from filling the chart. */
const LOWEST_PEAK = 0.05;
const CHART = { height: 260, left: 44, right: 12, top: 12, bottom: 26 };
/** CPU goes at the bottom, where the line at the CPU count can be read against it. */
const BOTTOM_KINDS = ["cpu", "cpu-queue"];

/**
 * One layer for each of the largest rows, and one for all others.
 * @param {Row[]} profile
 * @param {Timeline} timeline
 * @param {Series} series
 * @returns {Layer[]}
 */
function layersOf(profile, timeline, series) {
  const height = (/** @type {Row} */ row) =>
    BOTTOM_KINDS.includes(row.kind) ? BOTTOM_KINDS.indexOf(row.kind) : 2;
  const rows = profile.slice(0, MOST_LAYERS).sort((a, b) => height(a) - height(b));
  const layers = [
    ...rows.map((row) => [distinctName(row, profile), colorOf(row)]),
    ["All others", "var(--rest)"],
  ].map(([name, color]) => ({ name, color, values: timeline.covered_s.map(() => 0) }));
  const layerByRow = new Map(rows.map((row, index) => [rowKey(row), layers[index]]));
  const layerByQuantity = timeline.quantities.map((quantity) =>
    "work" in quantity && quantity.work === "Call"
      ? (layerByRow.get(rowKey(quantity.row)) ?? layers.at(-1))
      : null,
  );
  for (const [bucket, quantity, nanos] of series.points) {
    const layer = layerByQuantity[quantity];
    if (layer) layer.values[bucket] += shareOf(nanos / 1e9, timeline.covered_s[bucket]) ?? 0;
  }
  return layers.filter((layer) => layer.values.some((value) => value !== 0));
}

/**
 * The least of 1, 2 or 5 times a power of ten that is at least `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * @param {Timeline} timeline
 * @param {(edge: number) => number} x
 * @param {number} width
 */
function timeAxis({ edges }, x, width) {
  const step = Math.max(1, roundStep(90 / (x(1) - x(0))));
  const manyDays = (edges.at(-1)?.offset_s ?? 0) - edges[0].offset_s > 86400;
  return edges.flatMap((edge, index) => {
    if (index % step || x(index) > width - 36) return [];
    const label = manyDays && edge.time ? edge.time.slice(5, 16).replace("T", " ") : formatEdge(edge);
    const base = CHART.height - CHART.bottom;
    return [
      svg("line", { class: "tick", x1: x(index), x2: x(index), y1: base, y2: base + 4 }),
      svg("text", { x: x(index), y: base + 18, "text-anchor": "middle" }, label),
    ];
  });
}

/**
 * @param {Layer[]} layers
 * @param {Timeline} timeline
 * @param {number | null} cpus
 */
function drawChart(layers, timeline, cpus) {
  const width = byId("canvas").clientWidth;
  let tops = timeline.covered_s.map(() => 0);
  const stacks = layers.map((layer) => {
    const bottoms = tops;
    tops = bottoms.map((bottom, bucket) => bottom + Math.max(layer.values[bucket], 0));
    return { color: layer.color, bottoms, tops };
  });
  const peak = Math.max(...tops, LOWEST_PEAK);
  // A line far above the load would flatten it.
  const showsCpus = cpus !== null && cpus <= peak * 4;
  const step = roundStep(Math.max(peak, showsCpus ? cpus * 1.1 : 0) / 5);
  const steps = Math.ceil(Math.max(peak, showsCpus ? cpus * 1.1 : 0) / step - 1e-6);
  const right = width - CHART.right;
  const x = (/** @type {number} */ edge) => CHART.left + (edge / tops.length) * (right - CHART.left);
  const y = (/** @type {number} */ value) =>
    CHART.top + (1 - value / (steps * step)) * (CHART.height - CHART.top - CHART.bottom);
  const across = (/** @type {string} */ name, /** @type {number} */ value) =>
    svg("line", { class: name, x1: CHART.left, x2: right, y1: y(value), y2: y(value) });
  const outline = (/** @type {number[]} */ values) =>
    values.flatMap((value, bucket) => [`${x(bucket)},${y(value)}`, `${x(bucket + 1)},${y(value)}`]);

  const grid = Array.from({ length: steps + 1 }, (_, index) => index * step).flatMap((value) => [
    across("grid", value),
    svg(
      "text",
      { x: CHART.left - 8, y: y(value) + 4, "text-anchor": "end" },
      String(Number(value.toPrecision(3))),
    ),
  ]);
  const bands = stacks.map((stack) => {
    const band = svg("polygon", {
      points: [...outline(stack.tops), ...outline(stack.bottoms).reverse()].join(" "),
    });
    band.style.fill = stack.color;
    return band;
  });
  const picture = [...grid, ...bands, ...timeAxis(timeline, x, width), showsCpus && across("cpus", cpus)];
  show("canvas", svg("svg", { width, height: CHART.height, "aria-hidden": "true" }, ...picture));

  const { top, right: rightMargin, bottom, left } = CHART;
  byId("brush").style.inset = [top, rightMargin, bottom, left].map((margin) => `${margin}px`).join(" ");
  const cpuLegend = `${cpus} CPU${cpus === 1 ? "" : "s"}${showsCpus ? "" : ", far above the chart"}`;
  show(
    "legend",
    ...layers.map((layer) => html("li", {}, patch("swatch", layer.color), layer.name)),
    cpus !== null && html("li", {}, html("span", { class: "dash" }), cpuLegend),
  );
}
