//! The keystore of Transparent Data Encryption. Only the names of keys are ever asked for.

mod files;
mod location;
mod master_keys;
mod state;
mod views;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use views::Views;
use waitscope_analysis::checks::{Check, Fix};
use waitscope_sql::Connection;

use super::Instance;
use crate::check::{fix, quoted};

pub fn checks(instance: Option<&Instance>, login: Option<&mut Connection>) -> Vec<Check> {
    let views = login.map(Views::ask);
    let told = views.as_ref().and_then(|views| views.as_ref().ok());
    let mut checks = files::checks(instance, told);
    match &views {
        None => checks.push(state::without_login(instance)),
        Some(Err(error)) => checks.push(state::refused(error)),
        Some(Ok(views)) => checks.extend(state::checks(views).into_iter().chain(master_keys::check(views))),
    }
    checks
}

/// The name of a master key, which is no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyId(u128);

impl KeyId {
    /// From hex, as the control file has it, or base64, as the keystore does. Both may have a byte for the kind first.
    pub fn parse(text: &str) -> Option<Self> {
        let id = match text.len() {
            32 | 34 if text.bytes().all(|it| it.is_ascii_hexdigit()) => {
                u128::from_str_radix(&text[text.len() - 32..], 16).ok()?
            }
            _ => u128::from_be_bytes(
                STANDARD_NO_PAD.decode(text.get(..24)?).ok()?.get(1..17)?.try_into().ok()?,
            ),
        };
        (id != 0).then_some(Self(id))
    }

    pub fn hex(self) -> String {
        format!("{:032X}", self.0)
    }

    /// In both spellings. The rest of a KEY_ID is all A's.
    pub fn described(self) -> String {
        let start = STANDARD_NO_PAD.encode([&[1][..], &self.0.to_be_bytes()].concat());
        format!("{} (its KEY_ID starts {start})", self.hex())
    }
}

pub fn opening() -> Fix {
    fix(
        "Open it. In the root of a CDB, add CONTAINER = ALL:",
        ["ADMINISTER KEY MANAGEMENT SET KEYSTORE OPEN IDENTIFIED BY \"password\";"],
    )
}

/// The ways to get a key back, and what giving it up would cost.
pub fn recovering(folder: Option<&str>, at_stake: &str) -> [Fix; 3] {
    let literal = folder.unwrap_or("KEYSTORE_FOLDER").replace('\'', "''");
    let backups = format!("ls -l {}", quoted(folder.unwrap_or("KEYSTORE_FOLDER")));
    [
        fix(
            "Look for the key in the backups ewallet_*.p12, and in the keystore of the database that the data came from:",
            [&backups, "orapki wallet display -wallet OTHER_FOLDER"],
        ),
        fix(
            "Merge the keystore that has it into this one, and open this one again:",
            [
                "ADMINISTER KEY MANAGEMENT MERGE KEYSTORE 'OTHER_FOLDER' IDENTIFIED BY \"password\"",
                &format!("  INTO EXISTING KEYSTORE '{literal}'"),
                "  IDENTIFIED BY \"password\" WITH BACKUP;",
            ],
        ),
        fix(
            format!(
                "Do not replace the keystore, or set _db_discard_lost_masterkey to get past the error, unless you accept \
                 that all that the key encrypted is lost for good: {at_stake}, with their redo and their backups."
            ),
            [],
        ),
    ]
}
