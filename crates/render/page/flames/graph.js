// The flame graph: drawing, zooming, and reading a box by pointer or keyboard.

const ROW_HEIGHT = 19;
/** Of the graph's width. A narrower box shows after a zoom. */
const LEAST_WIDTH = 0.001;
const LEAST_NAMED_WIDTH = 0.018;

/**
 * @param {FlameSource} page
 * @param {number} weight
 * @param {number} whole
 */
function describeWeight(page, weight, whole) {
  const share = formatShare(shareOf(weight, whole) ?? 0);
  return page.about.is_time ? `~${formatSeconds(weight / 1e9)}, ${share}` : share;
}

class FlameGraph {
  /** @param {FlameSource} page */
  constructor(page) {
    this.page = page;
    this.root = growTree(page, [], false);
    this.zoomed = this.root;
    /** @type {FlameBox | null} */
    this.current = null;
    /** @type {((box: FlameBox) => boolean) | null} */
    this.matches = null;
    /** @type {Map<Element, FlameBox>} */
    this.drawn = new Map();

    const graph = byId("graph");
    const boxAt = (/** @type {Event} */ event) => this.drawn.get(/** @type {Element} */ (event.target)) ?? null;
    graph.addEventListener("pointermove", (event) => this.point(boxAt(event), event.clientX));
    graph.addEventListener("pointerleave", () => this.point(null));
    graph.addEventListener("blur", () => this.point(null));
    graph.addEventListener("click", (event) => this.zoom(boxAt(event) ?? this.zoomed));
    graph.addEventListener("keydown", (event) => this.press(event));
    byId("reset").addEventListener("click", () => this.zoom(this.root));
  }

  /** @param {FlameBox} root */
  plant(root) {
    this.root = root;
    this.current = null;
    this.zoom(root);
  }

  /** @param {FlameBox} box */
  zoom(box) {
    const graph = byId("graph");
    const bottom = graph.getBoundingClientRect().bottom;
    const wasDrawn = this.zoomed !== box && this.zoomed.total > 0 && this.current !== null;
    this.zoomed = box;
    byId("reset").hidden = box === this.root;
    this.draw();
    // Its rows are counted from the bottom, and should stay under the pointer.
    if (wasDrawn) window.scrollBy(0, graph.getBoundingClientRect().bottom - bottom);
    this.point(this.current);
  }

  draw() {
    this.drawn.clear();
    let rows = 0;
    for (let box = this.zoomed.parent; box; box = box.parent) this.place(box, 0, 1).classList.add("below");
    walkTree(this.zoomed, (box) => {
      const width = box.total / this.zoomed.total;
      if (!(width >= LEAST_WIDTH)) return false;
      this.place(box, (box.start - this.zoomed.start) / this.zoomed.total, width);
      rows = Math.max(rows, box.depth + 1);
      return true;
    });
    const boxes = document.createDocumentFragment();
    for (const element of this.drawn.keys()) boxes.append(element);
    show("graph", boxes).style.height = `${rows * ROW_HEIGHT}px`;
  }

  /**
   * @param {FlameBox} box
   * @param {number} left
   * @param {number} width
   */
  place(box, left, width) {
    const element = html("div", {}, width >= LEAST_NAMED_WIDTH && box.name);
    if (this.matches) element.className = box.parent && this.matches(box) ? "found" : "passed";
    const { color, strength } = this.shade(box);
    element.style.setProperty("--strength", `${strength}%`);
    element.style.setProperty("--color", color);
    Object.assign(element.style, {
      left: `${left * 100}%`,
      width: `${width * 100}%`,
      bottom: `${box.depth * ROW_HEIGHT}px`,
    });
    this.drawn.set(element, box);
    return element;
  }

  /**
   * Shades tell neighbours of one layer apart, and a function has the same one everywhere.
   * @param {FlameBox} box
   */
  shade(box) {
    return { color: layerColor(box.layer), strength: 50 + (((box.callee + 1) * 7) % 4) * 6 };
  }

  /**
   * @param {FlameBox} box
   * @returns {Child[]}
   */
  describe(box) {
    const [, module, layer] = this.page.functions[box.callee] ?? [];
    const line = (/** @type {string} */ name, /** @type {number} */ weight) =>
      html("div", {}, html("span", {}, name), describeWeight(this.page, weight, this.root.total));
    return [
      html("p", {}, [module, layer].filter(Boolean).join(" · ")),
      line("This box", box.total),
      box.own > 0 && line("Running itself", box.own),
    ];
  }

  /**
   * @param {FlameBox | null} box
   * @param {number} [x] where the pointer is
   */
  point(box, x) {
    const element = [...this.drawn].find(([, drawn]) => drawn === box)?.[0];
    const tip = byId("reading");
    document.querySelector("#graph .current")?.classList.remove("current");
    this.current = element ? box : null;
    tip.hidden = !element;
    if (!element || !box) return;
    element.classList.add("current");
    show("reading", html("code", {}, box.name), ...this.describe(box));
    const [place, frame] = [element, byId("plot")].map((it) => it.getBoundingClientRect());
    const left = (x ?? place.left) - frame.left + 12;
    tip.style.left = `${Math.max(0, Math.min(left, frame.width - tip.offsetWidth))}px`;
    tip.style.top = `${place.bottom - frame.top + 6}px`;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const box = this.current ?? this.zoomed;
    const row = [...this.drawn.values()].filter((it) => it.depth === box.depth).sort((a, b) => a.start - b.start);
    const above = [...this.drawn.values()].filter((it) => it.parent === box).sort((a, b) => b.total - a.total);
    /** @type {Record<string, FlameBox | null | undefined>} */
    const moves = {
      ArrowUp: above[0],
      ArrowDown: box.parent,
      ArrowLeft: row[row.indexOf(box) - 1],
      ArrowRight: row[row.indexOf(box) + 1],
    };
    if (event.key in moves) {
      this.point(moves[event.key] ?? box);
      document.querySelector("#graph .current")?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" || event.key === "Escape") {
      this.zoom(event.key === "Enter" ? box : this.root);
    } else {
      return;
    }
    event.preventDefault();
  }
}
