//! Who did what. An entry is written in the transaction of the change that it tells of.

use std::{fmt, net::IpAddr};

use rusqlite::Connection;

use super::now;
use crate::problem::Answer;

/// With neither, it is the server itself or its command line.
#[derive(Clone, Copy, Default)]
pub struct Actor<'a> {
    pub name: Option<&'a str>,
    pub address: Option<IpAddr>,
}

impl Actor<'_> {
    pub fn did(self, db: &Connection, action: &str, detail: impl fmt::Display) -> Answer<()> {
        db.execute(
            "INSERT INTO audit (at, user_name, address, action, detail) VALUES (?, ?, ?, ?, ?)",
            (now(), self.name, self.address.map(|it| it.to_string()), action, detail.to_string()),
        )?;
        Ok(())
    }
}
