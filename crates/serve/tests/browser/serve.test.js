// An admin sets a team up, and an operator finds the host that is out of line.

import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { arrive, browser, complaints, given, go, newTab, picture, press, submit } from "./driver.js";

const [FAULTY, HEALTHY] = [given("FAULTY"), given("HEALTHY")];
const ANN = { Name: "ann", Password: "the operator's password" };
const MARKUP = "<img src=x> checkout is slow";
const TRACE = fileURLToPath(new URL("../../../../testdata/oracle/every-line.trc", import.meta.url));
const knownHosts = join(given("DATA"), "keys/known_hosts");
const [admin, ann] = [await newTab(), await newTab()];
const frame = ann.frameLocator("iframe");

/** @param {string} status */
const until = (status) => ann.locator(`dd > [data-status=${status}]`).waitFor();

async function makeTemplates() {
  writeFileSync(join(given("DATA"), "playbooks/vacuum.yml"), "[]");
  await submit(admin, { Name: "root", Password: "guess" }, "Log in");
  await admin.getByText("The name or the password is wrong.").waitFor();
  await picture(admin, "login");
  await submit(admin, { Password: given("PASSWORD") }, "Log in");
  await go(admin, "New template");
  await admin.getByLabel("Name").fill("Record the shop");
  await picture(admin, "new-template");
  await go(admin, "Save", "Templates");

  await go(admin, "New template");
  await admin.getByLabel("Playbook").selectOption("vacuum.yml");
  await press(admin, "Add a parameter");
  await admin.getByLabel("Type").selectOption("text");
  await submit(admin, { Name: "Vacuum a table", Variable: "ansible_user" }, "Save");
  await admin.getByText("steers Ansible").waitFor();
  await picture(admin, "own-template");
  await submit(admin, { Variable: "table" }, "Save");
  await arrive(admin, "Templates");
  await picture(admin, "templates");
}

async function makeUser() {
  await go(admin, "Users");
  await go(admin, "New user");
  await admin.getByLabel("Record the shop").check();
  await picture(admin, "new-user");
  await submit(admin, ANN, "Save");
  await admin.getByRole("row", { name: "ann operator Record the shop" }).waitFor();
  await picture(admin, "users");
  await submit(ann, ANN, "Log in");
  await arrive(ann, "Templates");
  assert.deepEqual(await ann.locator("h2").allTextContents(), ["Record the shop"]);
  assert.doesNotMatch(await ann.locator("body").innerText(), /Users|Audit|Edit/);
}

async function meetUnknownHostKeys() {
  writeFileSync(knownHosts, "");
  await go(ann, "Run…", "Record the shop");
  await picture(ann, "start");
  await submit(ann, { "Seconds to record": "3", Hosts: HEALTHY }, "Start");
  await until("failed");
  await ann.getByRole("log").getByText("Host key verification failed").first().waitFor();
  await picture(ann, "run-failed");
  copyFileSync(given("KNOWN_HOSTS"), knownHosts);
}

async function record() {
  await go(ann, "Run again…", "Record the shop");
  assert.equal(await ann.getByLabel("Seconds to record").inputValue(), "3");
  await submit(ann, { Hosts: "", Note: MARKUP }, "Start");
  await arrive(ann, "Run 2");
  await ann.getByRole("log").getByText(`ok: [${FAULTY}`).first().waitFor();
  assert.doesNotMatch(await ann.getByRole("log").innerText(), /PLAY RECAP/);
  await until("running");
  await picture(ann, "run-live");
  await ann.getByRole("log").getByText("PLAY RECAP").waitFor();
  await ann.locator("dd > .badge:not([data-status=running])").waitFor();
  assert.equal(
    await ann.locator("dd > .badge").innerText(),
    "succeeded",
    await ann.getByRole("log").innerText(),
  );
  assert.ok((await ann.locator("header").innerText()).includes(MARKUP));
  assert.match(await ann.locator(".finding").innerText(), new RegExp(`${FAULTY} is out of line`));
  await picture(ann, "run");
}

async function readReports() {
  await press(ann, "Open the report");
  await frame.locator("#findings").getByText(`${FAULTY} is out of line`).waitFor();
  assert.doesNotMatch(await frame.locator("body").innerText(), new RegExp(`${HEALTHY} is out of line`));
  assert.equal(await frame.locator("body").evaluate(() => origin), "null");
  await picture(ann, "report");
  await ann.getByLabel("Host").selectOption({ label: HEALTHY });
  await frame.locator("h1", { hasText: HEALTHY, hasNotText: FAULTY }).waitFor();
  await submit(ann, { From: "noon" }, "Filter");
  await frame.getByText("a time of day").waitFor();

  await go(ann, "Results");
  await ann.locator("[type=file]").setInputFiles(TRACE);
  await frame.locator("#findings").waitFor();
  await picture(ann, "upload");
  await go(ann, "Results");
  for (const host of [HEALTHY, FAULTY]) await ann.getByLabel(`Compare ${host},`).check();
  await picture(ann, "results");
  await go(ann, "Compare", "Comparison");
  await frame.getByText("transactionid").first().waitFor();
  await picture(ann, "comparison");
}

async function visitTheRest() {
  await go(ann, "Runs");
  await picture(ann, "runs");
  await go(ann, "API", "REST API");
  await picture(ann, "api");
  await go(ann, "Make a token", "Your account");
  await submit(ann, { "New token": "nightly job" }, "Make token");
  const headers = { authorization: `Bearer ${await ann.locator(".secret").innerText()}` };
  const tryToken = async () => (await fetch("http://127.0.0.1:8470/api/runs", { headers })).status;
  assert.equal(await tryToken(), 200);
  await picture(ann, "account");
  await press(ann, "Revoke");
  await ann.getByText("No tokens").waitFor();
  assert.equal(await tryToken(), 401);

  await go(admin, "ann");
  await admin.getByLabel("Disabled").check();
  await picture(admin, "user");
  await go(admin, "Save", "Users");
  await go(ann, "Runs", "Log in");
  await go(admin, "Audit");
  await admin.getByRole("row", { name: /ann .* run\.start run 2 of Record the shop/ }).waitFor();
  await picture(admin, "audit");
  await go(admin, "Log out", "Log in");
}

try {
  for (const step of [makeTemplates, makeUser, meetUnknownHostKeys, record, readReports, visitTheRest])
    await step();
  assert.deepEqual(complaints, []);
} catch (error) {
  await Promise.all([picture(admin, "failure-admin"), picture(ann, "failure-operator")]);
  console.error(complaints);
  throw error;
} finally {
  await browser.close();
}
