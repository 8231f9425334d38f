//! What the instance says of its keystores and its keys.

use std::collections::{BTreeMap, BTreeSet};

use waitscope_sql::{Connection, Error, ErrorKind, Row};

use super::KeyId;

/// Each query comes with the forms for older versions. 11g has no containers.
const WALLETS: &[&str] = &[
    "SELECT con_id, wrl_type, wrl_parameter, status FROM v$encryption_wallet",
    "SELECT 0, wrl_type, wrl_parameter, status FROM v$encryption_wallet",
];
const CONTAINERS: &[&str] = &["SELECT con_id, name, open_mode FROM v$containers"];
const TABLESPACES: &[&str] = &[
    "SELECT e.con_id, RAWTOHEX(e.masterkeyid), t.name FROM v$encrypted_tablespaces e \
     LEFT JOIN v$tablespace t ON t.ts# = e.ts# AND t.con_id = e.con_id",
    "SELECT 0, RAWTOHEX(e.masterkeyid), t.name FROM v$encrypted_tablespaces e LEFT JOIN v$tablespace t ON t.ts# = e.ts#",
];
const CONTROL_FILE: &[&str] = &[
    "SELECT con_id, RAWTOHEX(masterkeyid), masterkey_activated FROM v$database_key_info",
    "SELECT con_id, RAWTOHEX(masterkeyid) FROM v$database_key_info",
    "SELECT 0, RAWTOHEX(masterkeyid) FROM v$database_key_info",
];
const COLUMNS: &[&str] = &["SELECT DISTINCT SYS_CONTEXT('USERENV', 'CON_ID'), mkeyid FROM sys.enc$"];
const KEYS: &[&str] = &["SELECT key_id FROM v$encryption_keys"];

pub struct Views {
    pub containers: Vec<Container>,
    /// In the open keystores.
    pub keys: Result<BTreeSet<KeyId>, Error>,
    /// Why the containers' needs are not all known.
    pub unknown_needs: Option<Error>,
    pub knows_columns: bool,
}

pub struct Container {
    pub name: String,
    pub status: String,
    /// A folder, or a place in ASM.
    pub place: Option<String>,
    /// The keystore is a key server or a hardware module.
    pub is_external: bool,
    /// The seed, and one that is not open, need no open keystore.
    pub is_at_rest: bool,
    pub needs: Vec<Need>,
}

pub struct Need {
    pub key: KeyId,
    /// Such as `tablespace USERS`.
    pub user: String,
    /// Where the version does not say whether the control file's key was ever activated, it may not have been.
    pub is_certain: bool,
}

impl Container {
    pub fn uses_keys(&self) -> bool {
        self.needs.iter().any(|need| need.is_certain)
    }

    pub fn is_open(&self) -> bool {
        matches!(&self.status[..], "OPEN" | "OPEN_NO_MASTER_KEY")
    }
}

fn ask(login: &mut Connection, forms: &[&str]) -> Result<Vec<Row>, Error> {
    let answer = login.rows(forms[0]);
    match answer {
        Err(error) if error.kind == ErrorKind::Other && forms.len() > 1 => {
            ask(login, &forms[1..]).or(Err(error))
        }
        answer => answer,
    }
}

fn text(row: &Row, column: usize) -> &str {
    row.get(column).and_then(Option::as_deref).unwrap_or_default()
}

impl Views {
    pub fn ask(login: &mut Connection) -> Result<Self, Error> {
        let (mut wallets, names) = (ask(login, WALLETS)?, ask(login, CONTAINERS).unwrap_or_default());
        // During a migration, a container has two keystores. The open one counts.
        wallets.sort_by_key(|row| (text(row, 3) == "OPEN", text(row, 3).starts_with("OPEN")));
        let container = |row: &Row| {
            let (number, about) = (text(row, 0), names.iter().find(|it| text(it, 0) == text(row, 0)));
            let name = match about {
                _ if number == "0" => "the database".to_owned(),
                Some(about) => text(about, 1).to_owned(),
                None => format!("container {number}"),
            };
            let is_external = !["FILE", "ASM", ""].contains(&&text(row, 1).to_uppercase()[..]);
            let is_shut = number != "0" && number != "1" && about.is_some_and(|it| text(it, 2) == "MOUNTED");
            let container = Container {
                is_at_rest: name == "PDB$SEED" || is_shut,
                name,
                status: text(row, 3).to_owned(),
                place: Some(text(row, 2).to_owned()).filter(|place| !place.is_empty() && !is_external),
                is_external,
                needs: Vec::new(),
            };
            (number.parse().unwrap_or(0), container)
        };
        let mut containers: BTreeMap<u32, _> = wallets.iter().map(container).collect();

        let mut add = |rows: Vec<Row>, need: fn(&Row, KeyId) -> Option<Need>| {
            for row in rows {
                // Views differ in whether they call a whole CDB 0 or 1.
                let number = text(&row, 0).parse().ok().filter(|number| containers.contains_key(number));
                let container =
                    number.or(containers.keys().next().copied()).and_then(|it| containers.get_mut(&it));
                if let Some((container, key)) = container.zip(KeyId::parse(text(&row, 1))) {
                    container.needs.extend(need(&row, key));
                }
            }
        };
        let of_tablespaces = ask(login, TABLESPACES).map(|rows| {
            add(rows, |row, key| {
                Some(Need { key, user: format!("tablespace {}", text(row, 2)), is_certain: true })
            })
        });
        let of_control_file = ask(login, CONTROL_FILE).map(|rows| {
            add(rows, |row, key| {
                let user = "SYSTEM, UNDO and TEMP".to_owned();
                (text(row, 2) != "NO").then_some(Need { key, user, is_certain: text(row, 2) == "YES" })
            })
        });
        let of_columns = ask(login, COLUMNS).map(|rows| {
            add(rows, |_, key| Some(Need { key, user: "encrypted columns".to_owned(), is_certain: true }))
        });
        Ok(Self {
            containers: containers.into_values().collect(),
            keys: ask(login, KEYS)
                .map(|rows| rows.iter().filter_map(|row| KeyId::parse(text(row, 0))).collect()),
            unknown_needs: of_tablespaces.and(of_control_file).err(),
            knows_columns: of_columns.is_ok(),
        })
    }

    /// That of the root, which the others share unless they have their own.
    pub fn place(&self) -> Option<&str> {
        self.containers.iter().find_map(|container| container.place.as_deref())
    }
}
