// From stacks to the boxes of a flame graph.

const HIDDEN_FRAMES = "[...]";

/**
 * A stack's functions, innermost first.
 * @param {FlameFrames} page
 * @param {Flame} flame
 */
function calleesOf(page, [innermost]) {
  const callees = [];
  for (let frame = innermost; frame >= 0; frame = page.frames[frame][0]) callees.push(page.frames[frame][1]);
  return callees;
}

/** @param {Flame[]} flames */
function weightOf(flames) {
  return sumOf(flames.map((flame) => flame[2]));
}

/**
 * @param {Flame[]} flames
 * @returns {number | null}
 */
function samplesOf(flames) {
  return flames.some((flame) => flame[3] === null) ? null : sumOf(flames.map((flame) => flame[3] ?? 0));
}

/** @param {string} layer */
function layerColor(layer) {
  return `var(--layer-${layer.toLowerCase().split(" ")[0]})`;
}

/**
 * Boxes with one parent are in the order of their names, as Brendan Gregg has them, so that two graphs compare.
 * @param {FlameFrames} page
 * @param {Flame[]} flames
 * @param {boolean} isInverted whether the sampled functions come first, with their callers above them
 */
function growTree(page, flames, isInverted) {
  const sums = { start: 0, total: 0, own: 0 };
  /** @type {FlameBox} */
  const root = { callee: -1, name: "all", layer: "other", parent: null, children: [], depth: 0, ...sums };
  /** @type {Map<FlameBox, Map<number, FlameBox>>} */
  const known = new Map();
  for (const flame of flames) {
    const callees = calleesOf(page, flame);
    let box = root;
    root.total += flame[2];
    for (const callee of isInverted ? callees : callees.reverse()) {
      const siblings = known.get(box) ?? new Map();
      known.set(box, siblings);
      if (!siblings.has(callee)) {
        const [name, , own] = page.functions[callee];
        const layer = name === HIDDEN_FRAMES ? "unknown" : (own ?? (isInverted ? "other" : box.layer));
        siblings.set(callee, { callee, name, layer, parent: box, children: [], depth: box.depth + 1, ...sums });
        box.children.push(siblings.get(callee));
      }
      box = siblings.get(callee);
      box.total += flame[2];
      if (isInverted && box.depth === 1) box.own += flame[2];
    }
    if (!isInverted) box.own += flame[2];
  }
  walkTree(root, (box) => {
    let start = box.start;
    for (const child of box.children.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      child.start = start;
      start += child.total;
    }
    return true;
  });
  return root;
}

/**
 * Without recursion, since a stack may be thousands deep.
 * @param {FlameBox} root
 * @param {(box: FlameBox) => boolean} visit gives whether to go on to its children
 */
function walkTree(root, visit) {
  const waiting = [root];
  for (let box = waiting.pop(); box; box = waiting.pop())
    if (visit(box)) for (const child of box.children) waiting.push(child);
}

/**
 * Each sample counts once, however many of its frames match.
 * @param {FlameBox} root
 * @param {(box: FlameBox) => boolean} matches
 */
function matchedWeight(root, matches) {
  let weight = 0;
  walkTree(root, (box) => {
    const isMatch = box !== root && matches(box);
    if (isMatch) weight += box.total;
    return !isMatch;
  });
  return weight;
}

/**
 * A piece of a name in any case, or in quotes, a whole name.
 * @param {string} text
 * @returns {((box: FlameBox) => boolean) | null}
 */
function matcherOf(text) {
  const [whole, piece] = [/^"(.+)"$/s.exec(text)?.[1], text.toLowerCase()];
  return text ? (box) => (whole ? box.name === whole : box.name.toLowerCase().includes(piece)) : null;
}
