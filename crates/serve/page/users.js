// Users, their roles and their grants.

import { call, get, refresh } from "./api.js";
import { badge, faint, heading, html, link, section, table } from "./dom.js";
import { when } from "./format.js";
import { checkbox, dangerous, field, fields, form, input, newPassword, select, tick } from "./forms.js";
import { grantBoxes } from "./grants.js";

/** @type {[Role, string][]} */
const ROLES = [
  ["viewer", "viewer: reads the results of granted templates"],
  ["operator", "operator: also runs them, and uploads files"],
  ["admin", "admin: sees and manages everything"],
];

export async function usersPage() {
  const users = /** @type {User[]} */ (await get("users"));
  const templates = /** @type {Template[]} */ (await get("templates"));
  const granted = (/** @type {User} */ user) =>
    templates
      .filter((it) => user.templates.includes(it.id))
      .map((it) => it.name)
      .join(", ");
  const rows = users.map((user) => [
    html("span", {}, link(`#/users/${user.id}`, user.name), " ", user.disabled && badge("disabled")),
    user.role,
    user.role === "admin" ? faint("all") : granted(user) || faint("none"),
    when(user.last_login_at),
  ]);
  return [
    heading(
      "Users",
      "None of them needs a login on the database hosts.",
      link("#/users/new", "New user", "button primary"),
    ),
    section(null, table(["Name", "Role", "Templates", "Last login"], rows)),
  ];
}

/** @param {Visit} visit */
export async function userPage({ ids: [id] }) {
  const old = /** @type {User | null} */ (id ? await get(`users/${id}`) : null);
  const templates = /** @type {Template[]} */ (await get("templates"));
  const name = input({
    required: true,
    maxlength: 64,
    value: old?.name,
    disabled: !!old,
    autofocus: !old,
    autocomplete: "off",
  });
  const [role, password] = [select(ROLES, old?.role ?? "operator"), newPassword(!old)];
  const disabled = checkbox(old?.disabled ?? false);
  const grants = grantBoxes(
    templates,
    (it) => !!old?.templates.includes(it.id),
    "There are no templates yet.",
  );
  const leave = () => {
    location.hash = "#/users";
  };
  const save = async () => {
    const user =
      old ?? (await call("POST", "users", { name: name.value, role: role.value, password: password.value }));
    // Grants go first, since admins may be ending their own rights.
    await grants.save((template) => `users/${user.id}/grants/${template}`);
    if (old)
      await call("PATCH", `users/${id}`, {
        role: role.value,
        disabled: disabled.checked,
        password: password.value || null,
      });
    leave();
  };
  const hint = old ? "Ends their logins, and lifts a lock-out" : "At least 12 characters";
  const parts = [
    fields(
      field("Name", name),
      field("Role", role),
      field(old ? "New password" : "Password", password, hint),
    ),
    old && tick("Disabled: cannot log in or use the API", disabled),
    html("h2", {}, "Granted templates", faint("admins need no grant")),
    grants.element,
  ];
  const others = old
    ? [
        dangerous("Log out everywhere", `End all sessions and tokens of ${old.name}?`, () =>
          call("DELETE", `users/${id}/logins`).then(refresh),
        ),
        dangerous("Delete", `Delete ${old.name}? Their runs and uploads stay.`, () =>
          call("DELETE", `users/${id}`).then(leave),
        ),
      ]
    : [];
  const about = old && link(`#/audit?user=${encodeURIComponent(old.name)}`, "What this user did");
  return [
    heading(old?.name ?? "New user", about),
    section(null, form(parts, "Save", save, link("#/users", "Cancel", "button"), ...others)),
  ];
}
