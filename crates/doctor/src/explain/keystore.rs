//! ORA-28374, and the other errors of the keystore.

use super::{Meaning, messages::Message};
use crate::{
    check::fix,
    oracle::keystore::{opening, recovering},
};

pub fn meaning(message: &Message) -> Option<Meaning> {
    let number = message.oracle_number()?;
    let checking = |text: &str| fix(text, ["sudo waitscope doctor --connect '/ as sysdba'"]);
    let keeping = || {
        let text = "If the database has had a keystore, do not remove it or create a new one: without its keys, all \
            encrypted data and its backups are lost.";
        fix(text, [])
    };
    let (title, found, why, fixes) = match number {
        28374 | 28362 => (
            "The keystore lacks a master key",
            "The database asked for a master key that is not in the open keystore.",
            "The control file, each encrypted tablespace and the redo name the key that they need. This keystore is \
             another database's, older than a change of key, or was wiped and made again. It can show OPEN all the same. \
             A new PDB gives this error too, until its first key is set.",
            [checking("See which keys are missing, and what they encrypt:")]
                .into_iter()
                .chain(recovering(None, "its tablespaces and columns"))
                .collect(),
        ),
        28365 => (
            "The keystore is not open",
            "Encrypted data was needed while the keystore was closed.",
            "Without auto-login it is closed after every start, for each container. It also closes after some errors, \
             and cannot open if it is not where the instance looks.",
            vec![opening(), checking("If that fails, check its place and its files:")],
        ),
        28367 => (
            "The keystore is not there",
            "The instance found no keystore that it could read.",
            "It looks under WALLET_ROOT, else where sqlnet.ora says, else in admin/DB_UNIQUE_NAME/wallet. A path with a \
             variable may differ between a start by srvctl and one by SQL*Plus.",
            vec![checking("See where it looks, and what is there:"), keeping()],
        ),
        28353 => (
            "The keystore did not open",
            "The keystore could not be opened.",
            "The password is wrong, or the instance cannot read ewallet.p12, or that is damaged.",
            vec![checking("Check its files, and then the password:"), keeping()],
        ),
        28354 => (
            "The keystore is open already",
            "A command tried to open a keystore that was open.",
            "Auto-login opens it at its first use. Nothing is wrong.",
            Vec::new(),
        ),
        28361 => (
            "No master key is set",
            "Something was to be encrypted in a container that has no master key.",
            "A new keystore is empty, and each container needs a key of its own.",
            vec![
                checking("Make sure that this is not an empty keystore in place of the right one:"),
                fix(
                    "If the container has never had a key, set the first:",
                    ["ADMINISTER KEY MANAGEMENT SET KEY IDENTIFIED BY \"password\" WITH BACKUP;"],
                ),
            ],
        ),
        28368 => (
            "The keystore could not be created",
            "The instance could not create a keystore.",
            "Its folder is missing or not the instance's to write, or a keystore is there already.",
            vec![checking("See where it looks, and what is there:"), keeping()],
        ),
        28417 => (
            "Only the auto-login keystore is open",
            "A command that changes keys found the keystore with the password closed.",
            "The auto-login keystore can only be read.",
            vec![fix("Repeat the command with FORCE KEYSTORE before IDENTIFIED BY.", [])],
        ),
        _ => return None,
    };
    let key = message.missing_key.filter(|_| matches!(number, 28374 | 28362));
    let mut found = found.to_owned();
    found.extend(message.container.as_ref().map(|name| format!(" The container is {name}.")));
    found.extend(key.map(|key| format!(" The key is {}.", key.described())));
    let meaning = Meaning { code: message.code.clone(), title, found, why, fixes, ..Meaning::default() };
    Some(
        meaning
            .value("container", message.container.as_deref())
            .value("master_key", key.map(|key| key.hex())),
    )
}
