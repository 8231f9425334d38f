use std::collections::HashMap;

use crate::{fingerprint, normalize, text};

/// Each group is one statement, and no two groups are. A group starts with the text shown for its
/// first variant.
#[rustfmt::skip]
const GROUPS: &[(&str, &[&str])] = &[
    ("SELECT a FROM t1 WHERE b = ?", &[
        "  SELECT a\n\tFROM t1 /* x /* y */ z */ WHERE b = 1 ; -- end", "select A from T1 where B=$12;;",
        "SELECT/**/a FROM t1 WHERE b=-1.5e-10", "SELECT a FROM t1 WHERE b = - +.5", "SELECT a FROM t1 WHERE b = 1.",
        "SELECT a FROM t1 WHERE b = 0xFF_FF", "SELECT a FROM t1 WHERE b = 1.e+3", "SELECT a FROM t1 WHERE b = -$1",
        "SELECT a FROM t1 WHERE b = 'it''s'", r"SELECT a FROM t1 WHERE b = E'it\'s\\'",
        "SELECT a FROM t1 WHERE b = e'a' -- c\n 'b\\'c'", "SELECT a FROM t1 WHERE b = 'a'\n'b'",
        "SELECT a FROM t1 WHERE b = U&'d!0061' UESCAPE '!'", "SELECT a FROM t1 WHERE b = B'01'",
        "SELECT a FROM t1 WHERE b = x'1F'", "SELECT a FROM t1 WHERE b = N'é'", "SELECT a FROM t1 WHERE b = $$'$$",
        "SELECT a FROM t1 WHERE b = $q$ $$ $Q$ $q$", "SELECT a FROM t1 WHERE b = TRUE",
        "SELECT a FROM t1 WHERE b = false", "SELECT a FROM t1 WHERE b = NULL",
        r"SELECT a FROM t1 WHERE b = 'C:\'", r"SELECT a FROM t1 WHERE b = 'it\'s'",
    ]),
    ("SELECT a FROM t2 WHERE b = ?", &["SELECT a FROM t2 WHERE b = 1"]),
    ("SELECT \"a\"", &["SELECT \"a\""]),
    ("SELECT \"A\"", &["SELECT \"A\""]),
    ("SELECT \"a  '1' \"\" --\"", &["SELECT \"a  '1' \"\" --\""]),
    ("SELECT a$1", &["SELECT a$1"]),
    ("SELECT a$2", &["SELECT a$2"]),
    ("SELECT ?", &["SELECT -1", "SELECT null"]),
    ("a - ?", &["a - 1", "a-1", "a - -1", "a-+1"]),
    ("a + ?", &["a + 1", "a+-1"]),
    ("f(a) - ?", &["f(a) - 1"]),
    ("f(a) + ?", &["f(a) + 1"]),
    ("t.limit - ?", &["t.limit - 1"]),
    ("t.limit + ?", &["t.limit + 1"]),
    ("a BETWEEN ? AND ?", &["a BETWEEN -2 AND -1", "a between 1 and 2"]),
    ("a=?and b", &["a=1and b", "a = 1 AND b", "a=.5AND b", "a=1.and b", "a=1e-3and b", "a=$1and b"]),
    ("a=?or b", &["a=1or b", "a = 0xADD or b"]),
    ("CASE WHEN a THEN ?else? END", &["CASE WHEN a THEN 1else-1 END", "CASE WHEN a THEN 1 ELSE 2END"]),
    ("a ? b", &["a ? b"]),
    ("a ? b", &["a 'x' b"]),
    ("a IS NULL", &["a IS NULL"]),
    ("a IS TRUE", &["a IS TRUE"]),
    ("a IS NOT NULL", &["a IS NOT NULL"]),
    ("a IS NOT TRUE", &["a IS NOT TRUE"]),
    ("a IS NOT FALSE", &["a IS NOT FALSE"]),
    ("a IS DISTINCT FROM ?", &["a IS DISTINCT FROM NULL", "a IS DISTINCT FROM 5"]),
    ("CREATE TABLE t (a int NULL, b int NOT NULL)", &["CREATE TABLE t (a int NULL, b int NOT NULL)"]),
    ("a IN (...)", &["a IN ( 1, -2, NULL, 'x' )", "a in($1)", "a IN ($1,$2)"]),
    ("a NOT IN (...)", &["a NOT IN (1, 2)"]),
    ("a IN (...)", &["a IN ('1'::int)", "a IN ($1::int, -2::INT)"]),
    ("a IN (...)", &["a IN (DATE '2020-01-01', DATE '2020-01-02')", "a IN (date '2021-01-01')"]),
    ("a IN (...)", &["a IN (CAST(1 AS numeric(5, 2)), CAST(2 AS numeric(5, 2)))", "a IN (CAST($1 AS numeric(5, 2)))"]),
    ("(a, b) IN (...)", &["(a, b) IN ((1, 'x'), (-2, 'y'))", "(a, b) IN ((1, 2))"]),
    ("a IN (lower(?))", &["a IN (lower('x'), lower('y'))", "a IN (lower($1))"]),
    ("a IN (b, ?)", &["a IN (b, 1, 2)"]),
    ("a IN (c, ?)", &["a IN (c, 1)"]),
    ("a IN (SELECT b, ?, ?)", &["a IN (SELECT b, 1, 2)"]),
    ("a IN (SELECT b, ?)", &["a IN (SELECT b, 1)"]),
    ("ANY (ARRAY[...]::int[])", &["ANY (ARRAY[1, 2]::int[])", "ANY (ARRAY[$1]::int[])", "ANY (ARRAY[]::int[])"]),
    ("ARRAY[...]", &["ARRAY[[1, 2], [3, 4]]", "ARRAY[[1]]"]),
    ("f(?, ?)", &["f(1, 2)"]),
    ("f(?)", &["f(1)"]),
    ("VALUES (?, now()) RETURNING a, a", &["VALUES (1, now()), (-2, now()), (NULL, now()) RETURNING a, a", "VALUES ($1, now()) RETURNING a, a"]),
    ("VALUES (?, ?)", &["VALUES (1, 2), (3, 4)"]),
    ("VALUES (?)", &["VALUES (1), (2)"]),
    ("VALUES (?), (DEFAULT)", &["VALUES (1), (DEFAULT), (2), (DEFAULT)", "VALUES (1), (2), (DEFAULT)"]),
    ("FROM (VALUES (ARRAY[...])) v, w", &["FROM (VALUES (ARRAY[1]), (ARRAY[2, 3])) v, w", "FROM (VALUES (ARRAY[1])) v, w"]),
    (r"a LIKE ? ESCAPE ? AND b LIKE ? ESCAPE ?", &[r"a LIKE $1 ESCAPE '\' AND b LIKE 'x' ESCAPE '\'"]),
    ("DO $$ BEGIN FOR i IN ?..? LOOP PERFORM f(?); END LOOP; END $$", &[
        "DO $$ BEGIN FOR i IN 1..10 LOOP PERFORM f('x'); END LOOP; END $$;",
        "do $a$begin for i in 2 .. 3 loop perform f($$y$$); end loop; end -- c$a$",
    ]),
    ("DO $$BEGIN PERFORM g(); END$$ LANGUAGE plpgsql", &["DO $$BEGIN PERFORM g(); END$$ LANGUAGE plpgsql"]),
    ("DO LANGUAGE plpgsql $$BEGIN END$$", &["DO LANGUAGE plpgsql $$BEGIN END$$"]),
    ("DO ? LANGUAGE plperl", &["DO $$ begin; q(x) $$ LANGUAGE plperl"]),
    ("SELECT password FROM u WHERE password = ?", &["SELECT password FROM u WHERE password = 'x'"]),
    ("CREATE TABLE u (password text)", &["CREATE TABLE u (password text)"]),
    ("WITH password AS (TABLE u) TABLE v", &["WITH password AS (TABLE u) TABLE v"]),
    ("ALTER ROLE r PASSWORD ? VALID UNTIL ?", &["ALTER ROLE r PASSWORD 'x' VALID UNTIL 'infinity'"]),
    ("", &["", " ; ", "-- ping"]),
];

#[test]
fn variants_share_a_fingerprint_that_no_other_statement_has() {
    let mut seen = HashMap::new();
    for (shown, variants) in GROUPS {
        assert_eq!(text(variants[0]), *shown);
        for variant in *variants {
            assert_eq!(fingerprint(variant), fingerprint(variants[0]), "{variant}");
        }
        assert_eq!(seen.insert(fingerprint(variants[0]), variants[0]), None, "{}", variants[0]);
    }
}

/// Captures hold these values. If this fails, undo the change rather than updating them.
#[test]
fn fingerprints_never_change() {
    let pinned = [
        (
            "SELECT abalance FROM pgbench_accounts WHERE aid = 123456;",
            false,
            "select abalance from pgbench_accounts where aid = $ ",
            0x6a9cf6dc39ccd5c4,
        ),
        (
            "UPDATE \"T\" SET a=a+-1 WHERE b::int IN (1,2)",
            false,
            "update \"T\" set a = a + $ where b :: int in ( $ ) ",
            0xfc07d4851687e296,
        ),
        ("DO $x$BEGIN NULL; END$x$", false, "do $$ begin null ; end $$ ", 0xc0f2ef6879b74104),
        ("INSERT INTO t VALUES (1), (2", true, "insert into t values ( ", 0xf33360582c84e001),
    ];
    for (sql, truncated, canonical, value) in pinned {
        assert_eq!(
            xxhash_rust::xxh3::xxh3_64(canonical.as_bytes()) & !1 | u64::from(truncated),
            normalize(sql, truncated).0
        );
        assert_eq!(normalize(sql, truncated).0, value);
    }
}

#[test]
fn text_in_other_encodings_stays_distinct() {
    let [acute, grave] = [b"TABLE caf\xe9", b"TABLE caf\xe8"].map(|sql| normalize(sql, false));
    assert_eq!((acute.1.as_str(), grave.1.as_str()), ("TABLE café", "TABLE cafè"));
    assert_ne!(acute.0, grave.0);
    assert_eq!(normalize(b"SELECT \xc3\xa9, '\xff'", false).1, "SELECT é, ?");
}
