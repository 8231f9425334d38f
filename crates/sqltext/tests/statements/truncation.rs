use std::collections::HashSet;

use crate::{fingerprint, normalize};

const KEPT: usize = 1023;

fn columns(count: usize) -> String {
    (0..count).map(|index| format!("column_{index}")).collect::<Vec<_>>().join(", ")
}

/// The one fingerprint and text that all the cut texts have.
fn shared<T: AsRef<[u8]>>(texts: impl Iterator<Item = T>) -> (u64, String) {
    let results: HashSet<_> = texts.map(|sql| normalize(sql, true)).collect();
    assert_eq!(results.len(), 1, "{results:#?}");
    results.into_iter().next().unwrap()
}

fn cut(sql: String) -> Vec<u8> {
    sql.as_bytes()[..KEPT].to_vec()
}

#[test]
fn literals_of_any_length_give_one_statement() {
    let (_, text) =
        shared((0..400).map(|len| cut(format!("SELECT '{}', {} FROM t", "x".repeat(len), columns(120)))));
    assert!(text.starts_with("SELECT ?, column_0,") && text.contains("column_35"), "{text}");
}

#[test]
fn all_that_comes_before_the_first_literal_is_kept() {
    let variant = |len| {
        cut(format!("SELECT {} FROM t WHERE a = '{}' ORDER BY {}", columns(80), "x".repeat(len), columns(40)))
    };
    assert!(shared((0..300).map(variant)).1.ends_with("column_79 FROM t WHERE a ="));
}

#[test]
fn a_cut_anywhere_in_a_list_gives_one_statement() {
    for (start, element, shown) in [
        ("SELECT 1 FROM t WHERE a IN (", "-1.5e+3::real, ", "SELECT ? FROM t WHERE a IN (...)"),
        ("DELETE FROM t WHERE (a, b) IN (", "($10, $11), ", "DELETE FROM t WHERE (a, b) IN (...)"),
        ("SELECT ARRAY[", "$q$é$q$, ", "SELECT ARRAY[...]"),
        ("INSERT INTO t VALUES (", "NULL, E'a''b', now()), (", "INSERT INTO t VALUES (...)"),
    ] {
        let sql = start.to_owned() + &element.repeat(20);
        assert_eq!(shared((start.len() + 1..sql.len()).map(|cut| &sql.as_bytes()[..cut])).1, shown);
    }
}

#[test]
fn text_with_only_parameters_keeps_all_but_the_partial_token() {
    let sql = format!("SELECT $1, {} FROM tab", columns(80));
    assert!(normalize(&sql, true).1.ends_with("column_79 FROM"));
    assert_ne!(normalize(&sql, true).0, normalize(sql.replace("column_79", "other"), true).0);
}

#[test]
fn a_truncated_statement_is_never_a_whole_one() {
    assert_eq!(normalize("SELECT a ", true).1, "SELECT a");
    assert_ne!(normalize("SELECT a ", true).0, fingerprint("SELECT a "));
}
