// The page of `waitscope diff`.

import assert from "node:assert/strict";
import { jsonReport, screenshot } from "./driver.js";

/**
 * B spends a further second in `kdsttgr`, beside A's four in all.
 * @param {import("./driver.js").Tab} tab
 */
export async function checkDiff(tab) {
  const box = (/** @type {string} */ name) => tab.locator("#graph > div", { hasText: name }).last();
  const color = (/** @type {string} */ name) =>
    box(name).evaluate((it) => it.style.getPropertyValue("--color"));
  assert.equal(await tab.locator("#headline").innerText(), jsonReport("diff").summary[0]);
  assert.match(await color("kdsttgr"), /--grew\) 50%/);
  assert.match(await color("kdb4chk1"), / 0%/);
  await box("kdsttgr").hover();
  assert.match(await tab.locator("#reading").innerText(), /7\.43 ms.*9\.90 ms.*\+2\.48 ms, \+33\.3%/s);
  await screenshot(tab, "diff");

  for (const [side, share] of Object.entries({ A: "75.0%", B: "80.0%" })) {
    await tab.locator("#widths").selectOption({ label: side });
    await tab.locator("#search").fill("kdsttgr");
    assert.equal(await tab.locator("#found").innerText(), `Found in ${share} of the width`);
  }
  await tab.locator("#tree").selectOption({ label: "Statements" });
  assert.match(await tab.locator("#graph").innerText(), /<\/script><!--<script>/);
  assert.equal(await tab.locator("img, main script").count(), 0);
}
