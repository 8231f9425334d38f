// The page of `waitscope cpu`.

import assert from "node:assert/strict";
import { column, figure, jsonReport, screenshot } from "./driver.js";

/** @typedef {import("./driver.js").Tab} Tab */

/**
 * @param {Tab} tab
 * @param {string} name of the JSON profile that the page must agree with
 */
async function assertProfile(tab, name) {
  /** @type {{ seconds: number, samples: number, layers: { share: number, parts: Item[] }[], functions: Item[] }} */
  const { seconds, samples, layers, functions } = jsonReport(name);
  assert.deepEqual([await figure(tab, "time"), await figure(tab, "samples")], [seconds, samples]);
  const shares = layers.flatMap((layer) => [layer, ...layer.parts]).map((it) => it.share);
  assert.deepEqual(await column(tab, "layers", "share"), shares);
  assert.deepEqual(
    await column(tab, "functions", "self_share"),
    functions.map((it) => it.self_share),
  );
  const totals = functions.map((it) => `${(Number(it.total_share) * 100).toFixed(1)}%`);
  assert.deepEqual(await tab.locator('#functions [data-key="total"]').allInnerTexts(), totals);
}

/** @param {Tab} tab */
export async function checkFlames(tab) {
  const box = (/** @type {string} */ name) => tab.locator("#graph > div", { hasText: name }).last();
  const width = async (/** @type {string} */ name) => {
    const [own, all] = [await box(name).boundingBox(), await tab.locator("#graph").boundingBox()];
    return Math.round((100 * Number(own?.width)) / Number(all?.width));
  };
  const reading = () => tab.locator("#reading").innerText();
  await assertProfile(tab, "flames");
  assert.match(await tab.locator("#functions").innerText(), /<\/script><!--<script>.*\\x1b/);
  assert.equal(await tab.locator("img, main script").count(), 0);
  assert.deepEqual([await width("kcbz_encdec"), await width("kdb4chk1")], [60, 43]);
  await box("kdb4chk1").hover();
  assert.match(await reading(), /oracle · block checking.*1.72 s, 43.0%.*600 ms, 15.0%/s);
  await screenshot(tab, "flames");

  await box("kcbz_encdec").click();
  assert.deepEqual([await width("kcbz_encdec"), await width("kdb4chk1")], [100, 72]);
  for (const key of ["ArrowUp", "ArrowLeft", "Enter"]) await tab.keyboard.press(key);
  assert.match(await reading(), /^cipher_loop_p3/);
  assert.equal(await width("cipher_loop_p3"), 100);
  await tab.locator("#reset").click();

  await tab.keyboard.press("/");
  await tab.keyboard.type("CHK");
  assert.equal(await tab.locator("#found").innerText(), "Found in ~1.82 s, 45.5%");
  assert.equal(await tab.locator("#graph .found").count(), 5);
  await tab.locator("#inverted").check();
  assert.equal(await width("cipher_loop_p3"), 17);
  await tab.locator("#choice-3").selectOption({ label: "75.0% SELECT count(*) FROM sealed" });
  await assertProfile(tab, "flames-scan");
  await tab.locator("#choice-3").selectOption("all");
  await tab.locator("#choice-0").selectOption({ label: "Off CPU" });
  await assertProfile(tab, "flames-off");
}
