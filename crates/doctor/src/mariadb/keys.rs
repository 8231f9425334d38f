//! Whether the running server has the key of each encrypted tablespace that it has opened.

use std::collections::BTreeSet;

use waitscope_analysis::{
    checks::{Check, Status},
    units::plural,
};
use waitscope_sql::{Connection, Error};

use super::recovering;
use crate::{
    check::{Filling, Topic, fix, listed, sentence},
    server::Server,
};

const KEYS: Topic = Topic {
    id: "table-keys",
    title: "Keys of tables",
    why: "The server calls a table corrupted whose key it lacks.",
};
const PLUGINS: &str = "SELECT plugin_name FROM information_schema.plugins \
    WHERE plugin_type = 'ENCRYPTION' AND plugin_status = 'ACTIVE'";
/// A key that the plugin lacks has the highest version there is.
const TABLESPACES: &str = "SELECT name, current_key_id, current_key_version = 4294967295 \
    FROM information_schema.innodb_tablespaces_encryption WHERE encryption_scheme <> 0 ORDER BY name";
/// Without the PROCESS privilege, some versions show the view above as empty. This one fails.
const PRIVILEGE: &str = "SHOW ENGINE INNODB MUTEX";

pub fn check(server: Option<&Server>, login: Option<&mut Connection>) -> Check {
    let Some(login) = login else {
        let pid = server.map_or(String::new(), |it| format!(" --pid {}", it.main.pid));
        let command = format!("waitscope doctor{pid} --connect mariadb://root@localhost");
        let found = "It takes a login to see whether any table is encrypted, and the server has its key.";
        return KEYS.found(Status::Unchecked, found).fixed_by([fix("Log in:", [&command])]);
    };
    ask(login).unwrap_or_else(|error| {
        let found = sentence(format_args!("cannot list the encrypted tablespaces: {error}"));
        KEYS.found(Status::Unchecked, found)
            .fixed_by([fix("Log in as a user with the PROCESS privilege.", [])])
    })
}

fn ask(login: &mut Connection) -> Result<Check, Error> {
    login.rows(PRIVILEGE)?;
    let (plugin, spaces) = (login.value(PLUGINS)?, login.rows(TABLESPACES)?);
    let cells = |column: usize, only_lacking: bool| -> Vec<&str> {
        let rows = spaces
            .iter()
            .filter(|row| !only_lacking || row.get(2).is_some_and(|it| it.as_deref() == Some("1")));
        rows.filter_map(|row| row.get(column)?.as_deref()).collect()
    };
    let found = plugin
        .map_or("No plugin for keys is active.".to_owned(), |name| format!("The plugin {name} is active."));
    let (unreadable, lacking) = (cells(0, true), BTreeSet::from_iter(cells(1, true)));
    let check = KEYS
        .found(Status::Ok, found)
        .value("encrypted", spaces.len() as u64)
        .value("without_key", unreadable.len() as u64);
    Ok(if spaces.is_empty() {
        check.also(Status::Ok, "No tablespace that the server has opened is encrypted.")
    } else if unreadable.is_empty() {
        let (number, ids) =
            (plural(spaces.len(), "encrypted tablespace"), listed(BTreeSet::from_iter(cells(1, false))));
        check.also(Status::Ok, format!("It has a key under each id ({ids}) of the {number} opened so far."))
    } else {
        let found =
            format!("The server has no key with id {}, for {}.", listed(lacking), listed(&unreadable));
        check.also(Status::Problem, found).fixed_by(recovering(&listed(&unreadable)))
    })
}
