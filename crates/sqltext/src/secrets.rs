//! Decides whether a statement's literals are safe to keep.
//!
//! The search is over raw text, so that it also sees into comments, strings and function bodies.

use crate::Dialect;
use crate::display::decode;

/// Found anywhere, even inside a longer name.
const FRAGMENTS: &[&str] = &[
    "passw",
    "passphrase",
    "pass_phrase",
    "passcode",
    "pwd",
    "secret",
    "token",
    "credential",
    "crypt",
    "pgp_",
    "hmac",
    "dblink",
    "conninfo",
    "identified",
    "apikey",
    "api_key",
    "api-key",
    "access_key",
    "private_key",
    "private key",
    "authorization",
    "scram-sha",
    "scram_",
    "$2a$",
    "$2b$",
    "$2y$",
    "$argon2",
    // Escapes can spell any of the above.
    "u&\"",
];
const WORDS: &[&str] = &["pass", "pw", "bearer"];
/// With pgcrypto's `digest` people hash passwords, and with `dearmor` they read keys.
const POSTGRES_WORDS: &[&str] = &["digest", "dearmor"];
/// Functions that take a key, and names such as `wsrep_sst_auth` and `authentication_string`.
const MARIADB_WORDS: &[&str] = &["encode", "decode", "kdf", "auth", "authentication"];
/// A word from the left with one from the right.
const PAIRS: &[(&[&str], &[&str])] = &[
    (&["create", "alter"], &["role", "user", "group", "server", "subscription"]),
    // Shell commands, as in file_fdw's options and `archive_command`.
    (&["copy", "foreign"], &["program"]),
    (&["system"], &["command"]),
];

/// The statement with its literals, or `None` if they may include a password.
pub fn without_secrets(dialect: Dialect, sql: &[u8], truncated: bool) -> Option<String> {
    let own_words = match dialect {
        Dialect::MariaDb => MARIADB_WORDS,
        Dialect::Postgres => POSTGRES_WORDS,
        Dialect::Oracle => &[],
    };
    if may_hold_secret(sql, truncated) || has_any_word(sql, own_words) {
        return None;
    }
    let whole_characters = match std::str::from_utf8(sql) {
        Err(error) if truncated && error.error_len().is_none() => &sql[..error.valid_up_to()],
        _ => sql,
    };
    Some(decode(whole_characters.trim_ascii().to_vec()))
}

pub fn may_hold_secret(text: &[u8], truncated: bool) -> bool {
    let text = String::from_utf8_lossy(text).to_ascii_lowercase();
    let has_any = |words: &[&str]| has_any_word(text.as_bytes(), words);
    FRAGMENTS.iter().any(|fragment| text.contains(fragment))
        || has_any(WORDS)
        || PAIRS.iter().any(|(verbs, objects)| has_any(verbs) && has_any(objects))
        || has_url_with_credentials(&text, truncated)
}

fn has_any_word(text: &[u8], words: &[&str]) -> bool {
    let is_listed = |word: &[u8]| words.iter().any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()));
    text.split(|byte| !byte.is_ascii_alphabetic()).any(is_listed)
}

fn has_url_with_credentials(text: &str, truncated: bool) -> bool {
    let is_credited = |word: &str| word.split_once("://").is_some_and(|(_, address)| address.contains('@'));
    // The cut may have taken the `@`.
    let is_cut_url = || text.rsplit(char::is_whitespace).next().is_some_and(|word| word.contains("://"));
    text.split_whitespace().any(is_credited) || (truncated && is_cut_url())
}
