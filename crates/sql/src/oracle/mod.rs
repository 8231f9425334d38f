//! Logging in to Oracle Database, by a string as SQL*Plus takes it or by URL.

pub mod sqlplus;
mod thin;

use std::fmt;

use waitscope_engines::LocalClient;

use crate::{Driver, Error, ErrorKind};

const PRIVILEGES: [&str; 4] = ["sysdba", "sysoper", "sysasm", "sysdg"];

#[derive(Clone)]
pub struct Target {
    pub has_written_password: bool,
    pub sqlplus: Option<LocalClient>,
    /// With none, the operating system or a wallet vouches for us.
    user: Option<String>,
    /// A TNS alias, a descriptor or `HOST:PORT/SERVICE`. With none, the local instance of `ORACLE_SID`.
    identifier: Option<String>,
    privilege: Option<&'static str>,
}

impl Target {
    pub fn parse(connect: &str) -> Result<Self, Error> {
        let mut words: Vec<_> = connect.trim_start_matches("oracle://").split_whitespace().collect();
        let privilege = match words[..] {
            [.., word, last] if word.eq_ignore_ascii_case("as") => {
                PRIVILEGES.into_iter().find(|known| known.eq_ignore_ascii_case(last))
            }
            _ => None,
        };
        words.truncate(words.len() - if privilege.is_some() { 2 } else { 0 });
        let rest = words.join(" ");
        let (login, identifier) = rest.rsplit_once('@').map_or((&rest[..], None), |(a, b)| (a, Some(b)));
        let (user, password) = login.split_once(['/', ':']).unwrap_or((login, ""));
        let is_plain = |letter: char| letter.is_alphanumeric() || "_$#\"[]".contains(letter);
        if login.is_empty() || !user.chars().all(is_plain) || password.starts_with(' ') {
            return Err(ErrorKind::Usage.because(
                "the connect string is malformed. Write it as '/ as sysdba', USER@HOST:PORT/SERVICE or USER@ALIAS",
            ));
        }
        Ok(Self {
            has_written_password: !password.is_empty(),
            user: (!user.is_empty()).then(|| user.to_owned()),
            identifier: identifier.filter(|it| !it.is_empty()).map(str::to_owned),
            privilege,
            sqlplus: None,
        })
    }

    pub fn open(&self, password: Option<&str>) -> Result<Box<dyn Driver>, Error> {
        // A login that is bound to fail would count towards locking the account.
        let missing = || ErrorKind::Password.because("a password is needed");
        let password = self.user.as_ref().map(|_| password.ok_or_else(missing)).transpose()?;
        if let (Some(user), Some(password), Some(identifier)) = (&self.user, password, &self.identifier) {
            return thin::open(user, password, identifier, self.privilege);
        }
        Ok(Box::new(sqlplus::SqlPlus::open(&self.logon(password), password, self.sqlplus.as_ref())?))
    }

    fn logon(&self, password: Option<&str>) -> String {
        let mut logon = self.user.clone().unwrap_or_else(|| "/".to_owned());
        logon.extend(password.map(|password| format!("/\"{password}\"")));
        logon.extend(self.identifier.as_ref().map(|identifier| match identifier.starts_with('(') {
            true => format!("@\"{identifier}\""),
            false => format!("@{identifier}"),
        }));
        logon.extend(self.privilege.map(|privilege| format!(" as {privilege}")));
        logon
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.logon(None))
    }
}

/// Of an `ORA-` number.
fn kind_of(code: usize) -> ErrorKind {
    match code {
        1005 | 1017 => ErrorKind::Password,
        942 | 1031 | 41900 => ErrorKind::Denied,
        // Killed, logged off, starting or stopping, cut off, or not reached.
        28 | 31 | 1012 | 1033 | 1034 | 1089 | 1092 | 2396 | 3113 | 3114 | 3135 | 12150..=12699 => {
            ErrorKind::Lost
        }
        _ => ErrorKind::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read_and_a_password_in_it_is_noticed() {
        for (connect, logon, has_password) in [
            ("/  AS SYSDBA", "/ as sysdba", false),
            ("/@wallet", "/@wallet", false),
            ("oracle://c##ann@db:1521/shop", "c##ann@db:1521/shop", false),
            ("ann@(DESCRIPTION = (X=1))", "ann@\"(DESCRIPTION = (X=1))\"", false),
            ("sys/ti@g=er@//db/shop as sysdba", "sys@//db/shop as sysdba", true),
            ("oracle://ann:tiger@db/shop", "ann@db/shop", true),
            ("ann/tiger", "ann", true),
        ] {
            let target = Target::parse(connect).unwrap();
            assert_eq!((&target.to_string()[..], target.has_written_password), (logon, has_password));
        }
        assert!(["", "@db", "/ as king", "a;b@db"].iter().all(|bad| Target::parse(bad).is_err()));
    }
}
