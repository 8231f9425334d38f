//! /api/audit

use serde_json::Value;

use super::call::Call;
use crate::{http::reply::Reply, problem::Answer, store::Queries};

pub fn list(call: &mut Call) -> Answer<Reply> {
    let ((before, count), user) = (call.page()?, call.optional::<String>("user")?);
    Reply::json(call.app.store.read().objects::<Value>(
        "SELECT json_object('id', id, 'at', at, 'user', user_name, 'address', address, 'action', action, 'detail', detail)
        FROM audit WHERE (?1 IS NULL OR user_name = ?1 COLLATE NOCASE) AND id < ?2 ORDER BY id DESC LIMIT ?3",
        (user, before, count),
    )?)
}
