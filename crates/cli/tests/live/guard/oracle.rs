//! The stand-in for Oracle, whose `opiprs` writes the text that it was given to its trace.

use std::fs;

use anyhow::Result;

use super::{
    BLOCKED, LENGTHENED, SHORTENED,
    refusals::{is_refused, without_ptrace},
    three_rules,
};
use crate::rig::{
    Rig, equal,
    guard::{Guard, rule, tracer_of},
    mentions,
    oracle::{Home, Layout, Session, Setup, Step},
    until,
};

fn parsed(session: &mut Session, sql: &str) -> Result<Vec<String>> {
    let before = fs::read_to_string(&session.trace).map_or(0, |trace| trace.len());
    session.run(&[Step::Parse(sql)])?;
    let trace = fs::read_to_string(&session.trace)?;
    Ok(trace[before..].lines().filter_map(|line| line.strip_prefix("PARSED ")).map(str::to_owned).collect())
}

pub fn the_stand_in_for_oracle_parses_the_new_texts(_: &Rig) -> Result<()> {
    const LONGER: &str = "select count(*) from (select * from orders limit 3) few";
    let home = Home::build(Layout::V19, &[])?;
    let (instance, neighbour) =
        (home.start("ORCL", &Setup::default())?, home.start("TEST", &Setup::default())?);
    let mut old = instance.connect_as(30, 1, "ANN")?;
    let rules = three_rules()
        + &rule(
            "hint",
            "rewrite",
            "regex = '^select (.*) from views'\nto = 'select /*+ full(v) */ $1 from views'\nuser = 'ANN'",
        )
        + &rule(
            "inner",
            "rewrite",
            "exact = 'select obj# from obj$'\nto = 'select obj# from obj$ where 1 = 1'",
        );
    let guard = Guard::enforce(instance.pmon, &rules)?;
    let mut new = instance.connect_as(31, 1, "BOB")?;
    until("the new session is seized", || Ok(tracer_of(new.thread)? != 0))?;
    for session in [&mut old, &mut new] {
        equal(
            "the blocked text",
            parsed(session, BLOCKED)?,
            ["blocked by waitscope guard, rule no-cartesian"],
        )?;
        equal("the shorter", parsed(session, SHORTENED)?, ["select 42 answer"])?;
        equal("the longer", parsed(session, LENGTHENED)?, [LONGER])?;
        equal("another", parsed(session, "select 1 from dual")?, ["select 1 from dual"])?;
    }
    // A view takes a recursive parse, whose new text must not overwrite the outer one's.
    let inner = "select obj# from obj$ where 1 = 1";
    equal("Ann's", parsed(&mut old, "select a from views")?, [inner, "select /*+ full(v) */ a from views"])?;
    equal("Bob's", parsed(&mut new, "select a from views")?, [inner, "select a from views"])?;
    equal("another instance's", parsed(&mut neighbour.connect()?, SHORTENED)?, [SHORTENED])?;

    let ended = guard.stop()?;
    mentions(&ended.stderr, &["not yet been run against a real Oracle Database"])?;
    mentions(ended.totals["still_cached"].as_str().unwrap_or_default(), &["ALTER SYSTEM FLUSH SHARED_POOL"])?;
    equal("the entries", ended.audit.len(), 9)?;
    let session = &ended.audit[0]["session"];
    equal("the session", (session["pid"].as_u64(), session["user"].as_str()), (Some(30), Some("ANN")))?;

    let forbidden = Guard::spawn(neighbour.pmon, &rules, |it| without_ptrace(it.arg("--enforce")))?;
    is_refused(forbidden, &["refusing to enforce", "forbids ptrace"])?;
    is_refused(Guard::spawn(instance.log_writer, &rules, |it| it)?, &["has no client"])?;
    let threaded = home.start("MANY", &Setup { threaded: true, ..Setup::default() })?;
    is_refused(
        Guard::spawn(threaded.pmon, &rules, |it| it.arg("--enforce"))?,
        &["THREADED_EXECUTION", "stop them all"],
    )
}
