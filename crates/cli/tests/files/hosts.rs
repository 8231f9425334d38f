//! One report of several hosts.

use serde_json::{Value, json};
use waitscope_model::State::{Blocked, OnCpu};
use waitscope_model::Work::Call;
use waitscope_model::{Metric, Source, Step, WaitKind};

use crate::contract;
use crate::inputs::capture;
use crate::program::Folder;
use crate::recording::*;

/// A file for each host, named as it is, from its executions, and milliseconds of CPU and of flushes, a second.
fn fleet(hosts: &[(u64, i64, i64)]) -> Folder {
    let folder = Folder::new();
    for (id, &(executions, cpu, flushes)) in (1..).zip(hosts) {
        let mut it = Recording::new(Source { id, host: Some(format!("db{id}")), ..live_source() });
        it.session(session(1, "app", "web")).statement(statement(1, "COMMIT"));
        it.label(1, "IO", "WALSync", WaitKind::Commit).cause(1, &[Step::Device("sda".into())]);
        for second in 0..5 {
            (it.second(second).time(key(Call, subject(1, 1, 0), OnCpu), cpu))
                .waits(because(1, key(Call, subject(1, 1, 1), Blocked)), flushes, Some(executions))
                .counter(subject(1, 1, 0), Metric::Executions, executions);
        }
        std::fs::write(folder.path(&format!("db{id}")), capture(&it)).unwrap();
    }
    folder
}

fn report(folder: &Folder, arguments: &[&str]) -> Value {
    let run = folder.run(&[&["report", "--format=json"], arguments].concat());
    contract::of_json(run.result());
    run.json()
}

fn out_of_line(hosts: &[(u64, i64, i64)]) -> Vec<Value> {
    let found = report(&fleet(hosts), &["."]);
    let named = found["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "host");
    let named: Vec<_> = named.map(|it| it["culprit"].clone()).collect();
    let marked = found["hosts"].as_array().unwrap().iter().filter(|it| it["out_of_line"] == true);
    assert_eq!(named, marked.map(|it| it["host"].clone()).collect::<Vec<_>>());
    named
}

const WELL: (u64, i64, i64) = (1000, 200, 20);

#[test]
fn each_host_has_what_its_own_report_has_in_any_order() {
    let folder = fleet(&[WELL, (100, 30, 1900), (900, 250, 30)]);
    for files in [["db1", "db2", "db3"], ["db3", "db1", "db2"]] {
        let all = report(&folder, &files);
        assert_eq!(all["hosts"].as_array().unwrap().len(), 3);
        for host in all["hosts"].as_array().unwrap() {
            let name = host["host"].as_str().unwrap();
            for own in [report(&folder, &[name]), report(&folder, &[".", "--host", name])] {
                for field in ["db_time_s", "duration_s", "average_active_sessions", "cpus", "profile"] {
                    let named = own[field].to_string().replace("device sda", &format!("device {name}:sda"));
                    assert_eq!(host[field].to_string(), named, "{name} {field}");
                }
                assert_eq!(
                    (&host["executions"], &own["hosts"]),
                    (&own["statements"][0]["executions"], &json!([]))
                );
            }
        }
    }
    insta::assert_snapshot!(folder.run(&["report", "."]).result());
    assert!(folder.run(&["report", ".", "--format=html"]).result().contains("out of line"));
}

#[test]
fn the_slow_the_hung_and_the_overloaded_host_are_named() {
    assert_eq!(out_of_line(&[WELL, (100, 30, 1900), WELL]), ["db2"]);
    assert_eq!(out_of_line(&[WELL, WELL, (0, 0, 3000)]), ["db3"]);
    assert_eq!(out_of_line(&[(8000, 1600, 160), WELL, WELL]), ["db1"]);
    // The sound one has more DB time here, for far more work.
    assert_eq!(out_of_line(&[(20_000, 2500, 0), (50, 10, 990)]), ["db2"]);
}

#[test]
fn hosts_that_are_alike_or_nearly_idle_are_not() {
    assert!(out_of_line(&[WELL, (900, 300, 40), (1200, 210, 20)]).is_empty());
    assert!(out_of_line(&[WELL, WELL, (1, 20, 5)]).is_empty());
    assert!(out_of_line(&[(10, 30, 0), (10, 1, 0)]).is_empty());
}

#[test]
fn an_unknown_host_gets_the_choices_in_every_view() {
    let folder = fleet(&[WELL, WELL]);
    for view in ["report", "top", "heatmap", "trace", "disk"] {
        folder.run(&[view, ".", "--host=db9"]).assert_refused(2, &["db1, db2"]);
    }
    // No process can have this pid, so a mistake that got through would trace nothing.
    for view in ["top", "heatmap", "cpu", "trace"] {
        folder.run(&[view, "--host=db1", "--pid=9999999"]).assert_refused(2, &["--host"]);
    }
}
