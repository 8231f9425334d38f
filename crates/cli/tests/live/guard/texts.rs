//! What the server makes of a new text.

use std::thread;

use anyhow::Result;
use nix::unistd::gettid;
use waitscope_lab::Cluster;
use waitscope_sql::Address;

use super::{BLOCKED, LENGTHENED, ORDERS, SHORTENED, is_blocked, three_rules};
use crate::rig::{
    Rig, check,
    clients::{Client, joined, loopback, pgbench, pgbench_script, start_tls, succeed},
    equal,
    guard::{Guard, rule},
    mentions,
};

/// In each of pgbench's protocols, and in new sessions. It fails by itself on a wrong answer.
fn three_cases_by_pgbench(cluster: &Cluster, flags: &[&str], tls: &str) -> Result<()> {
    let script = format!(
        "{SHORTENED} \\gset\n{LENGTHENED} \\gset\n\\if :answer != 42 or :count != 3\nselect 1 / 0;\n\\endif\n"
    );
    for protocol in ["--protocol=simple", "--protocol=extended", "--protocol=prepared"] {
        let command = |script| {
            let mut command = pgbench_script(cluster, script)?;
            command.args(flags).args([protocol, "--transactions=2", "--no-vacuum"]).env("PGSSLMODE", tls);
            anyhow::Ok(command)
        };
        equal("the transactions", pgbench(&mut command(&script)?)?, 2)?;
        let refused = command(BLOCKED)?.output()?;
        check(!refused.status.success(), "the blocked statement ran")?;
        mentions(
            &String::from_utf8_lossy(&refused.stderr),
            &["blocked by waitscope guard, rule no-cartesian"],
        )?;
    }
    Ok(())
}

pub fn statements_are_blocked_shortened_and_lengthened(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&["shared_preload_libraries=pg_stat_statements", "log_statement=all"])?;
    let mut client = Client::of(&cluster)?;
    client.run(&format!("create extension pg_stat_statements; {ORDERS}; create user ann"))?;
    let limits = "contains = 'for ann'\nuser = 'ann'\ndatabase = 'template1'\napplication = 'till'";
    let guard = Guard::enforce(cluster.pid(), &(three_rules() + &rule("limited", "block", limits)))?;

    is_blocked(&mut client, BLOCKED, "no-cartesian")?;
    equal("the shorter text's answer", client.value::<u32>(SHORTENED)?, 42)?;
    equal("the longer text's", client.value::<u32>(LENGTHENED)?, 3)?;
    equal("the session", client.value::<u32>("select pg_backend_pid()")?, client.pid)?;
    // The view cuts each statement out of the message by the parser's offsets.
    client.run(&format!("{LENGTHENED}; select 'after it', 7 from orders where false;\n{SHORTENED};"))?;
    let known = client.connection.rows("select query from pg_stat_statements")?.concat();
    let known = known.into_iter().flatten().map(|text| format!("<{text}>")).collect::<String>();
    let expected = [
        "<select count(*) from (select * from orders limit $1) few>",
        "<select $1, $2 from orders where $3>",
        "<select $1 answer>",
    ];
    mentions(&known, &expected)?;
    check(!known.contains(LENGTHENED), &known)?;
    three_cases_by_pgbench(&cluster, &[], "disable")?;

    let (user, database) = ("ann".to_owned(), "template1".to_owned());
    let anns = Address { user, database, ..cluster.address("till") };
    let mut ann = Client::at(&anns)?;
    is_blocked(&mut ann, "select 'for ann'", "limited")?;
    let ann_pid = ann.pid;
    ann.run("set application_name = 'other'")?;
    let postgres = "postgres".to_owned();
    let others = [Address { user: postgres.clone(), ..anns.clone() }, Address { database: postgres, ..anns }];
    for mut other in [ann, Client::at(&others[0])?, Client::at(&others[1])?] {
        other.run("select 'for ann'")?;
    }

    let ended = guard.stop()?;
    equal("the answer afterwards", client.value::<u32>(LENGTHENED)?, 10)?;
    mentions(&std::fs::read_to_string(cluster.log_path())?, &["statement: select 42 answer\n"])?;
    let first = ["no-cartesian blocked", "shorter rewritten", "longer rewritten"];
    equal("the first entries", &ended.column(&["rule", "outcome"])[..3], &first[..])?;
    equal(
        "the texts",
        ended.column(&["before", "after"]).swap_remove(1),
        format!("{SHORTENED} select 42 answer"),
    )?;
    let session = serde_json::json!({"pid": ann_pid, "host_pid": ann_pid, "user": "ann", "database": "template1", "application": "till"});
    equal("the last entry's session", ended.audit.last().map(|it| &it["session"]), Some(&session))?;
    equal("the false stops", ended.totals["false_stops"].as_u64(), Some(3))
}

pub fn tls_makes_no_difference(rig: &Rig) -> Result<()> {
    let [listen, port] = loopback()?;
    let mut cluster = rig.cluster(&[&listen, &port])?;
    start_tls(&mut cluster)?;
    Client::of(&cluster)?.run(ORDERS)?;
    let _guard = Guard::enforce(cluster.pid(), &three_rules())?;
    three_cases_by_pgbench(&cluster, &["--host=127.0.0.1"], "require")
}

pub fn a_megabyte_matches_at_its_end_and_so_does_each_statement(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    client.run(ORDERS)?;
    let doubling = rule("double", "rewrite", "regex = \"'(x+)'\\\\) as twice$\"\nto = \"'$1$1')\"");
    let guard = Guard::enforce(cluster.pid(), &(three_rules() + &doubling))?;
    // The pattern lies across each edge of the probe's pieces, and the session's room must grow twice.
    for length in (220..260).chain([16_350, 100_000, 1 << 20]) {
        let filling = "x".repeat(length);
        is_blocked(&mut client, &format!("select '{filling}' -- UNWANTED SQL"), "no-cartesian")?;
        equal(
            "the length",
            client.value::<usize>(&format!("select length('{filling}') as twice"))?,
            2 * length,
        )?;
    }
    equal(
        "an unmatched one's",
        client.value::<usize>(&format!("select length('{}')", "x".repeat(1 << 20)))?,
        1 << 20,
    )?;
    client.run(&format!("select '{}' -- UNWANTED SQL", "x".repeat(5 << 20)))?;

    let answers =
        client.connection.rows(&format!("select 'a;{SHORTENED}'; {SHORTENED}; {LENGTHENED}; {SHORTENED}"))?;
    equal(
        "the answers",
        answers.concat().into_iter().flatten().collect::<Vec<_>>(),
        [&format!("a;{SHORTENED}"), "42", "3", "42"],
    )?;
    is_blocked(&mut client, &format!("delete from orders; commit; {BLOCKED}"), "no-cartesian")?;
    equal("the rows", client.value::<u32>("select count(id) from orders")?, 10)?;
    // The parser's error quotes the text by its offsets.
    let error = client.connection.run(&format!("{LENGTHENED}; select nonsense here now")).err();
    mentions(&error.map(|it| it.to_string()).unwrap_or_default(), &["at or near \"now\""])?;

    let ended = guard.stop()?;
    equal("those too long", ended.totals["too_long"].as_u64(), Some(1))?;
    mentions(&ended.stderr, &["1 statement ran unchanged and unlogged, being over 4 MB"])
}

pub fn no_invalid_character_reaches_another_encoding(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let mut client = Client::of(&cluster)?;
    client.run("create database old encoding 'LATIN1' template template0")?;
    let rules = rule("keeps", "rewrite", "regex = \"^select '(café)' as kept$\"\nto = \"select '$1 $1'\"")
        + &rule("adds", "rewrite", "contains = 'as added'\nto = \"select 'é'\"");
    let guard = Guard::enforce(cluster.pid(), &rules)?;
    let ask = |database| {
        let mut psql = cluster.command("psql");
        psql.args(["-XAt", database, "-c", "select 'café' as kept", "-c", "select 'e' as added"]);
        succeed(psql.env("PGCLIENTENCODING", "UTF8"))
    };
    equal("the answers in UTF-8", ask("postgres")?, "café café\né\n")?;
    equal("those in Latin-1", ask("old")?, "café café\ne\n")?;
    let mut entries = guard.stop()?.column(&["rule", "outcome", "reason"]);
    entries.retain(|entry| !entry.ends_with(" rewritten"));
    equal("the entries of unchanged statements", entries.len(), 1)?;
    mentions(&entries[0], &["adds unchanged", "encoding"])
}

pub fn a_dump_is_never_rewritten(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    Client::of(&cluster)?.run(ORDERS)?;
    let capping = "regex = '(?i)select .* from .*orders$'\nto = '$0 limit 3'";
    let guard = Guard::enforce(cluster.pid(), &rule("cap", "rewrite", capping))?;
    equal("a client's rows", Client::of(&cluster)?.connection.rows("select * from orders")?.len(), 3)?;
    let dump = succeed(cluster.command("pg_dump").args(["--inserts", "--table=orders", "postgres"]))?;
    equal("the dump's", dump.matches("INSERT INTO").count(), 10)?;
    mentions(&guard.stop()?.column(&["outcome", "reason"]).join("\n"), &["unchanged a dump"])
}

pub fn a_prepared_statement_stays_rewritten_and_the_user_is_told(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let [mut early, mut late, mut other] =
        [Client::of(&cluster)?, Client::of(&cluster)?, Client::of(&cluster)?];
    early.run("prepare question as select 41")?;
    let guard =
        Guard::enforce(cluster.pid(), &rule("r", "rewrite", "regex = 'select 41'\nto = 'select 42'"))?;
    late.run("prepare question as select 41")?;
    equal("an answer that is not kept", other.value::<u32>("select 41")?, 42)?;
    equal("the earlier one's answer", early.value::<u32>("execute question")?, 41)?;
    let said = guard.stop()?.stderr;
    equal("the later one's, without the guard", late.value::<u32>("execute question")?, 42)?;

    let (start, end) = said.split_once("attached to").unwrap_or_default();
    mentions(start, &["are not parsed again", "stays so after the guard has gone", "DEALLOCATE ALL"])?;
    mentions(end, &["stay rewritten", &format!("pid IN ({})", late.pid)])?;
    other.run(end.lines().find(|line| line.contains("pg_terminate_backend")).unwrap_or("no command"))?;
    crate::rig::until("that session has ended", || Ok(late.run("select").is_err()))?;
    early.run("select").map(drop)
}

/// Short-lived threads use up the host's pids, until they come round to those of the first sessions.
pub fn long_after_a_session_has_ended_its_pid_is_not_named_for_ending(rig: &Rig) -> Result<()> {
    let cluster = rig.cluster(&[])?;
    let guard =
        Guard::enforce(cluster.pid(), &rule("r", "rewrite", "regex = 'select 41'\nto = 'select 42'"))?;
    let prepare = |_| {
        let mut client = Client::of(&cluster)?;
        client.run("prepare question as select 41").map(|_| client.pid)
    };
    let first = (0..40).map(prepare).collect::<Result<Vec<_>>>()?;
    while !first.contains(&joined(thread::spawn(|| Ok(gettid().as_raw() as u32)).join())?) {}
    let later = (0..40).map(|_| Client::of(&cluster)).collect::<Result<Vec<_>>>()?;
    check(later.iter().any(|it| first.contains(&it.pid)), "other programs took the pids")?;
    mentions(&guard.stop()?.stderr, &["left no rewritten statement prepared"])
}
