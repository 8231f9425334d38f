// The layers and the functions of the chosen samples, by the rules of the analysis crate.

const FUNCTIONS_AT_FIRST = 20;
const MOST_FUNCTIONS = 2000;

/**
 * Largest first.
 * @param {Flame[]} flames
 * @param {(flame: Flame) => string} nameOf
 */
function groupFlames(flames, nameOf) {
  /** @type {Map<string, Flame[]>} */
  const groups = new Map();
  for (const flame of flames) {
    const group = groups.get(nameOf(flame)) ?? [];
    group.push(flame);
    groups.set(nameOf(flame), group);
  }
  const named = [...groups].map(([name, flames]) => ({ name, flames, weight: weightOf(flames) }));
  return named.sort((a, b) => b.weight - a.weight);
}

/**
 * @param {FlamePage} page
 * @param {Flame[]} all
 */
function drawLayers(page, all) {
  const [whole, hasCounts] = [weightOf(all), samplesOf(all) !== null];
  /** @type {(group: { name: string, flames: Flame[], weight: number }, layer: string) => TableLine} */
  const line = ({ name, flames, weight }, layer) => ({
    key: name,
    label: [patch("swatch", layerColor(layer)), name],
    item: {
      seconds: page.about.is_time ? weight / 1e9 : null,
      share: weight / whole,
      samples: hasCounts ? samplesOf(flames) : null,
      estimated: true,
      color: layerColor(layer),
    },
  });
  const pathOf = (/** @type {Flame} */ flame) => page.paths[flame[1]];
  const layers = groupFlames(all, (flame) => pathOf(flame).layer);
  const lines = layers.map((layer) => {
    const isSplit = layer.flames.some((flame) => !pathOf(flame).is_own);
    const parts = isSplit ? groupFlames(layer.flames, (flame) => pathOf(flame).part ?? "") : [];
    const children = parts.map((part) => line(part, pathOf(part.flames[0]).is_own ? layer.name : part.name));
    if (layer.weight >= whole / 20) openPaths.add(`layers/${layer.name}`);
    return { ...line(layer, layer.name), children };
  });
  show("layers", table(page.about.columns.layers, lines, "layers"));
  return layers;
}

/**
 * @param {FlamePage} page
 * @param {Flame[]} flames
 */
function sumFunctions(page, flames) {
  /** @type {Map<number, FunctionSums>} */
  const sums = new Map();
  let [hidesFrames, knowsSelf] = [false, true];
  const isHidden = (/** @type {number} */ callee) => page.functions[callee][0] === HIDDEN_FRAMES;
  for (const flame of flames) {
    const callees = calleesOf(page, flame);
    hidesFrames ||= callees.some(isHidden);
    knowsSelf &&= callees.length === 1 || !isHidden(callees[0]);
    for (const callee of new Set(callees.filter((it) => callees.length === 1 || !isHidden(it)))) {
      const sum = sums.get(callee) ?? { callee, own: 0, total: 0, paths: new Map() };
      sums.set(callee, sum);
      sum.total += flame[2];
      if (callee !== callees[0]) continue;
      sum.own += flame[2];
      sum.paths.set(flame[1], (sum.paths.get(flame[1]) ?? 0) + flame[2]);
    }
  }
  return { sums: [...sums.values()], hidesFrames, knowsSelf };
}

/**
 * @param {FlamePage} page
 * @param {Flame[]} flames
 * @param {boolean} isWhole nothing was chosen on the page, so a report's printed totals hold
 * @param {(name: string) => void} search
 */
function drawFunctions(page, flames, isWhole, search, most = FUNCTIONS_AT_FIRST) {
  const [whole, { sums, hidesFrames, knowsSelf }] = [weightOf(flames), sumFunctions(page, flames)];
  const items = sums.map(({ callee, own, total, paths }) => {
    const [name, module, ownLayer, given] = page.functions[callee];
    const path = page.paths[[...paths].sort((a, b) => b[1] - a[1])[0]?.[0]];
    const layer = path ? (path.is_own ? path.layer : `${path.layer.split(" and ")[0]}: ${path.part}`) : ownLayer;
    const [printed, seen] = [isWhole ? given : null, total / whole];
    const ofStacks = page.about.has_callers ? `${hidesFrames ? "≥" : ""}${formatShare(seen)}` : null;
    const figures = { self_share: knowsSelf ? own / whole : null, total_share: printed ?? seen };
    return { name, module, layer, total: printed === null ? ofStacks : formatShare(printed), ...figures };
  });
  const isByTotal = /** @type {HTMLSelectElement} */ (byId("order")).value === "total";
  const byOwn = (/** @type {{ self_share: number | null }} */ item) => (isByTotal ? 0 : (item.self_share ?? 0));
  items.sort((a, b) => byOwn(b) - byOwn(a) || b.total_share - a.total_share);
  const lines = items.slice(0, most).map((item, at) => {
    const link = html("button", { type: "button", class: "link", title: item.name }, item.name);
    link.addEventListener("click", () => search(item.name));
    return { key: String(at), item, label: [link] };
  });
  const rest = Math.min(items.length, MOST_FUNCTIONS) - lines.length;
  const more = html("button", { type: "button", class: "action" }, `Show ${formatCount(rest)} more`);
  more.addEventListener("click", () => drawFunctions(page, flames, isWhole, search, MOST_FUNCTIONS));
  show("functions", table(page.about.columns.functions, lines, "functions"), rest > 0 && more);
}
