// Opens the pages that `tests/render/page.rs` wrote, and reads figures off them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Tab */

const folder = process.env.PAGES ?? "";

export const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"],
});

/** @param {string} name */
export function jsonReport(name) {
  return JSON.parse(readFileSync(join(folder, `${name}.json`), "utf8"));
}

/**
 * Runs `check` on a page, which must log nothing and request nothing but itself.
 * @param {string} name
 * @param {(tab: Tab) => Promise<void>} check
 */
export async function visit(name, check) {
  const url = pathToFileURL(join(folder, `${name}.html`)).href;
  const tab = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  /** @type {string[]} */
  const events = [];
  tab.on("console", (message) => events.push(message.text()));
  tab.on("pageerror", (error) => events.push(String(error.stack)));
  tab.on("request", (request) => events.push(request.url()));
  await tab.goto(url);
  assert.deepEqual(events, [url]);
  await check(tab);
  assert.deepEqual(events, [url]);
  await tab.close();
}

/**
 * @param {Tab} tab
 * @param {string} name
 */
export async function screenshot(tab, name) {
  await tab.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}

/**
 * Drags from the middle of one bucket to the middle of another.
 * @param {Tab} tab
 * @param {number} first
 * @param {number} last
 * @param {number} buckets
 */
export async function drag(tab, first, last, buckets) {
  const box = await tab.locator("#brush").boundingBox();
  assert.ok(box);
  const x = (/** @type {number} */ bucket) => box.x + ((bucket + 0.5) / buckets) * box.width;
  await tab.mouse.move(x(first), box.y + 100);
  await tab.mouse.down();
  await tab.mouse.move(x(last), box.y + 120, { steps: 5 });
  await tab.mouse.up();
}

/**
 * The exact values behind one column of a section's own table, open lines included.
 * @param {Tab} tab
 * @param {string} section
 * @param {string} key
 */
export function column(tab, section, key) {
  return tab
    .locator(
      `#${section} > table > tbody > tr > [data-key="${key}"], #${section} > div > table [data-key="${key}"]`,
    )
    .evaluateAll((cells) => cells.map(({ dataset }) => (dataset.value ? Number(dataset.value) : null)));
}

/**
 * @param {Tab} tab
 * @param {string} id
 */
export async function figure(tab, id) {
  return Number(await tab.locator(`#${id} strong`).getAttribute("data-value"));
}

/**
 * Opens every line within `scope`, at every depth.
 * @param {Tab} tab
 * @param {string} scope
 */
export async function openAll(tab, scope) {
  const closed = tab.locator(`${scope} button[aria-expanded="false"]`);
  while (await closed.count()) await closed.first().click();
}
