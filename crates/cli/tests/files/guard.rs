//! `guard --check`, and files of rules.

use serde_json::Value;

use crate::program::{Folder, Run};

const RULES: &str = r#"# For tonight.
[[rule]]
name = "cap-the-report"
exact = "select * from orders"
action = "rewrite"
to = "select * from orders limit 1000"

[[rule]]
name = "hint"
regex = '^select (?<what>.*) from sales where day = \$1'
ignore_case = true
user = "ann"
action = "rewrite"
to = "select /*+ parallel */ ${what} from sales where day = $$1"

[[rule]]
name = "no purge"
contains = "delete from café"
action = "block"
expires = 2999-01-01T00:00:00Z
"#;

fn check(rules: impl AsRef<[u8]>, arguments: &[&str]) -> Run {
    Folder::with("rules.toml", rules).run(&[&["guard", "--rules=rules.toml", "--check"], arguments].concat())
}

fn matches(rules: impl AsRef<[u8]>, arguments: &[&str]) -> Vec<String> {
    let checked = check(rules, &[arguments, &["--format=json"]].concat()).json();
    let line =
        |it: &Value| format!("{}: {}", it["rule"].as_str().unwrap(), it["after"].as_str().unwrap_or("-"));
    checked["matches"].as_array().unwrap().iter().map(line).collect()
}

fn rule(lines: &str) -> String {
    format!("[[rule]]\nname = 'r'\n{lines}\n")
}

const MESSAGE: &str =
    "/* job */ select * from orders; SELECT a,\n b FROM Sales WHERE day = $1 order by 1; delete from café";

#[test]
fn each_statement_of_a_message_is_shown_before_and_after() {
    insta::assert_snapshot!(check(RULES, &[MESSAGE]).result(), @r"
    cap-the-report: would rewrite
      before  /* job */ select * from orders
      after   /* job */ select * from orders limit 1000
    hint: would rewrite, for the user ann
      before  SELECT a,
               b FROM Sales WHERE day = $1 order by 1
      after   select /*+ parallel */ a,
               b from sales where day = $1 order by 1
    no purge: would block
      before  delete from café
    ");
    assert_eq!(matches(RULES, &[MESSAGE, "--user=bob"]).len(), 2);
    for sql in
        ["select * from orders where id = 1", "SELECT * FROM orders", "select '; select * from orders'"]
    {
        assert_eq!(check(RULES, &[sql]).result(), "No rule matches.\n", "{sql}");
    }
}

#[test]
fn what_is_added_never_lands_in_a_comment_and_parameters_stay() {
    let by_regex = rule("regex = '^select .*'\naction = 'rewrite'\nto = '$0 limit 1'");
    assert_eq!(matches(&by_regex, &["select 1 -- why"]), ["r: select 1 limit 1 -- why"]);
    let by_text = rule("contains = 'from t'\naction = 'rewrite'\nto = 'select $1, $$a$$ from ($0) t;'");
    assert_eq!(
        matches(&by_text, &["select 1 from t -- why"]),
        ["r: select $1, $$a$$ from (select 1 from t) t -- why"]
    );
}

#[test]
fn data_that_is_being_stored_is_not_rewritten() {
    let rules = rule("regex = 'from orders'\naction = 'rewrite'\nto = 'from recent -- for now'");
    let both = matches(&rules, &["insert into n select 'from orders' from orders where a"]);
    assert_eq!(both, ["r: insert into n select 'from orders' from recent -- for now\n where a"]);
    for sql in
        ["insert into n values ('copied from orders')", "create function f() as $$ select from orders $$"]
    {
        assert_eq!(matches(&rules, &[sql]), ["r: -"]);
        assert!(
            check(&rules, &[sql])
                .stderr
                .contains("would run unchanged, since the match lies inside a literal")
        );
    }
    let rules = rule("regex = '10 years'\naction = 'rewrite'\nto = '1 day'");
    assert_eq!(
        matches(rules, &["select now() - interval '10 years'"]),
        ["r: select now() - interval '1 day'"]
    );
}

#[test]
fn the_first_rule_that_acts_wins_and_all_that_log_are_shown() {
    let named = |name: &str, action: &str| {
        format!("[[rule]]\nname = '{name}'\ncontains = 'select'\naction = {action}\n")
    };
    let rules = [named("a", "'rewrite'\nto = 'x'"), named("b", "'block'"), named("c", "'log'")].concat();
    assert_eq!(matches(rules, &["select 1"]), ["a: x", "c: -"]);
}

#[test]
fn an_id_matches_in_a_capture_and_in_sql() {
    let capture = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/captures/v1-live.wsc");
    let statement = Folder::new().run(&["report", "--format=json", capture]).json()["statements"][0].clone();
    let rules = rule(&format!("statement = {}\naction = 'block'", statement["id"]));
    let found = check(&rules, &[capture, "--format=json"]).json()["matches"].clone();
    assert_eq!(found.as_array().unwrap().len(), 1);
    assert_eq!([&found[0]["before"], &found[0]["seconds"]], [&statement["text"], &statement["seconds"]]);

    let rules = rule("statement = '6a9cf6dc39ccd5c4'\naction = 'block'");
    assert_eq!(matches(&rules, &["begin; select abalance from pgbench_accounts where aid=7"]), ["r: -"]);
    assert!(matches(&rules, &["select abalance from pgbench_accounts where bid=7"]).is_empty());
}

#[test]
fn rules_and_sql_give_the_same_however_they_were_saved() {
    let wide =
        |text: &str| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let savings: [_; 5] = [
        (|text| text.into()) as fn(&str) -> Vec<u8>,
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        wide,
        |text| text.chars().map(|it| it as u8).collect(),
    ];
    let expected = matches(RULES, &[MESSAGE]);
    for save in savings {
        let folder = Folder::with("message.sql", save(MESSAGE));
        assert_eq!(matches(save(RULES), &[folder.path("message.sql").to_str().unwrap()]), expected);
    }
}

#[test]
fn a_bad_rule_is_refused_with_its_line() {
    for (lines, line, phrase) in [
        ("action = 'block'", 1, "needs one of `contains`"),
        ("contains = 'x'", 1, "missing field `action`"),
        ("contains = 'x'\naction = 'drop'", 4, "expected one of `log`, `block`, `rewrite`"),
        ("contains = 'x'\nexact = 'y'\naction = 'log'", 4, "only one of"),
        ("contians = 'x'\naction = 'log'", 3, "unknown field `contians`"),
        ("contains = ' '\naction = 'log'", 3, "would match every statement"),
        ("contains = “x”\naction = 'log'", 3, "typographic quotes"),
        ("regex = \"\\d\"\naction = 'log'", 3, "single quotes"),
        ("regex = '(x'\naction = 'log'", 3, "unclosed group"),
        ("regex = '(x{999}){999}'\naction = 'log'", 3, "too large"),
        ("regex = '(x)'\naction = 'rewrite'\nto = '$2'", 5, "write $$1"),
        ("contains = 'x'\naction = 'rewrite'", 4, "Add `to`"),
        ("contains = 'x'\naction = 'block'\nto = 'y'", 5, "only a rewrite"),
        ("regex = \"\\bx\"\naction = 'log'", 3, "Use single quotes"),
        ("exact = 'begin; select 1'\naction = 'log'", 3, "several statements"),
        ("contains = 'from t'\naction = 'rewrite'\nto = 'from u'", 5, "replaces the whole statement"),
        ("statement = '0000000000000001'\naction = 'log'", 3, "a statement's id"),
        ("statement = '6a9c'\naction = 'log'", 3, "16 digits"),
        ("contains = 'x'\naction = 'log'\nexpires = 'soon'", 5, "a length of time"),
        (
            "contains = 'x'\naction = 'log'\n[[rule]]\nname = 'r'\naction = 'log'",
            6,
            "an earlier rule has this name",
        ),
        ("contains = 'x'\naction = 'log'\n[[rule]]\nname = \"'; drop\"\naction = 'log'", 6, "ASCII letters"),
    ] {
        let run = check(rule(lines), &["select 1"]);
        assert_eq!((run.code, run.stdout.as_str()), (Some(1), ""), "{lines}");
        assert!(
            run.stderr.contains(&format!("rules.toml, line {line}: ")) && run.stderr.contains(phrase),
            "{run:?}"
        );
    }
    assert!(check("", &["select 1"]).stderr.contains("has no rule"));
    check(vec![b'#'; 2 << 20], &["select 1"]).assert_refused(1, &["over 1 MB"]);
    check(RULES, &["missing.wsc"]).assert_refused(1, &["no such file"]);
}

#[test]
fn rules_that_have_expired_or_would_stop_everything_get_a_warning() {
    let expired = check(rule("contains = 'select'\naction = 'block'\nexpires = 2001-01-01"), &["select 1"]);
    assert!(
        expired.result() == "No rule matches.\n" && expired.stderr.contains("has expired"),
        "{expired:?}"
    );
    assert!(
        check(rule("regex = '\\w+ \\d'\naction = 'block'"), &["select 1"]).stderr.contains("no fixed text")
    );
}
