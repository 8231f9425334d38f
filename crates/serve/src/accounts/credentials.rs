//! Sessions and API tokens. Only their hashes are stored.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rusqlite::{Connection, OptionalExtension};
use sha2::{Digest, Sha256};

use super::users::{self, User};
use crate::{
    problem::{Answer, Problem},
    store::{ago, hence, now},
};

pub const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone)]
pub struct Login {
    pub user: User,
    pub credential: i64,
    pub secret: String,
    pub is_session: bool,
}

impl Login {
    /// What a page must repeat in a header. Other sites cannot read it.
    pub fn csrf_token(&self) -> Option<String> {
        self.is_session.then(|| digest(&format!("csrf {}", self.secret)))
    }
}

pub fn digest(secret: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(secret))
}

/// A session has no `name`.
pub fn issue(db: &Connection, user: &User, name: Option<&str>, life: Option<Duration>) -> Answer<Login> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Problem::internal)?;
    let secret = format!("wst_{}", BASE64_URL_SAFE_NO_PAD.encode(bytes));
    db.execute(
        "INSERT INTO credentials (user_id, name, secret_hash, created_at, expires_at) VALUES (?, ?, ?, ?, ?)",
        (user.id, name, digest(&secret), now(), life.map(hence)),
    )?;
    Ok(Login { user: user.clone(), credential: db.last_insert_rowid(), secret, is_session: name.is_none() })
}

pub fn recognise(db: &Connection, secret: &str, is_session: bool) -> Answer<Option<Login>> {
    let select = "SELECT id, user_id FROM credentials
        WHERE secret_hash = ? AND (name IS NULL) = ? AND ifnull(expires_at > ?, 1)";
    let found = db.query_row(select, (digest(secret), is_session, now()), |row| row.try_into()).optional()?;
    let Some::<(i64, i64)>((credential, user)) = found else { return Ok(None) };
    let touch = "UPDATE credentials SET last_used_at = ? WHERE id = ? AND ifnull(last_used_at < ?, 1)";
    // Reading must go on when the disk is full.
    let _ = db.execute(touch, (now(), credential, ago(Duration::from_secs(60))));
    let login = Login { user: users::find(db, user)?, credential, secret: secret.to_owned(), is_session };
    Ok(Some(login).filter(|it| !it.user.disabled))
}

pub fn end(db: &Connection, credential: i64) -> Answer<()> {
    db.execute("DELETE FROM credentials WHERE id = ?", [credential])?;
    Ok(())
}

pub fn end_all(db: &Connection, user: i64) -> Answer<()> {
    db.execute("DELETE FROM credentials WHERE user_id = ?", [user])?;
    Ok(())
}
