// Figures as people read them, as `src/units.rs` writes them for the terminal.

/** @param {number} value */
function threeDigits(value) {
  const size = Math.abs(value);
  return value.toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2);
}

/** @type {[below: number, size: number, unit: string][]} */
const TIME_UNITS = [
  [999.5e-6, 1e-6, "µs"],
  [0.9995, 1e-3, "ms"],
  [600, 1, "s"],
  [7200, 60, "min"],
  [3598200, 3600, "h"],
];

/** @param {number} value */
function formatSeconds(value) {
  if (value === 0) return "0 s";
  if (Math.abs(value) < 999.5e-9) return `${Math.round(value * 1e9)} ns`;
  const [, size, unit] = TIME_UNITS.find(([below]) => Math.abs(value) < below) ?? [0, 86400, "d"];
  return `${threeDigits(value / size)} ${unit}`;
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 * @returns {string}
 */
function scaled(value, step, [unit, ...larger]) {
  return value >= step - 0.5 && larger.length
    ? scaled(value / step, step, larger)
    : `${threeDigits(value)} ${unit}`;
}

/** @param {number} value */
function formatCount(value) {
  return value < 1e7 ? value.toLocaleString("en-US") : scaled(value / 1e6, 1000, ["M", "G", "T", "P", "E"]);
}

/** @param {number} value */
function formatBytes(value) {
  return value < 1024 ? `${value} B` : scaled(value / 1024, 1024, ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
}

/** @param {number} value */
function formatShare(value) {
  return value > 0 && value < 0.0005 ? "<0.1%" : `${(value * 100).toFixed(1)}%`;
}

/** @param {number} value */
function formatActive(value) {
  return value > 0 && value < 0.005 ? "<0.01" : threeDigits(value);
}

/**
 * @param {number} part
 * @param {number} whole
 */
function shareOf(part, whole) {
  return whole > 0 ? part / whole : null;
}

/** @param {number[]} values */
function sumOf(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

/**
 * @param {Column} column
 * @param {Item} item
 * @returns {unknown}
 */
function readColumn(column, item) {
  /** @type {unknown} */
  let value = item;
  for (const field of column.key.split(".")) value = /** @type {Item | null} */ (value)?.[field];
  return value ?? null;
}

const FORMATS = { seconds: formatSeconds, count: formatCount, bytes: formatBytes, share: formatShare };

/**
 * @param {Column} column
 * @param {Item} item
 */
function formatColumn(column, item) {
  const value = readColumn(column, item);
  if (value === null || column.unit === "bar") return "";
  if (column.unit === "text" || column.unit === "figure") return String(value);
  return (column.key === "seconds" && item.estimated ? "~" : "") + FORMATS[column.unit](Number(value));
}

/**
 * Adds the class where the name alone is ambiguous, as PostgreSQL's `WALWrite` is.
 * @param {RowName} row
 * @param {RowName[]} rows
 */
function distinctName(row, rows) {
  const isShared = rows.some((other) => other.name === row.name && other.class !== row.class);
  return isShared ? `${row.name} (${row.class})` : row.name;
}

/**
 * The recorded host's time of day, or the offset if there is no wall clock.
 * @param {Edge} edge
 */
function formatEdge(edge) {
  return edge.time?.slice(11, 19) ?? formatSeconds(edge.offset_s);
}

/**
 * Spells out what could hide or reorder the text around it. Line breaks and tabs stay, for SQL.
 * @param {string} text
 */
function printable(text) {
  return text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
  });
}
