//! Whether each container's keystore is open.

use std::collections::BTreeMap;

use waitscope_analysis::checks::{Check, Status};
use waitscope_sql::Error;

use super::{Instance, Views, opening, recovering};
use crate::check::{Filling, Topic, fix, listed, sentence};

const STATE: Topic = Topic {
    id: "keystore-state",
    title: "Keystore state",
    why: "While it is not open, encrypted data gives ORA-28365.",
};

pub fn without_login(instance: Option<&Instance>) -> Check {
    let pid = instance.map_or(String::new(), |it| format!(" --pid {}", it.server.main.pid));
    let found = "It takes a login to see whether it is open, and has the master keys in use (ORA-28374).";
    let command = format!("waitscope doctor{pid} --connect '/ as sysdba'");
    STATE.found(Status::Unchecked, found).fixed_by([fix("Log in:", [&command])])
}

pub fn refused(error: &Error) -> Check {
    let found = sentence(format_args!("cannot read V$ENCRYPTION_WALLET: {error}"));
    STATE
        .found(Status::Unchecked, found)
        .fixed_by([fix("Log in as sysdba, or with SELECT_CATALOG_ROLE.", [])])
}

/// One for each state, with the containers that are in it.
pub fn checks(views: &Views) -> Vec<Check> {
    let mut groups = BTreeMap::<_, Vec<&str>>::new();
    for container in &views.containers {
        let is_open = container.status == "OPEN";
        let key =
            (&container.status[..], !is_open && container.is_at_rest, !is_open && container.uses_keys());
        groups.entry(key).or_default().push(&container.name);
    }
    if groups.is_empty() {
        return vec![STATE.found(Status::Unchecked, "V$ENCRYPTION_WALLET has no rows.")];
    }
    let judge = |((state, is_at_rest, uses_keys), names): ((&str, bool, bool), Vec<&str>)| {
        let check = STATE.found(Status::Ok, format!("{state} in {}.", listed(&names)));
        let check = check.value("state", state).value("containers", names.join(", "));
        let knows_needs = views.unknown_needs.is_none();
        match (state, uses_keys) {
            ("OPEN", _) => check,
            _ if is_at_rest => check.also(Status::Note, "No session works there now."),
            ("NOT_AVAILABLE", true) => {
                let place = views.place().map_or(String::new(), |place| format!(" at {place}"));
                let text = "Put it back from a backup, or mend WALLET_ROOT or sqlnet.ora. Do not create a new one: \
                    without the old keys, all encrypted data is lost.";
                check
                    .also(
                        Status::Problem,
                        format!("Data there is encrypted, and there is no keystore{place}."),
                    )
                    .fixed_by([fix(text, [])])
            }
            ("NOT_AVAILABLE", false) if knows_needs => {
                check.also(Status::Ok, "There is no keystore, and no tablespace needs one.")
            }
            ("CLOSED", true) => {
                check.also(Status::Problem, "Its encrypted data cannot be used.").fixed_by([opening()])
            }
            ("CLOSED", false) => {
                check.also(Status::Warning, "No key was seen to be in use.").fixed_by([opening()])
            }
            ("OPEN_NO_MASTER_KEY", true) => {
                let [.., warning] = recovering(None, "the encrypted tablespaces and columns");
                let first = fix(
                    "Do not set a new key. Get the old one back, as the check of the master keys says.",
                    [],
                );
                check
                    .also(
                        Status::Problem,
                        "Data there is encrypted, so this is not the keystore that it was made with.",
                    )
                    .fixed_by([first, warning])
            }
            ("OPEN_NO_MASTER_KEY", false) => {
                check.also(Status::Warning, "Nothing can be encrypted there yet.").fixed_by([fix(
                    "If it has never had a master key, set the first, in that container:",
                    ["ADMINISTER KEY MANAGEMENT SET KEY IDENTIFIED BY \"password\" WITH BACKUP;"],
                )])
            }
            ("NOT_AVAILABLE", false) => {
                check.also(Status::Unchecked, "Whether any data needs one is not known.")
            }
            _ => check.also(
                Status::Unchecked,
                "The instance itself cannot tell more, as when the database is only mounted.",
            ),
        }
    };
    groups.into_iter().map(judge).collect()
}
