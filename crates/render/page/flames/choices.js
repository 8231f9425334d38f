// Choosing which samples to draw.

/** Each one's label, and its name for everything. A state has none: time on and off the CPU is never added. */
const FLAME_CHOICES = [
  ["State", ""],
  ["Work", "All"],
  ["Process", "All"],
  ["Statement", "All"],
  ["Wait event", "All"],
];
const EVERYTHING = "all";
const MOST_OPTIONS = 200;

/**
 * @param {FlamePage} page
 * @returns {string[]} for each choice a position, `null` for none, or `EVERYTHING`
 */
function firstChoices(page) {
  const given = [String(Number(page.about.off_cpu)), String(page.work ?? EVERYTHING)];
  return FLAME_CHOICES.map((_, at) => given[at] ?? EVERYTHING);
}

/**
 * Each choice narrows those after it. One that no longer fits gives way to everything.
 * @param {FlamePage} page
 * @param {string[]} chosen
 * @param {() => void} redraw
 * @returns {Flame[]} those that are chosen
 */
function drawChoices(page, chosen, redraw) {
  let flames = page.flames;
  const focused = document.activeElement?.id;
  const selects = FLAME_CHOICES.map(([label, everything], at) => {
    /** @type {Map<string, number>} */
    const weights = new Map();
    for (const flame of flames) weights.set(String(flame[4][at]), (weights.get(String(flame[4][at])) ?? 0) + flame[2]);
    if (everything && !weights.has(chosen[at])) chosen[at] = EVERYTHING;
    const whole = weightOf(flames);
    if (chosen[at] !== EVERYTHING) flames = flames.filter((flame) => String(flame[4][at]) === chosen[at]);
    if (weights.size === 0 || (weights.size === 1 && flames.length > 0)) return null;

    const ranked = [...weights].sort((a, b) => (everything ? b[1] - a[1] : Number(a[0]) - Number(b[0])));
    const option = (/** @type {[string, number]} */ [value, weight]) => {
      const name = page.choices[at][Number(value)] ?? (label === "Wait event" ? page.about.no_wait : "(unknown)");
      return html("option", { value }, everything ? `${formatShare(weight / whole)} ${name}` : name);
    };
    const select = /** @type {HTMLSelectElement} */ (
      html(
        "select",
        { id: `choice-${at}` },
        everything && html("option", { value: EVERYTHING }, everything),
        ...ranked.filter(([value], rank) => rank < MOST_OPTIONS || value === chosen[at]).map(option),
      )
    );
    select.value = chosen[at];
    select.addEventListener("change", () => {
      chosen[at] = select.value;
      redraw();
    });
    return html("label", {}, label, select);
  });
  show("choices", ...selects);
  if (focused?.startsWith("choice-")) document.getElementById(focused)?.focus();
  return flames;
}
