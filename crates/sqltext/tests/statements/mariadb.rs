use std::collections::HashMap;

use proptest::prelude::*;
use waitscope_sqltext::{Dialect, Normalizer, without_secrets};

/// Only literals and comments contain these.
const MARKS: [char; 2] = ['Z', '7'];

fn normalize(sql: impl AsRef<[u8]>, truncated: bool) -> (u64, String) {
    let mut normalizer = Normalizer::new(Dialect::MariaDb);
    let normalized = normalizer.normalize(sql.as_ref(), truncated);
    (normalized.fingerprint, normalized.text())
}

/// Each group is one statement, and no two groups are. A group starts with the text shown for its
/// first variant.
#[rustfmt::skip]
const GROUPS: &[(&str, &[&str])] = &[
    ("SELECT a = ?", &[
        "SELECT /* x /* y */ a # it's\n = 1; -- end", "select A=?", "SELECT a = -1.5e-10", "SELECT a = .5",
        "SELECT a = --1", "SELECT a = 0xFF", "SELECT a = 0b01", "SELECT a = 'it''s'", r"SELECT a = 'it\'s'",
        r"SELECT a = 'C:\\'", r"SELECT a = 'C:\'", r#"SELECT a = "say \"it's\"""#, "SELECT a = x'1F'",
        "SELECT a = B'01'", "SELECT a = N'é'", "SELECT a = _utf8mb4'é'", "SELECT a = TRUE", r"SELECT a = \N",
        "SELECT a = _binary 'x'", "SELECT a = _LATIN1 0xE9", "SELECT a = _binary x'00'", "SELECT a = 1.e+5",
    ]),
    ("SELECT a - ?", &["SELECT a - 1", "SELECT a --1"]),
    ("SELECT `a 'b' `` #`", &["SELECT `a 'b' `` #`"]),
    ("SELECT t.1a FROM 2fa_codes", &["SELECT t.1a FROM 2fa_codes"]),
    ("SELECT 0box, 0x, 0xg, 1e+a", &["SELECT 0box, 0x, 0xg, 1e+a"]),
    ("SELECT t.1, t.1e5, t.0x1", &["SELECT t.1, t.1e5, t.0x1"]),
    ("SELECT _id?", &["SELECT _id'alias'"]),
    ("FOR i IN ?..? DO", &["FOR i IN 1..10 DO", "FOR i IN 1 .. 9 DO"]),
    ("SELECT /*!? + */ /*!100000? */", &["SELECT /*!1234 + */ /*!1000007 */", "SELECT /*!5 + */ /*!100000 8 */"]),
    ("SET @a := ?, @@session.sql_mode = ?", &["SET @a := -1, @@session.sql_mode = ''", "set @A:=2,@@SESSION.sql_mode='x'"]),
    ("SET @b := ?, @@session.sql_mode = ?", &["SET @b := 1, @@session.sql_mode = ''"]),
    ("/*!40101 SET NAMES ? */", &["/*!40101 SET NAMES 'utf8' */;", "/*!40101 set names 'latin1'*/"]),
    ("SELECT /*M!100100 SQL_NO_CACHE */ a", &["SELECT /*M!100100 SQL_NO_CACHE */ a"]),
    ("SELECT a", &["SELECT /* SQL_NO_CACHE */ a"]),
    ("a IN (...)", &["a IN (1, \"b\", NULL, _binary'c')", "a in(?)"]),
    ("a <=> ? DIV ?", &["a <=> -1 DIV -2", "a<=>1 div 2"]),
    ("INSERT t VALUES (?, now()) ON DUPLICATE KEY UPDATE a = VALUES(a), b = VALUES(b)", &[
        "INSERT t VALUES (1, now()), (-2, now()) ON DUPLICATE KEY UPDATE a = VALUES(a), b = VALUES(b)",
        "INSERT t VALUES (?, now()) ON DUPLICATE KEY UPDATE a = VALUES(a), b = VALUES(b)",
    ]),
    ("INSERT t VALUE (?)", &["INSERT t VALUE (1), (2)", "INSERT t VALUE (1)"]),
    ("SET PASSWORD FOR ?@? = PASSWORD(?)", &["SET PASSWORD FOR 'u'@'%' = PASSWORD('x')"]),
    ("UPDATE u SET password = old", &["UPDATE u SET password = old"]),
];

#[test]
fn variants_share_a_fingerprint_that_no_other_statement_has() {
    let mut seen = HashMap::new();
    for (shown, variants) in GROUPS {
        let (fingerprint, text) = normalize(variants[0], false);
        assert_eq!(text, *shown);
        for variant in *variants {
            assert_eq!(normalize(variant, false).0, fingerprint, "{variant}");
        }
        assert_eq!(seen.insert(fingerprint, variants[0]), None, "{}", variants[0]);
    }
}

#[test]
fn passwords_survive_in_neither_form() {
    for sql in [
        "CREATE USER u IDENTIFIED BY 'Z'",
        "GRANT ALL ON *.* TO u IDENTIFIED BY PASSWORD '*Z'",
        "GRANT ALL ON *.* TO u IDENTIFIED BY `Z`",
        "ALTER USER u IDENTIFIED VIA unix_socket OR pam USING PASSWORD(\"Z\")",
        "ALTER USER u IDENTIFIED VIA pam USING Z",
        "ALTER USER u IDENTIFIED WITH pam AS PASSWORD(Z)",
        "SET PASSWORD = PASSWORD('Z')",
        "SET PASSWORD FOR u@h = OLD_PASSWORD(`Z`)",
        "DO 1; SET PASSWORD = Z",
        "SET @a = 1, PASSWORD = Z",
        "BEGIN NOT ATOMIC SET PASSWORD FOR u = `Z`; END",
        "SET STATEMENT a = 1 FOR SET PASSWORD = PASSWORD(Z)",
        "/*!50001 SET PASSWORD = Z */",
        "SELECT PASSWORD('Z')",
        "CHANGE MASTER TO MASTER_USER='u', MASTER_PASSWORD='Z'",
        "CHANGE MASTER TO MASTER_PASSWORD=Z",
        "CREATE SERVER s FOREIGN DATA WRAPPER mysql OPTIONS (PASSWORD Z)",
        "CREATE TABLE t (a int) CONNECTION='mysql://u:Z@h/db/t'",
        "SELECT AES_ENCRYPT(a, 'Z')",
        "SELECT DECODE(a, 'Z')",
        "SET GLOBAL wsrep_sst_auth = 'u:Z'",
        "UPDATE mysql.user SET authentication_string = '*Z'",
        "/*!50001 SET PASSWORD = 'Z' */",
    ] {
        let (_, shown) = normalize(sql, false);
        assert!(!shown.contains(MARKS), "{shown}");
        assert_eq!(without_secrets(Dialect::MariaDb, sql.as_bytes(), false), None, "{sql}");
    }
    let harmless = "SELECT * FROM authors WHERE name = \"Zoë\"";
    assert_eq!(without_secrets(Dialect::MariaDb, harmless.as_bytes(), false).as_deref(), Some(harmless));
}

#[test]
fn what_could_be_read_in_two_ways_is_hidden() {
    assert_eq!(normalize(r"SELECT '\', Z, ' -- '", false).1, "SELECT ? ...");
    assert_eq!(normalize("SELECT /*!999999 it's */ ' Z ', ' ", true).1, "SELECT /*!999999 it");
    assert_eq!(normalize("SELECT /*!999999 # */ '\nZ' # '", false).1, "SELECT /*!999999 ? ...");
}

#[test]
fn a_characters_second_byte_neither_escapes_nor_quotes() {
    let shown = |sql: &[u8]| normalize(sql, false).1;
    // The second has a character that is one byte in Shift JIS, and half of one in GBK.
    assert_eq!(shown(b"SELECT '\x95\\\\' Z \\'x', a"), "SELECT ?, a");
    assert_eq!(shown(b"SELECT '\xb1\x95\\', 'it\\'s Z', a"), "SELECT ?, ?, a");
    assert_eq!(shown(b"SELECT '\xb1\\', 'it\\'s Z', a"), "SELECT ?, ?, a");
    for sql in [&b"SELECT `\x83``, 'Z', `b`"[..], b"SELECT `\x83`a`, 'Z', `b`", b"SELECT \x83`, 'Z', `b`"] {
        assert!(!shown(sql).contains(MARKS), "{}", shown(sql));
    }
    assert_eq!(shown(b"SELECT `caf\xe9`, 'l\\'\xe9t\xe9', `th\xe9`"), "SELECT `café`, ?, `thé`");
}

fn content() -> impl Strategy<Value = String> {
    let pieces = ["Z", "Z", "'", "\\", "\"", "`", "#", "-- ", "/*", "/*!", "*/", " ", "\n", ",", "N", "é"];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..8).prop_map(|pieces| pieces.concat())
}

/// A literal or a comment, as a server with either setting for backslashes would accept it.
fn literal(backslash_escapes: bool) -> impl Strategy<Value = String> {
    (0..9, content()).prop_map(move |(form, content)| {
        let quoted = |quote: &str| {
            let inside = match backslash_escapes {
                true => content.replace('\\', r"\\").replace(quote, &format!("\\{quote}")),
                false => content.replace(quote, &quote.repeat(2)),
            };
            format!("{quote}{inside}{quote}")
        };
        match form {
            0 | 1 => quoted("'"),
            2 => quoted("\""),
            3 => format!("_utf8{}", quoted("'")),
            4 => format!("/* {} */ a", content.replace('*', " * ")),
            5 => format!("# {}\n a", content.replace('\n', "")),
            6 => format!("/*!50001 {} */", quoted("'")),
            7 => "77e-77".into(),
            _ => "-77.7+0x77".into(),
        }
    })
}

fn token_soup() -> impl Strategy<Value = String> {
    let pieces =
        "( ) , ; . ' \" ` \\ ? @ ~ ~ ~ e x _ - -- # /* /*! */ \n = in values set password identified as é";
    let piece = (prop::sample::select(pieces.split(' ').collect::<Vec<_>>()), " ?");
    prop::collection::vec(piece.prop_map(|(piece, gap)| gap + piece), 0..20)
        .prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn no_literal_survives_wherever_the_text_is_cut(
        literals in any::<bool>().prop_flat_map(|escapes| prop::collection::vec(literal(escapes), 1..5)),
    ) {
        let sql = format!("SELECT {} FROM t", literals.join(", "));
        for cut in 0..=sql.len() {
            let (_, shown) = normalize(&sql.as_bytes()[..cut], cut < sql.len());
            prop_assert!(!shown.contains(MARKS), "{:?} cut at {}: {}", sql, cut, shown);
        }
    }

    #[test]
    fn any_text_has_one_fingerprint_by_either_way(soup in token_soup()) {
        let mut normalizer = Normalizer::new(Dialect::MariaDb);
        for number in ["1", "0", "250", "50001"] {
            let sql = format!("{}{}", "from ".repeat(13), soup.replace('~', number));
            prop_assert_eq!(normalizer.fingerprint(sql.as_bytes()), normalize(&sql, false).0, "{}", sql);
            normalize(&sql, true);
        }
    }
}
