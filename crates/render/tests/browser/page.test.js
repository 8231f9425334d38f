// The page as a person uses it. Run it through `cargo test -p waitscope-render`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { checkDiff } from "./diff.js";
import { browser, column, drag, figure, jsonReport, openAll, screenshot, visit } from "./driver.js";
import { checkFlames } from "./flames.js";

/** @typedef {import("./driver.js").Tab} Tab */

/**
 * @param {Item[]} items
 * @param {string} key
 */
const pluck = (items, key) => items.map((item) => item[key]);

/**
 * @param {Tab} tab
 * @param {string} name of the JSON report that the page must agree with
 */
async function assertFigures(tab, name) {
  const report = jsonReport(name);
  assert.equal(await figure(tab, "db-time"), report.db_time_s);
  assert.equal(await figure(tab, "idle-time"), report.idle_s);
  assert.ok(Math.abs((await figure(tab, "active")) - report.average_active_sessions) < 1e-12);
  for (const [section, ...keys] of [
    ["profile", "seconds", "count"],
    ["idle", "seconds"],
    ["statements", "seconds", "executions"],
    ["sessions", "db_time_s", "idle_s", "idle_in_transaction_s", "executions"],
    ["roles", "busy_s", "seconds"],
  ]) {
    const items = report[section === "roles" ? "background_roles" : section];
    for (const key of keys)
      assert.deepEqual(await column(tab, section, key), pluck(items, key), `${section} ${key}`);
  }
}

/** @param {Tab} tab */
async function assertHeatReading(tab) {
  assert.match(await tab.locator(".heat h3").innerText(), /WalSync/);
  await tab
    .locator(".heat .cells")
    .last()
    .hover({ position: { x: 2, y: 5 } });
  assert.equal(
    await tab.locator(".heat .reading").innerText(),
    "23:59:50 to 23:59:51\n1.05 ms to 2.10 ms\nWaits a second: 20\nTime waited a second: 40.0 ms",
  );
  await tab.mouse.move(0, 0);
  assert.equal(await tab.locator(".heat .reading").isVisible(), false);
}

/** @type {Record<string, [page: string, check: (tab: Tab) => Promise<void>]>} */
const CASES = {
  "the whole report equals its JSON": [
    "shop",
    async (tab) => {
      await assertFigures(tab, "shop");
      assert.equal(await tab.locator("#canvas polygon").count(), jsonReport("shop").profile.length);
      assert.match(await tab.locator("#legend").innerText(), /transactionid.*4 CPUs/s);
      await screenshot(tab, "light");
      await tab.setViewportSize({ width: 420, height: 800 });
      await tab.waitForFunction(
        () => document.querySelector("svg")?.clientWidth === document.getElementById("canvas")?.clientWidth,
      );
      assert.equal(await tab.evaluate(() => document.documentElement.scrollWidth), 420);
      await screenshot(tab, "narrow");
    },
  ],

  "a trace shows each statement's calls, plan and binds": [
    "trace",
    async (tab) => {
      assert.equal(await figure(tab, "db-time"), jsonReport("trace").db_time_s);
      await openAll(tab, "#statements");
      const shown = await tab.locator("#statements").innerText();
      assert.match(
        shown,
        /Calls.*execute\s+1\s.*Plan 22.*· INDEX UNIQUE SCAN ACCOUNTS_PK.*Slowest executions.*"Müller"/s,
      );
      assert.match(
        await tab.locator("#calls").innerText(),
        /Line 47 of .*every-line.trc, with binds "Müller"/,
      );
      assert.match(await tab.locator("#sheets").innerText(), /ORA-00942/);
      await screenshot(tab, "trace");
    },
  ],

  "an AWR report shows its histograms and statistics": [
    "awr",
    async (tab) => {
      assert.equal(await figure(tab, "db-time"), 2400.5);
      assert.match(
        await tab.locator("#sheets").innerText(),
        /256 µs to 512 µs\s+70.0%.*Load profile.*81,235\/s.*Time model/s,
      );
      await screenshot(tab, "awr");
    },
  ],

  "findings, a blocking tree and a waterfall show what the JSON says": [
    "shop",
    async (tab) => {
      const { findings, slow_calls: calls } = jsonReport("shop");
      assert.ok(findings.length > 0);
      assert.deepEqual(
        await tab.locator(".sentence").allTextContents(),
        findings.map((/** @type {Finding} */ it) => it.kind + it.text),
      );
      assert.match(await tab.locator("#trees summary").innerText(), /session 105.*idle in transaction/);
      assert.match(await tab.locator(".tree > li > ul > li").innerText(), /^session 102/);
      const [whole, wait] = await Promise.all(
        (await tab.locator(".waterfall .fill").all()).map((bar) => bar.boundingBox()),
      );
      assert.ok(whole && wait);
      const { offset_s: offset, length_s: length } = calls[0].timeline[0];
      assert.ok(Math.abs((wait.x - whole.x) / whole.width - offset / calls[0].seconds) < 0.01);
      assert.ok(Math.abs(wait.width / whole.width - length / calls[0].seconds) < 0.01);
    },
  ],

  "a drag gives the figures of --from and --to, until it is cleared": [
    "shop",
    async (tab) => {
      await drag(tab, 89, 50, 120);
      assert.equal(await tab.locator("#selection-flags").innerText(), "--from 50s --to 1m30s");
      assert.match(
        await tab.locator("#tooltip").innerText(),
        /00:00:40 to 00:00:41.*transactionid\s+1\.\d\d/s,
      );
      await assertFigures(tab, "shop-selected");
      assert.deepEqual(await column(tab, "statements", "latency.p50_s"), []);
      await tab.getByRole("button", { name: "Clear selection" }).click();
      await assertFigures(tab, "shop");
    },
  ],

  "drill-down stays open in a selection, and equals that range's own report": [
    "shop",
    async (tab) => {
      const shown = async (/** @type {Tab} */ it) => [
        await it.locator("#statements .detail").allInnerTexts(),
        await it.locator("#profile").innerText(),
      ];
      await openAll(tab, ":is(#profile, #statements)");
      await tab.locator("#brush").scrollIntoViewIfNeeded();
      await drag(tab, 50, 89, 120);
      assert.match(await tab.locator("#statements").innerText(), /DataFileRead.*blocked.*device nvme0n1/s);
      await visit("shop-selected", async (reference) => {
        await openAll(reference, ":is(#profile, #statements)");
        assert.deepEqual(await shown(tab), await shown(reference));
      });
      await tab.emulateMedia({ colorScheme: "dark" });
      await screenshot(tab, "dark");
    },
  ],

  "the keyboard selects, clears and drills down": [
    "shop",
    async (tab) => {
      for (const key of [
        "Tab",
        ...Array(5).fill("PageDown"),
        ...Array(4).fill("Shift+PageDown"),
        "Shift+ArrowLeft",
      ]) {
        await tab.keyboard.press(key);
      }
      await assertFigures(tab, "shop-selected");
      for (const key of ["Escape", "Tab", "Enter"]) await tab.keyboard.press(key);
      const [cpu] = jsonReport("shop").profile;
      assert.deepEqual((await column(tab, "profile", "seconds")).slice(0, 2), [
        cpu.seconds,
        cpu.parts[0].seconds,
      ]);
      await tab.keyboard.press("Space");
      await assertFigures(tab, "shop");
    },
  ],

  "statements that the page lacks still add up": [
    "crowd",
    async (tab) => {
      const assertAddsUp = async (/** @type {string} */ name) => {
        const sum = (await column(tab, "statements", "seconds")).reduce((a, b) => Number(a) + Number(b));
        assert.ok(Math.abs(Number(sum) - jsonReport(name).db_time_s) < 1e-6);
      };
      await assertAddsUp("crowd");
      await drag(tab, 0, 1, 301);
      assert.match(await tab.locator("#statements").innerText(), /All other statements/);
      await assertAddsUp("crowd-selected");
      await tab.keyboard.press("Escape");
      await tab.getByRole("button", { name: /^Show \d+ more/ }).click();
      assert.ok((await column(tab, "statements", "seconds")).length > 500);
      await assertAddsUp("crowd");
    },
  ],

  "a report's heat map tells the values under the pointer": ["shop", assertHeatReading],
  "so does one on a page of its own": ["heat", assertHeatReading],

  "a selection divides the CPU by layer as --from and --to do": [
    "layers",
    async (tab) => {
      /** @type {(part: Part) => number[]} */
      const allSeconds = (part) => [part.seconds, ...part.parts.flatMap(allSeconds)];
      await drag(tab, 1, 3, 4);
      await openAll(tab, "#profile");
      assert.deepEqual(
        await column(tab, "profile", "seconds"),
        jsonReport("layers-selected").profile.flatMap(allSeconds),
      );
    },
  ],

  "a flame graph zooms, searches and chooses, with the figures of its JSON": ["flames", checkFlames],

  "a differential flame graph colours what grew, and tells both sides": ["diff", checkDiff],

  "sums without a timeline have no chart": [
    "sums",
    async (tab) => {
      assert.equal(await tab.locator("#chart-section").isVisible(), false);
      assert.deepEqual(await column(tab, "profile", "seconds"), pluck(jsonReport("sums").profile, "seconds"));
      await screenshot(tab, "sums");
    },
  ],

  "hostile text stays text": [
    "hostile",
    async (tab) => {
      await tab.locator("#brush").click();
      await openAll(tab, "main");
      assert.match(
        await tab.locator("pre").first().innerText(),
        /^<\/script><!--<script>.*\\x1b.*\\u\{202e\}.*&amp;$/,
      );
      assert.doesNotMatch((await tab.locator("main").textContent()) ?? "", /(?!\n)[\p{Cc}\p{Bidi_Control}]/u);
      assert.equal(await tab.locator("img, main script").count(), 0);
      assert.equal(await tab.evaluate(() => "attacked" in window), false);
      await screenshot(tab, "hostile");
    },
  ],
};

await test("the report page", async (suite) => {
  for (const [name, [page, check]] of Object.entries(CASES)) await suite.test(name, () => visit(page, check));
});
await browser.close();
