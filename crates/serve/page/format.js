// Times and sizes, and lists too long for one page.

import { html, link, row } from "./dom.js";

export const PAGE_LENGTH = 100;

/** @param {string | null} time */
export function when(time) {
  if (!time) return "–";
  // Sweden writes dates as ISO 8601 does.
  return html("time", { datetime: time, title: time }, new Date(time).toLocaleString("sv-SE"));
}

/** @param {number} value */
export function seconds(value) {
  if (value < 1) return `${Number((value * 1000).toPrecision(3))} ms`;
  return `${value < 100 ? value.toPrecision(3) : Math.round(value).toLocaleString("en")} s`;
}

/** @param {number} value in seconds */
export function span(value) {
  const whole = Math.max(0, Math.round(value));
  if (whole < 120) return `${whole} s`;
  if (whole < 7200) return `${Math.round(whole / 60)} min`;
  return whole < 172800 ? `${Math.round(whole / 3600)} h` : `${Math.round(whole / 86400)} days`;
}

/** @param {string} time */
export const ago = (time) =>
  html("time", { datetime: time, title: time }, `${span((Date.now() - Date.parse(time)) / 1000)} ago`);

/** @param {Run} run */
export function took({ started_at, ended_at }) {
  if (!started_at) return "–";
  return span(((ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at)) / 1000);
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
  return `${Number((value / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * @param {string} page
 * @param {URLSearchParams} query
 * @param {{id: number}[]} shown
 */
export function pager(page, query, shown) {
  const [newest, older] = [new URLSearchParams(query), new URLSearchParams(query)];
  newest.delete("before");
  older.set("before", String(shown.at(-1)?.id));
  return row(
    query.has("before") && link(`#/${page}?${newest}`, "Newest", "button"),
    shown.length === PAGE_LENGTH && link(`#/${page}?${older}`, "Older", "button"),
  );
}
