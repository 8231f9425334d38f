// A browser for each user of the server that `crates/cli/tests/live/serve.rs` started.

import assert from "node:assert/strict";
import { join } from "node:path";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Tab */

/** @param {string} name */
export const given = (name) => process.env[name] ?? assert.fail(`${name} is not set`);

export const browser = await chromium.launch({
  executablePath: given("CHROMIUM"),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--no-proxy-server"],
});

/**
 * Errors of scripts, and breaches of a page's policy.
 * @type {string[]}
 */
export const complaints = [];

export async function newTab() {
  const tab = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  tab.setDefaultTimeout(90_000);
  tab.on("pageerror", (error) => complaints.push(String(error.stack)));
  // Refusals are logged too, and the steps provoke some.
  tab.on(
    "console",
    (it) => it.type() === "error" && !/status of 4/.test(it.text()) && complaints.push(it.text()),
  );
  tab.on("dialog", (dialog) => dialog.accept());
  await tab.goto("http://127.0.0.1:8470");
  return tab;
}

/**
 * Clicks the link or button of this name.
 * @type {(tab: Tab, name: string) => Promise<void>}
 */
export const press = (tab, name) =>
  tab.locator(`a:text-is("${name}"), button:text-is("${name}")`).first().click();

/** @type {(tab: Tab, heading: string) => Promise<void>} */
export const arrive = (tab, heading) =>
  tab.locator(`main[aria-busy=false] h1:has-text("${heading}")`).waitFor();

/** @type {(tab: Tab, name: string, heading?: string) => Promise<void>} */
export const go = (tab, name, heading = name) => press(tab, name).then(() => arrive(tab, heading));

/** @type {(tab: Tab, values: Record<string, string>, button: string) => Promise<void>} */
export async function submit(tab, values, button) {
  for (const [label, value] of Object.entries(values))
    await tab.getByLabel(label, { exact: true }).fill(value);
  await press(tab, button);
}

export const isTour = given("TOUR") === "true";

/**
 * Only on the tour: in the light, in the dark, and on a phone.
 * @type {(tab: Tab, name: string) => Promise<void>}
 */
export async function picture(tab, name) {
  if (!isTour) return;
  for (const [ending, colorScheme, width] of /** @type {const} */ ([
    ["-dark", "dark", 1280],
    ["-phone", "light", 400],
    ["", "light", 1280],
  ])) {
    await tab.emulateMedia({ colorScheme });
    await tab.setViewportSize({ width, height: 800 });
    await tab.waitForTimeout(200);
    await tab.screenshot({ path: join(given("PICTURES"), `${name}${ending}.png`) });
  }
}
