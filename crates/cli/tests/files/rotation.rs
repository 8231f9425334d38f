//! Rotated files, written by the recorder's own code from made-up seconds.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use serde_json::Value;
use waitscope_model::State::{Blocked, OnCpu};
use waitscope_model::Work::{Call, Idle};
use waitscope_model::{ClockAnchor, Interval, LossKind, Metric, SECOND, Subject};
use waitscope_recorder::Sink;
use waitscope_recorder::rotation::{Retention, Rotation, Store};

use crate::program::Folder;
use crate::recording::*;

const AMPLE: Retention = Retention { bytes: 1 << 30, age: Duration::from_secs(86_400) };
const HOUR: u64 = 3600;

fn clock() -> ClockAnchor {
    live_source().clock.unwrap()
}

/// `each` adds to a step of so many seconds. `watch` is called after it has been written.
fn record(
    rotation: &mut Rotation,
    seconds: (u64, u64),
    each: impl Fn(&mut Recording, u64),
    mut watch: impl FnMut(),
) {
    let mut it = Recording::new(live_source());
    it.session(session(1, "app", "web")).statement(statement(1, "SELECT 1"));
    for second in (0..seconds.0).step_by(seconds.1 as usize) {
        each(it.second(second), second);
        it.now = Interval::new(START + second * SECOND, START + (second + seconds.1) * SECOND);
        it.counter(Subject::default(), Metric::RecorderNanos, 1);
        it.records.drain(..).for_each(|record| rotation.write(record).unwrap());
        rotation.flush().unwrap();
        watch();
    }
}

fn rotated(every: u64, seconds: (u64, u64), each: impl Fn(&mut Recording, u64)) -> Folder {
    let folder = Folder::new();
    let mut store = Store::open(&folder.path("."), AMPLE, || {}).unwrap();
    let mut rotation = Rotation::new(&mut store, Duration::from_secs(every));
    rotation.clock = clock;
    record(&mut rotation, seconds, each, || {});
    rotation.finish().unwrap();
    folder
}

fn names(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.path(".")).unwrap();
    let mut names: Vec<_> = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn report(folder: &Folder, line: &str) -> Value {
    folder
        .run(&["report", "--format=json"].into_iter().chain(line.split_whitespace()).collect::<Vec<_>>())
        .json()
}

#[test]
fn each_file_holds_exactly_its_own_seconds_however_late_they_came() {
    const NOTE: &str = "Statements have no names.";
    let folder = rotated(25, (70, 1), |it, second| {
        it.time(key(Call, subject(1, 1, 0), OnCpu), 100);
        match second {
            0 => _ = it.loss(LossKind::Incomplete, 1, Some(NOTE)),
            _ => _ = it.second(second - 1).time(key(Call, subject(1, 1, 0), Blocked), 400),
        }
        if second % 7 == 6 {
            it.now = Interval::new(START + (second - 6) * SECOND, START + (second + 1) * SECOND);
            it.time(key(Idle, subject(1, 0, 0), Blocked), 7000);
        }
    });
    let figures = |found: &Value| ["duration_s", "db_time_s", "idle_s"].map(|it| found[it].as_f64().unwrap());
    let expected = [[10.0, 5.0, 10.0], [25.0, 12.5, 25.0], [25.0, 12.5, 25.0], [10.0, 4.6, 10.0]];
    assert_eq!(names(&folder)[..2], ["20250601T215950Z.wsc", "20250601T220000Z.wsc"]);
    for (name, expected) in names(&folder)
        .iter()
        .map(|it| &it[..])
        .chain(["."])
        .zip(expected.into_iter().chain([[70.0, 34.6, 70.0]]))
    {
        let found = report(&folder, name);
        assert_eq!((figures(&found), &found["warnings"]), (expected, &serde_json::json!([NOTE])), "{name}");
        assert_eq!(
            (&found["statements"][0]["text"], found["sessions"].as_array().unwrap().len()),
            (&"SELECT 1".into(), 1)
        );
    }
}

#[test]
fn files_shorter_than_the_delay_of_their_records_still_add_up() {
    let folder = rotated(1, (20, 1), |it, second| {
        it.time(key(Call, subject(1, 1, 0), OnCpu), 100);
        it.second(second.saturating_sub(4)).time(key(Call, subject(1, 1, 0), Blocked), 400);
    });
    assert_eq!((&report(&folder, ".")["db_time_s"], names(&folder).len()), (&10.0.into(), 20));
    assert_eq!(report(&folder, &names(&folder)[7])["db_time_s"], 0.5);
}

/// The recording begins ten seconds before midnight, and each minute has as many milliseconds as days have passed.
#[test]
fn a_time_of_day_is_the_latest_and_a_date_reaches_further_back() {
    let folder = rotated(6 * HOUR, (55 * HOUR, 60), |it, second| {
        it.time(key(Call, subject(1, 1, 0), OnCpu), 1 + (second / (24 * HOUR)) as i64);
    });
    fs::write(folder.path("notes.txt"), "last night was slow").unwrap();
    for (range, milliseconds) in [
        ("--from 03:00 --to 03:10", 30.0),
        ("--from 09:00 --to 09:10", 20.0),
        ("--from 23:55 --to 00:05", 4.0 * 2.0 + 6.0 * 3.0),
        ("--from 06:50", 27.0),
        ("--from 2025-06-02T03:00 --to 03:10", 10.0),
        ("--from 2025-06-01T23:30Z --to 2025-06-02T00:30Z", 60.0),
    ] {
        assert_eq!(report(&folder, &format!(". {range}"))["db_time_s"], milliseconds / 1000.0, "{range}");
    }
    assert_eq!(report(&folder, ". --from 03:00")["filters"][0], "--from 2025-06-04T03:00:00");
    let refused = folder.run(&["report", ".", "--from=2025-07-01"]);
    refused.assert_refused(2, &["2025-06-01T23:59:50", "2025-06-04T06:58"]);

    fs::remove_file(folder.path(&names(&folder)[2])).unwrap();
    let refused = folder.run(&["report", ".", "--from=2025-06-02T10:00", "--to=10:10"]);
    refused.assert_refused(2, &["gap", "2025-06-02T07:59:51", "2025-06-02T14:00:50"]);

    // Files outside the range are not even opened.
    fs::write(folder.path(&names(&folder)[1]), "damaged").unwrap();
    assert!(!report(&folder, ". --from 03:00 --to 03:10")["warnings"].to_string().contains(".wsc"));
}

#[test]
fn the_oldest_files_give_way_and_no_other_is_touched() {
    let folder = Folder::new();
    let strangers = ["2024.wsc", "keep-20240101T000000Z.wsc", "slow.wsc"];
    for name in strangers.iter().chain(&["20240101T000000Z.wsc", "20240102T000000Z.wsc"]) {
        let days = if name.starts_with("20240102") { 0 } else { 2 };
        File::create(folder.path(name)).unwrap().set_modified(SystemTime::now() - days * AMPLE.age).unwrap();
    }
    let limit = 100_000;
    let mut store = Store::open(&folder.path("."), Retention { bytes: limit, ..AMPLE }, || {}).unwrap();
    assert!(
        Store::open(&folder.path("."), AMPLE, || {}).err().unwrap().to_string().contains("another recorder")
    );
    store.prune(0);
    assert_eq!(
        names(&folder).iter().filter(|it| it.starts_with("202401")).collect::<Vec<_>>(),
        ["20240102T000000Z.wsc"]
    );

    let mut rotation = Rotation::new(&mut store, Duration::from_secs(24 * HOUR));
    rotation.clock = clock;
    let size = || names(&folder).iter().map(|it| fs::metadata(folder.path(it)).unwrap().len()).sum::<u64>();
    let each = |it: &mut Recording, _| _ = it.time(key(Call, subject(1, 1, 0), OnCpu), 100);
    record(&mut rotation, (1500, 1), each, || assert!(size() <= limit));
    rotation.finish().unwrap();
    assert!(size() > limit * 3 / 4 && strangers.iter().all(|it| folder.path(it).exists()));
    let found = report(&folder, ".");
    let kept = found["duration_s"].as_f64().unwrap();
    assert!(
        kept < 1000.0 && found["db_time_s"] == kept / 10.0 && found["to"] == "2025-06-02T00:24:50+02:00",
        "{kept}"
    );
}

#[test]
fn wrong_usage_is_refused_before_anything_is_made() {
    let folder = Folder::new();
    for (line, phrase) in [
        ("--rotate -o -", "Name a folder"),
        ("--keep-size 1G -o out", "--rotate"),
        ("--rotate --keep-size 10 -o out", "such as 64M"),
        ("--rotate --keep-age 7 -o out", "unit"),
        ("--metrics localhost -o out", "give a port"),
    ] {
        // No process can have this pid, so a mistake that got through would record nothing.
        let run =
            folder.run(&["record", "--pid=9999999"].into_iter().chain(line.split(' ')).collect::<Vec<_>>());
        assert!(run.code == Some(2) && run.stderr.contains(phrase), "{run:?}");
    }
    assert!(names(&folder).is_empty());
}
