// Pointing at the chart and selecting a range on it, with a pointer or the keyboard.

/**
 * @param {Timeline} timeline
 * @param {Span} span
 */
function describeSpan({ edges }, { first, last }) {
  return `${formatEdge(edges[first])} to ${formatEdge(edges[last + 1])}`;
}

/**
 * @param {Layer[]} layers
 * @param {Timeline} timeline
 * @param {number} bucket
 */
function tooltipContent(layers, timeline, bucket) {
  const line = (/** @type {Child[]} */ name, /** @type {number} */ value) =>
    html("div", {}, html("span", {}, ...name), html("b", {}, formatActive(value)));
  const title = html("p", {}, describeSpan(timeline, { first: bucket, last: bucket }));
  if (!timeline.covered_s[bucket]) return [title, html("div", {}, "Not recorded")];
  const present = layers.filter((layer) => layer.values[bucket] !== 0).reverse();
  return [
    title,
    ...present.map((layer) => line([patch("swatch", layer.color), layer.name], layer.values[bucket])),
    line(["Active sessions"], sumOf(present.map((layer) => layer.values[bucket]))),
  ];
}

/**
 * @param {Layer[]} layers
 * @param {Timeline} timeline
 * @param {(span: Span | null) => void} onSelect
 */
function installBrush(layers, timeline, onSelect) {
  const brush = byId("brush");
  const buckets = timeline.covered_s.length;
  const clamp = (/** @type {number} */ bucket) => Math.min(Math.max(bucket, 0), buckets - 1);
  let cursor = 0;
  /** @type {number | null} Where the selection being made began. */
  let anchor = null;
  /** @type {Span | null} */
  let selected = null;

  /**
   * @param {string} id
   * @param {Span | null} span
   */
  function mark(id, span) {
    const marker = byId(id);
    marker.hidden = !span;
    if (!span) return;
    marker.style.left = `${(span.first / buckets) * 100}%`;
    marker.style.width = `${((span.last - span.first + 1) / buckets) * 100}%`;
  }

  /** @param {number | null} bucket */
  function pointAt(bucket) {
    byId("tooltip").hidden = bucket === null;
    mark("cursor", bucket === null ? null : { first: bucket, last: bucket });
    if (bucket === null) return;
    cursor = bucket;
    const { style } = show("tooltip", ...tooltipContent(layers, timeline, bucket));
    const onLeftHalf = bucket < buckets / 2;
    style.left = onLeftHalf ? `${Math.min((bucket + 1) / buckets, 0.5) * 100}%` : "";
    style.right = onLeftHalf ? "" : `${(1 - bucket / buckets) * 100}%`;
  }

  /** @param {Span | null} span */
  function select(span) {
    selected = span;
    mark("selected", span);
    onSelect(span);
  }

  const spanFrom = (/** @type {number} */ start) => ({
    first: Math.min(start, cursor),
    last: Math.max(start, cursor),
  });

  /** @param {PointerEvent} event */
  function follow(event) {
    const { left, width } = brush.getBoundingClientRect();
    pointAt(clamp(Math.floor(((event.clientX - left) / width) * buckets)));
  }

  /** @type {number | null} */
  let pressedAtX = null;
  brush.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    brush.setPointerCapture(event.pointerId);
    follow(event);
    anchor = cursor;
    pressedAtX = event.clientX;
  });
  brush.addEventListener("pointermove", (event) => {
    follow(event);
    if (pressedAtX !== null && anchor !== null) mark("selected", spanFrom(anchor));
  });
  brush.addEventListener("pointerup", (event) => {
    if (pressedAtX === null || anchor === null) return;
    // A click clears a selection, and without one it selects the bucket.
    const clicked = Math.abs(event.clientX - pressedAtX) < 3;
    select(clicked && selected ? null : spanFrom(anchor));
    anchor = pressedAtX = null;
  });
  brush.addEventListener("pointercancel", () => {
    anchor = pressedAtX = null;
    mark("selected", selected);
  });
  brush.addEventListener("pointerleave", () => pointAt(null));
  brush.addEventListener("blur", () => pointAt(null));

  brush.addEventListener("keydown", (event) => {
    const moves = {
      ArrowLeft: -1,
      ArrowRight: 1,
      PageUp: -10,
      PageDown: 10,
      Home: -buckets,
      End: buckets,
      Enter: 0,
    };
    const move = new Map(Object.entries(moves)).get(event.key);
    if (move === undefined) return;
    event.preventDefault();
    anchor = event.shiftKey || move === 0 ? (anchor ?? cursor) : null;
    pointAt(clamp(cursor + move));
    if (anchor !== null) select(spanFrom(anchor));
  });

  const clear = () => {
    anchor = pressedAtX = null;
    select(null);
  };
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && (selected || anchor !== null)) clear();
  });
  byId("clear").addEventListener("click", () => {
    clear();
    brush.focus({ preventScroll: true });
  });
}
