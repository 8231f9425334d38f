// An admin sets a team up, and an operator finds the host that is out of line.

import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { arrive, browser, complaints, given, go, isTour, newTab, picture, press, submit } from "./driver.js";

const [FAULTY, HEALTHY] = [given("FAULTY"), given("HEALTHY")];
const ANN = { Name: "ann", Password: "the operator's password" };
const MARKUP = "<b>is only text</b>";
const TRACE = fileURLToPath(new URL("../../../../testdata/oracle/every-line.trc", import.meta.url));
const knownHosts = join(given("DATA"), "keys/known_hosts");
const [admin, ann] = [await newTab(), await newTab()];
const frame = ann.frameLocator("iframe");

/** @param {string} status */
const until = (status) => ann.locator(`dd > [data-status=${status}]`).waitFor();

async function makeTemplate() {
  await submit(admin, { Name: "root", Password: "guess" }, "Log in");
  await admin.getByText("The name or the password is wrong.").waitFor();
  await picture(admin, "login");
  await submit(admin, { Password: given("PASSWORD") }, "Log in");
  await go(admin, "New template");
  await admin.getByLabel("Name").fill("Record the shop");
  await picture(admin, "new-template");
  await go(admin, "Save", "Templates");
}

async function makeOtherTemplates() {
  writeFileSync(join(given("DATA"), "playbooks/vacuum.yml"), "[]");
  await go(admin, "Templates");
  await go(admin, "New template");
  await admin.getByLabel("Playbook").selectOption("waitscope.fleet.doctor");
  await submit(admin, { Name: "Check the shop" }, "Save");
  await go(admin, "Edit", "Edit Check the shop");
  await admin.getByLabel("ann").check();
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
  await go(ann, "Templates");
  await go(ann, "Run…", "Check the shop");
  await submit(ann, { Hosts: HEALTHY }, "Start");
  await until("failed");
  await ann.getByRole("log").getByText("Host key verification failed").first().waitFor();
  await picture(ann, "run-failed");
  copyFileSync(given("KNOWN_HOSTS"), knownHosts);
}

async function checkAHost() {
  await go(ann, "Run again…", "Check the shop");
  assert.equal(await ann.getByLabel("Hosts").inputValue(), HEALTHY);
  await press(ann, "Start");
  await ann.getByRole("row", { name: new RegExp(`${HEALTHY} ok \\d+ of \\d+ checks`) }).waitFor();
  assert.ok(!(await ann.locator("main").innerText()).includes(`${FAULTY}.doctor.json`));
  await picture(ann, "run-doctor");
}

async function cancelARun() {
  await ann.goto(ann.url().replace(/#.*/, "#/templates/1"));
  await submit(ann, { Note: MARKUP }, "Start");
  await ann.getByRole("log").getByText("PLAY [").waitFor();
  await press(ann, "Cancel run");
  await until("cancelled");
  assert.ok((await ann.locator("header").innerText()).includes(MARKUP));
}

async function record() {
  copyFileSync(given("KNOWN_HOSTS"), knownHosts);
  await go(ann, "Run…", "Record the shop");
  await picture(ann, "start");
  await submit(ann, { "Seconds to record": "3", Note: "Checkout is slow" }, "Start");
  await arrive(ann, "Run 1");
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
  assert.match(await ann.locator(".finding").innerText(), new RegExp(`${FAULTY} is out of line`));
  await picture(ann, "run");
}

async function openReport() {
  await press(ann, "Open the report");
  await frame.locator("#findings").getByText(`${FAULTY} is out of line`).waitFor();
  assert.doesNotMatch(await frame.locator("body").innerText(), new RegExp(`${HEALTHY} is out of line`));
  assert.equal(await frame.locator("body").evaluate(() => origin), "null");
  await picture(ann, "report");
}

async function compareAndUpload() {
  await ann.getByLabel("Host").selectOption({ label: HEALTHY });
  await frame.locator("h1", { hasText: HEALTHY, hasNotText: FAULTY }).waitFor();
  await submit(ann, { From: "noon" }, "Filter");
  await frame.getByText("a time of day").waitFor();

  await go(ann, "Results");
  await ann.locator("[type=file]").setInputFiles(TRACE);
  await frame.locator("#findings").waitFor();
  await picture(ann, "upload");
  await go(ann, "Results");
  await ann.getByText("Single hosts").click();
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

  await go(admin, "Users");
  await go(admin, "ann");
  await admin.getByLabel("Disabled").check();
  await picture(admin, "user");
  await go(admin, "Save", "Users");
  await go(ann, "Runs", "Log in");
  await go(admin, "Audit");
  await admin.getByRole("row", { name: /ann .* run\.start run 1 of Record the shop/ }).waitFor();
  await picture(admin, "audit");
  await go(admin, "Log out", "Log in");
}

const MAIN_PATH = [makeTemplate, makeUser, record, openReport];
const TOUR = [
  compareAndUpload,
  makeOtherTemplates,
  meetUnknownHostKeys,
  checkAHost,
  cancelARun,
  visitTheRest,
];

try {
  for (const step of isTour ? [...MAIN_PATH, ...TOUR] : MAIN_PATH) await step();
  assert.deepEqual(complaints, []);
} catch (error) {
  for (const tab of [admin, ann]) console.error(await tab.locator("body").innerText());
  console.error(complaints);
  throw error;
} finally {
  await browser.close();
}
