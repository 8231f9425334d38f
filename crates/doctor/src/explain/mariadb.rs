//! MariaDB's errors about keys. Few have numbers, so they go by their words.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};
use waitscope_analysis::checks::Fix;

use super::{Meaning, messages::Message};
use crate::{
    check::{fix, pattern},
    mariadb::recovering,
};

#[derive(Clone, Copy)]
enum Fault {
    Unreadable,
    CalledCorrupted,
    UnknownId,
    Malformed,
    Password,
    NoPlugin,
}

/// The first that fits counts. The names of its groups are those of the values.
const PATTERNS: [(Fault, &str); 13] = [
    (Fault::Unreadable, r"Encrypted page \[page id: [^\]]*\] in file '?(?<file>\S+?)'? looks corrupted"),
    (Fault::Unreadable, r"from file '(?<file>[^']+)': Table is (?:compressed or )?encrypted but"),
    (Fault::Unreadable, r"in file '(?<file>[^']+)' cannot be decrypted"),
    (
        Fault::Unreadable,
        r"Table (?<table>\S+)(?: in [^\[]*?)? is encrypted but encryption service or used key_id(?: (?<key_id>[0-9]+))?",
    ),
    (Fault::Unreadable, r"Table encrypted but decryption failed|Obtaining redo log encryption key version"),
    (Fault::CalledCorrupted, r"Table (?<table>\S+) is corrupted\. Please drop the table"),
    (Fault::UnknownId, r"ENCRYPTION_KEY_ID (?<key_id>[0-9]+) not available"),
    (Fault::Malformed, r"(?<fault>System key id 1 is missing) at (?<file>.+?) line [0-9]"),
    (
        Fault::Malformed,
        r"(?<fault>Invalid key(?: id)?|Syntax error) at (?<file>.+?) line (?<line>[0-9]+), column",
    ),
    (Fault::Password, r"Cannot decrypt (?<file>.+?)\. (?<fault>Wrong key\?|Not encrypted)"),
    (Fault::Password, r"Cannot read (?<file>.+?), (?<fault>the filekey is too long)"),
    (
        Fault::NoPlugin,
        r"Plugin 'file_key_management' (?:init function|registration)|file-key-management-filename is not set",
    ),
    (Fault::NoPlugin, r"encryption plugin is not available|Failed to enable encryption of"),
];

static ANY: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(PATTERNS.map(|(_, text)| text)).expect("the patterns are ours"));
static EACH: LazyLock<[Regex; PATTERNS.len()]> = LazyLock::new(|| PATTERNS.map(|(_, text)| pattern(text)));
static NOT_FOUND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"File '([^']+)' not found \(Errcode: ([0-9]+)(?: "([^"]*)")?"#));

pub fn is_about_keys(text: &str) -> bool {
    ANY.is_match(text)
}

fn unwrapped(message: &Message) -> String {
    message.text.replace('\n', " ")
}

fn checking() -> Fix {
    fix(
        "Check the key file, and which keys the server lacks:",
        ["sudo waitscope doctor --connect mariadb://root@localhost"],
    )
}

fn keeping() -> Fix {
    fix(
        "Keep a copy before you edit it, and make no new keys for old ids: a table whose key is gone is lost.",
        [],
    )
}

pub fn meaning(message: &Message) -> Option<Meaning> {
    let text = unwrapped(message);
    let at = ANY.matches(&text).into_iter().next().filter(|_| message.code.starts_with("ERROR"))?;
    let found = EACH[at].captures(&text)?;
    let value = |name| found.name(name).map(|it| it.as_str());
    let subject = value("file").or(value("table")).unwrap_or("the encrypted data");
    let key = value("key_id").map_or(String::new(), |id| format!(" with key {id}"));
    let rescue = || [checking()].into_iter().chain(recovering(subject)).collect();
    let (title, found, why, fixes) = match PATTERNS[at].0 {
        Fault::Unreadable => (
            "Encrypted data cannot be read",
            format!("The server could not decrypt {subject}{key}."),
            "The key file lacks its key, has another key under that id, or was not loaded. The data is most likely whole.",
            rescue(),
        ),
        Fault::CalledCorrupted => (
            "A table is called corrupted",
            format!("The server cannot read {subject}, and advises dropping it."),
            "It says the same of a whole table whose key is missing or wrong. If the table is not encrypted, it is damaged.",
            rescue(),
        ),
        Fault::UnknownId => (
            "No key has that id",
            format!("A table was to be encrypted{key}, which the server does not have."),
            "The server reads its key file only at its start.",
            vec![
                fix("Name an id that the key file has, or add a line for this one and restart.", []),
                keeping(),
            ],
        ),
        Fault::Malformed => (
            "The key file is malformed",
            format!(
                "{subject}{}: {}.",
                value("line").map_or(String::new(), |line| format!(", line {line}")),
                value("fault")?
            ),
            "Each line is an id, a semicolon, and 32, 48 or 64 hex digits, and id 1 must be there. One bad line keeps \
             all keys from loading.",
            vec![fix("Mend the file, or put it back from a backup, and restart.", []), keeping()],
        ),
        Fault::Password => (
            "The key file's password does not fit",
            format!(
                "The server could not use {subject}: {}.",
                value("fault")?.trim_end_matches('?').to_lowercase()
            ),
            "file_key_management_filekey must be the password that the key file was encrypted with, by AES-256-CBC and \
             by default SHA-1, and must be unset for a file in clear text.",
            vec![
                fix("Mend that setting, or encrypt the same keys again with openssl enc -md sha1.", []),
                keeping(),
            ],
        ),
        Fault::NoPlugin => (
            "The server has no keys",
            "The plugin for keys is not running.".to_owned(),
            "The server then stops, or starts and calls its encrypted tables corrupted. The error before this one says why.",
            vec![fix(
                "Mend that, see that plugin_load_add and file_key_management_filename are set, and restart.",
                [],
            )],
        ),
    };
    let meaning = Meaning { code: "MariaDB".to_owned(), title, found, why, fixes, ..Meaning::default() };
    Some(
        ["file", "table", "key_id", "line", "fault"]
            .into_iter()
            .fold(meaning, |meaning, name| meaning.value(name, value(name))),
    )
}

pub fn tells_of_missing_file(message: &Message) -> bool {
    message.code == "ERROR" && NOT_FOUND.is_match(&unwrapped(message))
}

/// Only the `next` message shows that the file was the plugin's.
pub fn missing_file(message: &Message, next: &Message) -> Option<Meaning> {
    let text = unwrapped(message);
    let found = NOT_FOUND.captures(&text).filter(|_| next.text.contains("file_key_management"))?;
    let reason = found.get(3).map_or(format!("error {}", &found[2]), |it| it.as_str().to_lowercase());
    let meaning = Meaning {
        code: "MariaDB".to_owned(),
        title: "The key file cannot be opened",
        found: format!("The server could not open {}: {reason}.", &found[1]),
        why: "Without its key file, and the file with that one's password, it can read no encrypted table.",
        fixes: vec![fix(
            "Put it back from a backup, or let the server's user read it, and restart. Do not make a new one: without \
             the old keys, the encrypted tables are lost.",
            [],
        )],
        ..Meaning::default()
    };
    Some(meaning.value("file", Some(&found[1])).value("errno", found[2].parse::<u32>().ok()))
}
