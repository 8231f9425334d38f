//! Users and their roles.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{attempts, credentials};
use crate::{
    problem::{Answer, Problem, is_plain_word},
    store::{Queries, if_name_is_taken, now},
};

/// Each may do all that those before it may.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Viewer,
    Operator,
    Admin,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct User {
    pub id: i64,
    pub name: String,
    pub role: Role,
    pub disabled: bool,
    pub templates: Vec<i64>,
    pub created_at: String,
    pub last_login_at: Option<String>,
}

const SELECT: &str = "SELECT json_object(
    'id', id, 'name', name, 'role', role, 'disabled', json(iif(disabled, 'true', 'false')),
    'templates', json((SELECT json_group_array(template_id) FROM grants WHERE user_id = users.id)),
    'created_at', created_at, 'last_login_at', last_login_at) FROM users";

/// For SQL in which `?1` is the id of the user who asks.
pub const IS_ADMIN: &str = "(SELECT role = 'admin' FROM users WHERE id = ?1)";
pub const GRANTED: &str = "(SELECT template_id FROM grants WHERE user_id = ?1)";

impl User {
    pub fn is_granted(&self, template: i64) -> bool {
        self.role == Role::Admin || self.templates.contains(&template)
    }
}

pub fn all(db: &Connection) -> Answer<Vec<User>> {
    db.objects(&format!("{SELECT} ORDER BY name"), [])
}

pub fn find(db: &Connection, id: i64) -> Answer<User> {
    db.object(&format!("{SELECT} WHERE id = ?"), [id])?.ok_or_else(|| Problem::missing("user"))
}

pub fn named(db: &Connection, name: &str) -> Answer<Option<User>> {
    db.object(&format!("{SELECT} WHERE name = ?"), [name])
}

pub fn admins(db: &Connection) -> Answer<i64> {
    db.number("SELECT count(*) FROM users WHERE role = 'admin' AND NOT disabled", [])
}

pub fn check_name(name: &str) -> Answer<()> {
    let rule = "a user's name needs 1 to 64 letters, digits or . _ @ -, and a letter or digit first";
    (is_plain_word(name, "._@-") && name.len() <= 64).then_some(()).ok_or_else(|| Problem::invalid(rule))
}

pub fn create(db: &Connection, name: &str, role: Role, password_hash: &str) -> Answer<User> {
    check_name(name)?;
    let insert = "INSERT INTO users (name, role, password_hash, created_at) VALUES (?, ?, ?, ?)";
    db.execute(insert, (name, role.name(), password_hash, now())).map_err(if_name_is_taken(name))?;
    find(db, db.last_insert_rowid())
}

pub fn password_hash(db: &Connection, id: i64) -> Answer<Option<String>> {
    db.value("SELECT password_hash FROM users WHERE id = ? AND NOT disabled", [id])
}

/// Whatever the old one opened is closed, and a lock-out is lifted.
pub fn set_password(db: &Connection, user: &User, password_hash: &str) -> Answer<()> {
    db.execute("UPDATE users SET password_hash = ? WHERE id = ?", (password_hash, user.id))?;
    attempts::forgive(db, &user.name)?;
    credentials::end_all(db, user.id)
}
