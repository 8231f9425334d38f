// The REST API, from its own description.

import { get, session } from "./api.js";
import { faint, heading, html, link, section, table } from "./dom.js";

/** @type {(method: string, path: string, operation: Operation) => Child[]} */
function line(method, path, operation) {
  const query = operation.parameters.filter((it) => it.in === "query").map((it) => it.name);
  return [
    html("code", { class: "whole" }, method.toUpperCase()),
    html("code", { class: "whole" }, path),
    html(
      "div",
      {},
      operation.summary,
      query.length > 0 && html("p", {}, faint(`Query: ${query.join(", ")}`)),
    ),
    operation["x-least-role"] ?? faint("anyone"),
  ];
}

export async function referencePage() {
  const paths = /** @type {Record<string, Record<string, Operation>>} */ ((await get("openapi.json")).paths);
  const rows = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => line(method, path, operation)),
  );
  const curl = 'curl -H "Authorization: Bearer $TOKEN"';
  const example = [
    `${curl} --json '{"template": 1}' ${location.origin}/api/runs`,
    `${curl} -N '${location.origin}/api/runs/1/log?follow=true'`,
    `${curl} '${location.origin}/api/results/1/report?format=json'`,
  ];
  return [
    heading(
      "REST API",
      `All that these pages do, in waitscope ${session?.server.version}.`,
      link("/api/openapi.json", "openapi.json", "button"),
      link("#/account", "Make a token", "button primary"),
    ),
    section("Start a run, follow it, and read its report", html("pre", { class: "log" }, example.join("\n"))),
    section(null, table(["Method", "Path", "Does", "Least role"], rows)),
  ];
}
