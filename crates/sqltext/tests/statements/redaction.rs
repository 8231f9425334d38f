use proptest::prelude::*;
use waitscope_sqltext::{Dialect, Normalizer, without_secrets};

use crate::{normalize, text};

/// Only literals and comments contain these.
const MARKS: [char; 2] = ['Z', '7'];

fn content() -> impl Strategy<Value = String> {
    let pieces = ["Z", "Z", "'", "\\", "\"", "$", "$$", "--", "/*", "*/", " ", "\n", ",", ")", "é"];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..8).prop_map(|pieces| pieces.concat())
}

/// A literal or a comment, as a server with either setting for backslashes would accept it.
fn literal(backslash_escapes: bool) -> impl Strategy<Value = String> {
    (0..9, content(), content()).prop_map(move |(form, content, more)| {
        let escaped = |content: &str| content.replace('\\', "\\\\").replace('\'', "\\'");
        let plain =
            |content: &str| if backslash_escapes { escaped(content) } else { content.replace('\'', "''") };
        match form {
            0 | 1 => format!("'{}'", plain(&content)),
            2 => format!("N'{}'\n'{}'", plain(&content), plain(&more)),
            3 => format!("E'{}' -- Z\n '{}'", escaped(&content), escaped(&more)),
            4 => format!("U&'{}'", content.replace('\'', "''")),
            5 => format!("$Z${}$Z$", content.replace('$', "$ ")),
            6 => format!("/* {} /* Z */ Z */ a", content.replace('*', " * ")),
            7 => format!("-- {}\n a", content.replace('\n', "")),
            _ => "-77.7e-77".into(),
        }
    })
}

fn statement() -> impl Strategy<Value = String> {
    let literals = any::<bool>().prop_flat_map(|escapes| prop::collection::vec(literal(escapes), 1..5));
    let frames = vec![
        ("SELECT ", ", ", " FROM t"),
        ("SELECT a WHERE a=", "OR a=", ""),
        ("SELECT a IN (f(", "), g(", "))"),
        ("DO $b$ BEGIN PERFORM ", "||", "; END $b$"),
    ];
    (literals, prop::sample::select(frames))
        .prop_map(|(literals, (start, separator, end))| format!("{start}{}{end}", literals.join(separator)))
}

fn token_soup() -> impl Strategy<Value = Vec<u8>> {
    let pieces = "( ( ) ) [ ] , , ; . ' \" \\ $ $$ $1 1 1e - + -- /* */ \n e u& in values array select null do \
                  begin password with alter role uescape language é";
    let piece = prop_oneof![
        9 => (prop::sample::select(pieces.split(' ').collect::<Vec<_>>()), " ?").prop_map(|(piece, gap)| (gap + piece).into_bytes()),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn no_literal_survives_wherever_the_text_is_cut(sql in statement()) {
        prop_assert!(!text(&sql).contains(MARKS), "{}", text(&sql));
        for cut in 0..sql.len() {
            let (_, shown) = normalize(&sql.as_bytes()[..cut], true);
            prop_assert!(!shown.contains(MARKS), "cut at {}: {}", cut, shown);
        }
    }

    #[test]
    fn any_text_is_accepted_and_leaves_nothing_behind(before in token_soup(), sql in token_soup(), truncated: bool) {
        let mut normalizer = Normalizer::new(Dialect::Postgres);
        normalizer.normalize(&before, !truncated);
        let reused = normalizer.normalize(&sql, truncated);
        prop_assert_eq!((reused.fingerprint, reused.text()), normalize(&sql, truncated));
        without_secrets(Dialect::Postgres, &sql, truncated);
    }
}

#[test]
fn passwords_survive_in_neither_form() {
    for sql in [
        "CREATE ROLE r LOGIN PASSWORD 'Z'",
        "alter user r password \"Z\"",
        "ALTER ROLE r PASSWORD Z;Z Z",
        "ALTER ROLE r PASSWORD = Z",
        "ALTER ROLE r PASSWORD 7 Z",
        "ALTER ROLE r PASSWORD 'a'Z Z'b'",
        "ALTER ROLE r PASSWORD ‘Z’",
        "ALTER r WITH PASSWORD Z",
        "ALTER ROLE r PASWORD 'Z'",
        "CREATE USER r IDENTIFIED BY Z",
        "CREATE USER MAPPING FOR r SERVER s OPTIONS (user 'u', password \"Z\")",
        "CREATE SUBSCRIPTION s CONNECTION \"host=Z\" PUBLICATION p",
        "DO $$ BEGIN CREATE ROLE r PASSWORD Z; END $$",
        "DO $$ BEGIN EXECUTE 'ALTER ROLE r PASS' || 'WORD ''Z'''; END $$",
        "SELECT dblink_connect('Z')",
        "SELECT f(\"host=h password=Z\")",
        "SELECT f('postgresql://u:Z@h/db')",
        "SELECT crypt('Z', gen_salt('bf'))",
        "SELECT PGP_SYM_ENCRYPT(a, 'Z')",
        "SELECT 1 FROM u WHERE password = \"Z\"",
        "UPDATE u SET user_pwd = 'Z'",
        "UPDATE u SET \"apiToken\" = 'Z'",
        "UPDATE u SET db_pass = 'Z'",
        "INSERT INTO u (name, passwd) VALUES ('a', 'Z')",
        "COPY t FROM PROGRAM 'fetch -u a:Z'",
        "CREATE FOREIGN TABLE t () SERVER s OPTIONS (program 'fetch -u a:Z')",
        "ALTER FOREIGN TABLE t OPTIONS (SET program 'fetch -u a:Z')",
        "ALTER SYSTEM SET archive_command = 'upload -u a:Z %p'",
        "ALTER USER MAPPING FOR r SERVER s OPTIONS (ADD sslpassword \"Z\")",
        "SELECT f('host=h scram_client_key=Z')",
        "SELECT 1 FROM u WHERE hash = digest('Z', 'sha256')",
        "SELECT dearmor('Z')",
        "SELECT 1 /* passphrase: Z */",
        "SELECT 1 -- secret Z",
    ] {
        assert!(!text(sql).contains(MARKS), "{}", text(sql));
        assert_eq!(without_secrets(Dialect::Postgres, sql.as_bytes(), false), None);
    }
    assert_eq!(without_secrets(Dialect::Postgres, b"SELECT f('postgresql://u:Z", true), None);
}

#[test]
fn stray_quotes_hide_the_rest() {
    for sql in ["SELECT 'a'Z Z', 'Z Z'", "SELECT 'O'Z', 'D'Z'", r"SELECT '\', Z, ' -- '", "SELECT \"Z"] {
        assert_eq!(text(sql), "SELECT ? ...");
    }
}

#[test]
fn harmless_statements_keep_their_literals() {
    for sql in
        ["SELECT * FROM passengers WHERE name = 'Zoë'", "SELECT f('https://example.org/a'), 'a@example.org'"]
    {
        assert_eq!(without_secrets(Dialect::Postgres, sql.as_bytes(), false).as_deref(), Some(sql));
    }
    assert_eq!(
        without_secrets(Dialect::Postgres, &"SELECT 'éé".as_bytes()[..11], true).unwrap(),
        "SELECT 'é"
    );
}
