//! Ranges of a capture of many minutes, of which a report reads as little as it can.

use std::fs::File;

use waitscope_model::State::{Blocked, OnCpu};
use waitscope_model::Work::{Call, Idle};
use waitscope_model::*;

use crate::inputs::capture;
use crate::program::{Folder, PROGRAM, Run};
use crate::recording::*;
use crate::shown::in_html;

const SECONDS: u64 = 400;

/// In second `n`, session 1 works for `n` ms on the statement of that minute. Session 2 sleeps throughout.
fn minutes() -> Vec<u8> {
    let mut recording = Recording::new(live_source());
    recording.session(session(1, "app", "web")).session(session(2, "pool", "idle"));
    for second in 0..SECONDS {
        let id = 1 + second as u32 / 60;
        if second % 60 == 0 {
            recording.statement(statement(id, &format!("TABLE minute_{id}")));
        }
        recording.second(second).time(key(Call, subject(1, id, 0), OnCpu), second as i64);
        if second % 10 == 9 {
            let interval = Interval::new(recording.now.end - 10 * SECOND, recording.now.end);
            let key = key(Idle, subject(2, 0, 0), Blocked);
            recording.push(Record::Total(Total { interval, key, nanos: 10 * SECOND as i64, count: None }));
        }
    }
    capture(&recording)
}

#[test]
fn any_range_has_exactly_its_own_seconds_from_a_file_or_a_pipe() {
    let folder = Folder::with("in.wsc", minutes());
    for (from, to) in [(0, 400), (60, 120), (59, 121), (133, 137), (95, 333), (399, 400)] {
        let range = [format!("--from={from}"), format!("--to={to}")];
        let arguments = |format, file| ["report", format, &range[0], &range[1], file];
        let report = folder.run(&arguments("--format=json", "in.wsc")).json();
        let db_time = (from..to).sum::<u64>() as f64 / 1e3;
        assert_eq!([&report["db_time_s"], &report["idle_s"]], [db_time, (to - from) as f64], "{range:?}");
        let statements = report["statements"].as_array().unwrap();
        assert_eq!(statements.len() as u64, (to - 1) / 60 - from / 60 + 1);
        assert!(statements.iter().all(|it| it["text"].as_str().unwrap().starts_with("TABLE")), "{range:?}");
        assert!(in_html(folder.run(&arguments("--format=html", "in.wsc")).result()).agrees_with(db_time));

        let mut piped = folder.command(PROGRAM, &arguments("--format=json", "-"));
        assert_eq!(Run::of(piped.stdin(File::open(folder.path("in.wsc")).unwrap())).json(), report);
    }
}

#[test]
fn what_was_passed_over_still_has_its_extent_and_its_names() {
    let folder = Folder::with("in.wsc", minutes());
    folder.run(&["report", "--from=1h", "in.wsc"]).assert_refused(2, &["0.0s to 400.0s"]);
    folder.run(&["report", "--to=10", "--statement=minute_7", "in.wsc"]).result();
}

#[test]
fn a_capture_that_is_cut_outside_the_range_says_so() {
    let whole = minutes();
    let run = Folder::with("in.wsc", &whole[..whole.len() * 3 / 4]).run(&[
        "report",
        "--format=json",
        "--to=10",
        "in.wsc",
    ]);
    assert_eq!(run.json()["db_time_s"], 0.045);
    assert!(run.stderr.contains("without an end mark"), "{}", run.stderr);
}
