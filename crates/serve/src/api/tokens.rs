//! /api/tokens

use std::time::Duration;

use rusqlite::Connection;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::Call;
use crate::{
    accounts::{
        credentials,
        users::{IS_ADMIN, User},
    },
    http::reply::Reply,
    problem::{Answer, Problem, check_line},
    store::Queries,
};

const MOST_FOR_A_USER: i64 = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewToken {
    name: String,
    expires_in_days: Option<u64>,
}

fn visible(db: &Connection, user: &User, only: Option<i64>) -> Answer<Vec<Value>> {
    let select = format!(
        "SELECT json_object('id', it.id, 'name', it.name, 'user', users.name, 'created_at', it.created_at,
            'expires_at', expires_at, 'last_used_at', last_used_at)
        FROM credentials AS it JOIN users ON users.id = user_id
        WHERE it.name IS NOT NULL AND ({IS_ADMIN} OR user_id = ?1) AND ifnull(it.id = ?2, 1) ORDER BY it.id DESC"
    );
    db.objects(&select, (user.id, only))
}

pub fn list(call: &mut Call) -> Answer<Reply> {
    Reply::json(visible(&call.app.store.read(), call.user(), None)?)
}

pub fn create(call: &mut Call) -> Answer<Reply> {
    let NewToken { name, expires_in_days } = call.json()?;
    check_line("the name", &name, 100)?;
    if name.trim().is_empty() {
        return Err(Problem::invalid("a token needs a name. Say what will use it"));
    } else if expires_in_days.is_some_and(|days| !(1..=3650).contains(&days)) {
        return Err(Problem::invalid("expires_in_days must be from 1 to 3650, or null for never"));
    }
    call.app.store.write(|db| {
        let held = db.number("SELECT count(name) FROM credentials WHERE user_id = ?", [call.user().id])?;
        if held >= MOST_FOR_A_USER {
            return Err(Problem::conflict(format_args!("you have {held} tokens. Revoke one first")));
        }
        let life = expires_in_days.map(|days| Duration::from_secs(days * 86_400));
        let issued = credentials::issue(db, call.user(), Some(&name), life)?;
        call.audit(db, "token.create", format_args!("token {} ({name})", issued.credential))?;
        Reply::json(json!({ "token": visible(db, call.user(), Some(issued.credential))?.pop(), "secret": issued.secret }))
    })
}

pub fn revoke(call: &mut Call) -> Answer<Reply> {
    let id = call.id()?;
    call.app.store.write(|db| {
        let token = visible(db, call.user(), Some(id))?.pop().ok_or_else(|| Problem::missing("token"))?;
        credentials::end(db, id)?;
        call.audit(
            db,
            "token.revoke",
            format_args!("token {id} of {}", token["user"].as_str().unwrap_or_default()),
        )?;
        Ok(Reply::empty())
    })
}
