//! MariaDB's keys, as its plugin file_key_management keeps them.

mod key_file;
mod keys;
mod settings;

use waitscope_analysis::checks::{Check, Fix};
use waitscope_sql::Connection;

use crate::{check::fix, server::Server};

pub fn checks(
    server: Option<&Server>,
    version: Option<&str>,
    mut login: Option<&mut Connection>,
) -> Vec<Check> {
    vec![key_file::check(server, version, login.as_deref_mut()), keys::check(server, login)]
}

/// The way to get a key back, and what giving it up would cost.
pub fn recovering(at_stake: &str) -> [Fix; 2] {
    [
        fix(
            "Put the key back into the key file, under the same id, from a backup or from the server that the data came \
             from. Then restart the server.",
            [],
        ),
        fix(
            format!(
                "Do not drop a table because the server calls it corrupted. No new key can read it, and without the old \
                 key this is lost for good, with its physical backups: {at_stake}."
            ),
            [],
        ),
    ]
}
