//! Making an admin from the command line: the first, or one who is locked out. A server may be running.

use std::path::Path;

use anyhow::Result;

use super::{
    passwords,
    users::{self, Role},
};
use crate::{
    data::Data,
    store::{Store, audit::Actor},
};

pub struct Rescue(Store);

pub enum Rescued {
    Created,
    Reset,
}

impl Rescue {
    pub fn open(data: &Path) -> Result<Self> {
        Data::open(data)?.store().map(Self)
    }

    pub fn check_name(name: &str) -> Result<()> {
        Ok(users::check_name(name)?)
    }

    pub fn has_admin(&self) -> Result<bool> {
        Ok(users::admins(&self.0.read())? > 0)
    }

    pub fn make_admin(&self, name: &str, password: &str) -> Result<Rescued> {
        let hash = passwords::hash(password)?;
        Ok(self.0.write(|db| {
            // The admin's address may be locked out as well.
            db.execute("DELETE FROM login_attempts", [])?;
            let detail = format!("{name} as admin, on the command line");
            let Some(user) = users::named(db, name)? else {
                users::create(db, name, Role::Admin, &hash)?;
                return Actor::default().did(db, "user.create", detail).map(|()| Rescued::Created);
            };
            db.execute("UPDATE users SET role = 'admin', disabled = 0 WHERE id = ?", [user.id])?;
            users::set_password(db, &user, &hash)?;
            Actor::default().did(db, "user.reset", detail).map(|()| Rescued::Reset)
        })?)
    }
}
