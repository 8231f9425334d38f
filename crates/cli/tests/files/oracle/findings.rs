//! Each habit is planted in a trace, and has to be the first finding, with the time that it cost.

use super::tracer::{CLIENT, READ, Tracer};
use super::{find, items, microseconds, report, warns};

#[track_caller]
fn assert_first(write: impl FnOnce(&mut Tracer), kind: &str, planted: i64, words: &str) {
    let mut tracer = Tracer::new(1, 0);
    write(&mut tracer);
    let first = &report(&tracer.text)["findings"][0];
    assert!(first["kind"] == kind && first["text"].as_str().unwrap().contains(words), "{first:#}");
    assert!((microseconds(&first["seconds"]) - planted).abs() <= planted / 100, "{first:#}");
}

fn look_up(tracer: &mut Tracer, sql: impl Fn(u64) -> String) {
    for round in 0..200 {
        tracer.statement(1, &sql(round));
        tracer.call("PARSE", 1, 3000, 0, |_| {});
        tracer.call("EXEC", 1, 100, 1, |_| {});
        tracer.wait(1, CLIENT, 200);
    }
}

#[test]
fn hard_parsing_for_want_of_binds() {
    let write =
        |tracer: &mut Tracer| look_up(tracer, |round| format!("select 1 from orders where id = {round}"));
    assert_first(write, "parse", 600_000, "came in 200 texts");
    let with_binds =
        |tracer: &mut Tracer| look_up(tracer, |_| "select 1 from orders where id = :1".to_owned());
    assert_first(with_binds, "parse", 600_000, "Parsing cost");
}

fn fetch(tracer: &mut Tracer, rows: u64) {
    tracer.statement(1, "select * from orders");
    tracer.call("EXEC", 1, 100, 0, |_| {});
    for _ in 0..500 {
        tracer.call("FETCH", 1, 40, rows, |_| {});
        tracer.wait(1, CLIENT, 900);
    }
}

#[test]
fn row_by_row_fetches() {
    assert_first(|tracer| fetch(tracer, 1), "row-by-row", 500 * 940, "select * from orders");
    assert_first(|tracer| fetch(tracer, 500), "network", 500 * 900, "500 round trips");
}

fn insert(tracer: &mut Tracer, rows: u64) {
    tracer.statement(1, "insert into orders values (:1)");
    for _ in 0..300 {
        tracer.call("EXEC", 1, 100, rows, |_| {});
        tracer.commit();
        tracer.wait(0, "log file sync", 2000);
        tracer.wait(0, CLIENT, 100);
    }
}

#[test]
fn a_commit_per_row() {
    assert_first(|tracer| insert(tracer, 1), "commit", 600_000, "A commit per row");
    assert_first(|tracer| insert(tracer, 1000), "commit", 600_000, "Waiting for commits");
}

#[test]
fn a_few_very_slow_waits_among_many_fast_ones() {
    let read = |tracer: &mut Tracer, length: fn(u64) -> u64| {
        tracer.statement(1, "select count(*) from orders");
        tracer.call("FETCH", 1, 1000, 1, |tracer| (0..1000).for_each(|at| tracer.wait(1, READ, length(at))));
    };
    assert_first(
        |tracer| read(tracer, |at| if at % 400 == 7 { 800_000 } else { 300 }),
        "outliers",
        2_400_000,
        "3 of 1,000 waits",
    );
    assert_first(|tracer| read(tracer, |_| 2700), "disk-read", 2_700_000, "count(*)");
}

#[test]
fn think_time_that_swamps_the_rest() {
    let write = |tracer: &mut Tracer| {
        for _ in 0..5 {
            tracer.query(1, "select 1 from dual", "1", 1);
            tracer.wait(1, CLIENT, 4_000_000);
        }
    };
    assert_first(write, "client", 20_000_000, "Think time");
}

#[test]
fn a_sleep_that_the_code_asked_for() {
    let write = |tracer: &mut Tracer| {
        tracer.statement(1, "begin dbms_lock.sleep(:1); end;");
        for _ in 0..3 {
            tracer.call("EXEC", 1, 9000, 1, |tracer| tracer.wait(1, "PL/SQL lock timer", 3_000_000));
        }
    };
    assert_first(write, "sleep", 9_000_000, "dbms_lock.sleep");
}

#[test]
fn without_cpu_the_time_is_unaccounted_and_given_per_block() {
    let report = report(
        "FETCH #1:c=0,e=19848382,p=14178,cr=14181,cu=0,mis=0,r=1,dep=0,og=1,plh=4,tim=1436288197300000\n",
    );
    assert!(warns(&report, "CPU was not reported"));
    let text = find(&report["findings"], "kind", "unaccounted")["text"].as_str().unwrap();
    assert!(text.contains("CPU was not reported") && text.contains("1.40 ms per block"), "{text}");
    assert_eq!(items(&report["findings"]).count(), 1);
}

#[test]
fn a_slow_scan_in_small_fetches_is_not_blamed_on_them() {
    let write = |tracer: &mut Tracer| {
        tracer.statement(1, "select * from orders where total > :1");
        tracer.call("EXEC", 1, 100, 0, |_| {});
        for _ in 0..100 {
            tracer.call("FETCH", 1, 200_000, 15, |_| {});
            tracer.wait(1, CLIENT, 100);
        }
    };
    assert_first(write, "cpu", 20_000_000, "orders");
}

#[test]
fn hard_parsing_that_is_put_off_until_the_execution() {
    let write = |tracer: &mut Tracer| {
        look_up(tracer, |round| format!("select 1 from orders where id = {round}"));
        tracer.text = tracer
            .text
            .replace("EXEC #", "FIRST #")
            .replace("PARSE #", "EXEC #")
            .replace("FIRST #", "PARSE #");
        tracer.text = tracer.text.replace("mis=0", "mis=1");
    };
    assert_first(write, "parse", 612_000, "came in 200 texts");
}
