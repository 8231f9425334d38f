// Logging in, and a user's own password and API tokens.

import { call, get, may, refresh, session } from "./api.js";
import { empty, faint, fill, heading, html, section, table } from "./dom.js";
import { when } from "./format.js";
import { dangerous, field, fields, form, input, newPassword, select } from "./forms.js";

const currentPassword = () => input({ type: "password", autocomplete: "current-password", required: true });

export function loginPage() {
  const name = input({ autocomplete: "username", autocapitalize: "none", required: true, autofocus: true });
  const password = currentPassword();
  const logIn = () => call("POST", "session", { name: name.value, password: password.value }).then(refresh);
  const card = section(
    null,
    html("p", { class: "brand" }, "waitscope"),
    html("h1", {}, "Log in"),
    form([field("Name", name), field("Password", password)], "Log in", logIn),
  );
  const hint = faint(
    "The first admin is made on the server, by ",
    html("code", { class: "whole" }, "waitscope serve admin"),
  );
  return [html("div", { class: "login" }, card, hint)];
}

function passwordSection() {
  const [current, fresh, again] = [currentPassword(), newPassword(true), newPassword(true)];
  const change = async () => {
    if (fresh.value !== again.value) throw new Error("the two new passwords differ");
    await call("PUT", "session/password", { current_password: current.value, new_password: fresh.value });
    refresh();
  };
  const inputs = fields(
    field("Current password", current),
    field("New password", fresh, "At least 12 characters"),
    field("Once more", again),
  );
  return section(
    "Password",
    form([inputs], "Change password", change, faint("This ends all your sessions and tokens.")),
  );
}

async function tokensSection() {
  const [list, secret] = [html("div"), html("div")];
  const drawList = async () => {
    const tokens = /** @type {Token[]} */ (await get("tokens"));
    const rows = tokens.map((token) => [
      token.name,
      token.user,
      when(token.created_at),
      token.expires_at ? when(token.expires_at) : "never",
      when(token.last_used_at),
      dangerous("Revoke", `Revoke “${token.name}”?`, () =>
        call("DELETE", `tokens/${token.id}`).then(refresh),
      ),
    ]);
    const titles = ["Name", "User", "Made", "Expires", "Last used", ">"];
    fill(list, rows.length ? table(titles, rows) : empty("No tokens. A script needs one to use the API."));
  };
  const name = input({ required: true, maxlength: 100, placeholder: "What will use it" });
  const life = select(
    [
      ["30", "in 30 days"],
      ["90", "in 90 days"],
      ["365", "in a year"],
      ["", "never"],
    ],
    "90",
  );
  const issue = async () => {
    const issued = await call("POST", "tokens", {
      name: name.value,
      expires_in_days: Number(life.value) || null,
    });
    const code = html("code", { class: "secret" }, issued.secret);
    fill(secret, html("p", { class: "notice" }, "Copy it now. It is not shown again: ", code));
    name.value = "";
    await drawList();
  };
  await drawList();
  const inputs = fields(field("New token", name), field("Expires", life));
  return section(
    may("admin") ? "Everyone’s API tokens" : "API tokens",
    list,
    secret,
    form([inputs], "Make token", issue),
  );
}

export async function accountPage() {
  const about = `${session?.user.name}, ${session?.user.role}`;
  return [heading("Your account", about), await tokensSection(), passwordSection()];
}
