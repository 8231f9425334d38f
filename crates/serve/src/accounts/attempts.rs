//! Checking a password, a limited number of times.

use std::{
    net::{IpAddr, Ipv6Addr},
    time::Duration,
};

use hyper::StatusCode;
use rusqlite::Connection;

use super::{
    credentials::digest,
    passwords,
    users::{self, User},
};
use crate::{
    problem::{Answer, Problem},
    store::{Queries, Store, ago, audit::Actor, now},
};

const MINUTES: u64 = 15;
const MOST_FOR_A_NAME: i64 = 5;
const MOST_FROM_AN_ADDRESS: i64 = 20;

/// People type passwords where the name belongs, so names that were only tried are not kept.
fn name_hash(name: &str) -> String {
    digest(&name.to_ascii_lowercase())
}

/// One subscriber has a whole /64.
fn network(address: IpAddr) -> String {
    match address {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).to_string(),
    }
}

/// An attempt counts before it is checked, so that many at once gain nothing.
fn admit(db: &Connection, name: &str, address: IpAddr) -> Answer<()> {
    db.execute("DELETE FROM login_attempts WHERE at < ?", [ago(Duration::from_secs(MINUTES * 60))])?;
    let (name, address) = (name_hash(name), network(address));
    if db.number("SELECT count(*) FROM login_attempts WHERE name_hash = ?", [&name])? >= MOST_FOR_A_NAME
        || db.number("SELECT count(*) FROM login_attempts WHERE address = ?", [&address])?
            >= MOST_FROM_AN_ADDRESS
    {
        let message =
            format!("too many wrong passwords. Wait {MINUTES} minutes, or ask an admin for a new one");
        return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, message));
    }
    db.execute(
        "INSERT INTO login_attempts (name_hash, address, at) VALUES (?, ?, ?)",
        (name, address, now()),
    )?;
    Ok(())
}

pub fn forgive(db: &Connection, name: &str) -> Answer<()> {
    db.execute("DELETE FROM login_attempts WHERE name_hash = ?", [name_hash(name)])?;
    Ok(())
}

/// Does `then` if the password is right, and has not changed meanwhile.
pub fn with_password<T>(
    store: &Store,
    name: &str,
    password: &str,
    address: IpAddr,
    then: impl FnOnce(&Connection, &User) -> Answer<T>,
) -> Answer<Option<T>> {
    let stored = |db: &Connection, user: &Option<User>| {
        user.as_ref().map_or(Ok(None), |it| users::password_hash(db, it.id))
    };
    let (hash, user) = store.write(|db| {
        admit(db, name, address)?;
        let user = users::named(db, name)?;
        Ok((stored(db, &user)?, user))
    })?;
    let is_right = passwords::matches(password, hash.as_deref())?;
    store.write(|db| match &user {
        Some(known) if is_right && stored(db, &user)? == hash => {
            forgive(db, name)?;
            then(db, known).map(Some)
        }
        _ => {
            let whose = user.as_ref().map_or("an unknown user", |it| &it.name);
            Actor { name: None, address: Some(address) }.did(db, "login.fail", whose).map(|()| None)
        }
    })
}
