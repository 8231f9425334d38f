//! /api/users, and their grants.

use rusqlite::Connection;
use serde::Deserialize;

use super::call::Call;
use crate::{
    accounts::{
        credentials, passwords,
        users::{self, Role, User},
    },
    http::reply::Reply,
    playbooks::templates,
    problem::{Answer, Problem},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewUser {
    name: String,
    role: Role,
    password: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UserChange {
    role: Option<Role>,
    password: Option<String>,
    disabled: Option<bool>,
}

pub fn list(call: &mut Call) -> Answer<Reply> {
    Reply::json(users::all(&call.app.store.read())?)
}

pub fn show(call: &mut Call) -> Answer<Reply> {
    Reply::json(users::find(&call.app.store.read(), call.id()?)?)
}

pub fn create(call: &mut Call) -> Answer<Reply> {
    let NewUser { name, role, password } = call.json()?;
    let hash = passwords::hash(&password)?;
    call.app.store.write(|db| {
        let user = users::create(db, &name, role, &hash)?;
        call.audit(db, "user.create", format_args!("{name} as {}", role.name()))?;
        Reply::json(user)
    })
}

/// Changes the user of the path, unless that leaves no admin.
fn alter(call: &Call, change: impl FnOnce(&Connection, &User) -> Answer<()>) -> Answer<Reply> {
    call.app.store.write(|db| {
        change(db, &users::find(db, call.id()?)?)?;
        match users::admins(db)? {
            0 => Err(Problem::conflict("this is the last admin. Make another one first")),
            _ => Ok(Reply::empty()),
        }
    })
}

pub fn change(call: &mut Call) -> Answer<Reply> {
    let UserChange { role, password, disabled } = call.json()?;
    let hash = password.as_deref().map(passwords::hash).transpose()?;
    alter(call, |db, user| {
        let audit = |what: &str| call.audit(db, "user.change", format_args!("{}: {what}", user.name));
        if let Some(role) = role.filter(|it| *it != user.role) {
            db.execute("UPDATE users SET role = ? WHERE id = ?", (role.name(), user.id))?;
            audit(&format!("role {}", role.name()))?;
        }
        if let Some(disabled) = disabled.filter(|it| *it != user.disabled) {
            db.execute("UPDATE users SET disabled = ? WHERE id = ?", (disabled, user.id))?;
            credentials::end_all(db, user.id)?;
            audit(if disabled { "disabled" } else { "enabled" })?;
        }
        hash.map_or(Ok(()), |hash| users::set_password(db, user, &hash).and_then(|()| audit("password")))
    })?;
    show(call)
}

pub fn delete(call: &mut Call) -> Answer<Reply> {
    alter(call, |db, user| {
        db.execute("DELETE FROM users WHERE id = ?", [user.id])?;
        call.audit(db, "user.delete", &user.name)
    })
}

pub fn log_out(call: &mut Call) -> Answer<Reply> {
    alter(call, |db, user| {
        credentials::end_all(db, user.id).and_then(|()| call.audit(db, "user.logout", &user.name))
    })
}

fn change_grant(call: &Call, sql: &str, action: &str) -> Answer<Reply> {
    alter(call, |db, user| {
        let template = templates::find(db, call.user(), call.required("template")?)?;
        match db.execute(sql, [user.id, template.id])? {
            0 => Ok(()),
            _ => call.audit(db, action, format_args!("{}: {}", user.name, template.name)),
        }
    })
}

pub fn grant(call: &mut Call) -> Answer<Reply> {
    change_grant(call, "INSERT OR IGNORE INTO grants (user_id, template_id) VALUES (?, ?)", "grant.add")
}

pub fn withdraw(call: &mut Call) -> Answer<Reply> {
    change_grant(call, "DELETE FROM grants WHERE user_id = ? AND template_id = ?", "grant.remove")
}
