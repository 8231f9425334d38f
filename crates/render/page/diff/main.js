// Reads the data of the page of a comparison, and draws it. The graph follows Brendan Gregg's differential flame graphs.

/**
 * Grey for no change, and at full strength for what only one side has.
 * @param {number} a
 * @param {number} b
 */
function changeColor(a, b) {
  const size = Math.abs(b - a) / Math.max(a, b, Number.MIN_VALUE);
  return `color-mix(in srgb, var(--${b > a ? "grew" : "fell"}) ${Math.round(100 * Math.sqrt(size))}%, var(--line))`;
}

class DiffGraph extends FlameGraph {
  /** @param {boolean} isTime */
  constructor(isTime) {
    super({ functions: [], frames: [], about: { is_time: isTime } });
    /** @type {Map<FlameBox, number[]>} */
    this.sides = new Map();
    this.format = isTime ? formatSeconds : formatShare;
  }

  /**
   * @param {DiffTree} tree
   * @param {number} partOfB in the widths
   */
  plantSides(tree, partOfB) {
    /** @type {Flame[]} */
    const flames = tree.branches.map(([frame, a, b]) => [frame, 0, a * (1 - partOfB) + b * partOfB, null, []]);
    const root = growTree(tree, flames, false);
    this.sides.clear();
    tree.branches.forEach(([, a, b], at) => {
      const way = [root];
      for (const callee of calleesOf(tree, flames[at]).reverse())
        way.push(...way[way.length - 1].children.filter((child) => child.callee === callee));
      for (const box of way) this.sides.set(box, [this.sidesOf(box)[0] + a, this.sidesOf(box)[1] + b]);
    });
    this.plant(root);
  }

  /** @param {FlameBox} box */
  sidesOf(box) {
    return this.sides.get(box) ?? [0, 0];
  }

  /** @param {FlameBox} box */
  shade(box) {
    const [a, b] = this.sidesOf(box);
    return { color: changeColor(a, b), strength: 75 };
  }

  /** @param {FlameBox} box */
  describe(box) {
    const [a, b] = this.sidesOf(box);
    const sign = b > a ? "+" : "";
    const relative = a === 0 ? "only in B" : b === 0 ? "only in A" : `${sign}${((b / a - 1) * 100).toFixed(1)}%`;
    const lines = { A: this.format(a), B: this.format(b), Change: `${sign}${this.format(b - a)}, ${relative}` };
    return Object.entries(lines).map(([name, text]) => html("div", {}, html("span", {}, name), text));
  }
}

/** @param {DiffPage} page */
function drawDiffGraph(page) {
  const [field, trees, widths] = ["search", "tree", "widths"].map(
    (id) => /** @type {HTMLInputElement} */ (byId(id)),
  );
  const graph = new DiffGraph(page.is_time);
  show("tree", ...page.graphs.map(({ title }, value) => html("option", { value }, title)));
  show("explanation", `A box is as wide as its ${page.measure}. Colours include noise. Click a box to zoom.`);
  /** @type {[string, number, number][]} */
  const legend = [
    ["only in A", 1, 0],
    ["halved", 2, 1],
    ["the same", 1, 1],
    ["+20%", 1, 1.2],
    ["doubled", 1, 2],
    ["only in B", 0, 1],
  ];
  const swatch = (/** @type {string} */ color) => patch("swatch", `color-mix(in srgb, ${color} 75%, var(--card))`);
  show("colors", ...legend.map(([name, a, b]) => html("li", {}, swatch(changeColor(a, b)), name)));
  const highlight = () => {
    graph.matches = matcherOf(field.value);
    const weight = graph.matches && matchedWeight(graph.root, graph.matches);
    show("found", weight !== null && `Found in ${formatShare(shareOf(weight, graph.root.total) ?? 0)} of the width`);
    graph.draw();
  };
  const redraw = () => {
    graph.plantSides(page.graphs[Number(trees.value)], Number(widths.value));
    highlight();
  };
  field.addEventListener("input", highlight);
  for (const choice of [trees, widths]) choice.addEventListener("change", redraw);
  redraw();
}

function diffMain() {
  /** @type {DiffPage} */
  const page = JSON.parse(byId("data").textContent ?? "");
  const [headline, ...reasons] = page.summary;
  const item = (/** @type {string} */ text) => html("li", {}, text);
  const note = (/** @type {string} */ text) => html("p", { class: "note" }, text);
  const side = (/** @type {string[]} */ [name, ...lines], /** @type {number} */ at) =>
    html("div", {}, html("strong", {}, `${"AB"[at]}: ${name}`), ...lines.map(note));
  byId("report").hidden = false;
  byId("verdict").className = page.verdict;
  document.title = printable(`waitscope diff: ${page.sides.map(([name]) => name).join(" against ")}`);
  show("sides", ...page.sides.map(side));
  show("headline", headline);
  show("summary", ...reasons.map(item), page.check && item(page.check));
  show("warnings", ...page.warnings.map(item));
  show("notes", ...page.notes.map(note));
  drawSheets(page.sheets);
  byId("graph-section").hidden = page.graphs.length === 0;
  if (page.graphs.length > 0) drawDiffGraph(page);
}

diffMain();
