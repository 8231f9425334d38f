//! /api/session: logging in and out.

use hyper::{StatusCode, header::SET_COOKIE};
use serde::Deserialize;
use serde_json::json;

use super::{call::Call, guard};
use crate::{
    accounts::{
        attempts::with_password,
        credentials::{self, Login, SESSION_LIFE},
        passwords, users,
    },
    app::App,
    http::reply::Reply,
    problem::{Answer, Problem},
    store::{audit::Actor, now},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Credentials {
    name: String,
    password: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PasswordChange {
    current_password: String,
    new_password: String,
}

pub fn health(call: &mut Call) -> Answer<Reply> {
    users::admins(&call.app.store.read())?;
    Reply::json(json!({ "status": "ok" }))
}

fn describe(app: &App, login: &Login) -> Answer<Reply> {
    let (limits, keep) = (&app.settings.limits, &app.settings.keep);
    let server = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "upload_limit_bytes": limits.upload_bytes,
        "upload_quota_bytes": limits.upload_quota,
        "keep_age_s": keep.age.as_secs_f64(),
        "keep_bytes": keep.bytes,
    });
    Reply::json(json!({ "user": login.user, "csrf_token": login.csrf_token(), "server": server }))
}

pub fn show(call: &mut Call) -> Answer<Reply> {
    describe(call.app, call.login())
}

pub fn log_in(call: &mut Call) -> Answer<Reply> {
    let (Credentials { name, password }, address) = (call.json()?, guard::address(call.app, call.request));
    let login = with_password(&call.app.store, &name, &password, address, |db, user| {
        db.execute("UPDATE users SET last_login_at = ? WHERE id = ?", (now(), user.id))?;
        Actor { name: Some(&user.name), address: Some(address) }.did(db, "login", "")?;
        credentials::issue(db, &users::find(db, user.id)?, None, Some(SESSION_LIFE))
    })?;
    let login =
        login.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "the name or the password is wrong"))?;
    Ok(describe(call.app, &login)?.with(SET_COOKIE, &guard::cookie(call.app, Some(&login.secret))))
}

pub fn log_out(call: &mut Call) -> Answer<Reply> {
    call.app.store.write(|db| {
        credentials::end(db, call.login().credential)?;
        call.audit(db, "logout", "")
    })?;
    Ok(Reply::empty().with(SET_COOKIE, &guard::cookie(call.app, None)))
}

pub fn change_password(call: &mut Call) -> Answer<Reply> {
    let PasswordChange { current_password, new_password } = call.json()?;
    let (hash, address) = (passwords::hash(&new_password)?, guard::address(call.app, call.request));
    let changed =
        with_password(&call.app.store, &call.user().name, &current_password, address, |db, user| {
            users::set_password(db, user, &hash)?;
            call.audit(db, "user.change", format_args!("{}: password", user.name))
        })?;
    changed.map(|()| Reply::empty()).ok_or_else(|| Problem::forbidden("the current password is wrong"))
}
