//! Captures, SQL traces and AWR reports.

use std::fs;

use serde_json::json;
use waitscope_model::{State::Blocked, Work::Call, *};

use super::*;
use crate::{
    inputs::capture,
    oracle::{
        fixture,
        tracer::{READ, Tracer},
    },
    recording::*,
};

/// In each second, a session reads twice for 300 µs and another once for 5 ms, from `sdb`, and one call takes 6 ms.
pub fn reads(seconds: impl Iterator<Item = u64>) -> Recording {
    reads_of(live_source(), seconds)
}

fn reads_of(source: Source, seconds: impl Iterator<Item = u64>) -> Recording {
    let mut it = Recording::new(source);
    it.session(session(1, "app", "web")).session(session(2, "batch", "cron"));
    it.statement(statement(1, "SELECT total FROM orders")).label(1, "IO", "DataFileRead", WaitKind::Read);
    it.label(2, "IO", "WALWrite", WaitKind::Commit).label(3, "LWLock", "WALWrite", WaitKind::Commit);
    for second in seconds {
        it.second(second)
            .time(key(Call, subject(1, 1, 1), Blocked), 6)
            .latencies(subject(1, 1, 0), [6_000_000]);
        for (session, label, device, lengths) in [
            (1, 1, None, &[300, 300][..]),
            (2, 1, None, &[5000]),
            (2, 0, Some("sdb"), &[4000]),
            (1, 2, None, &[20]),
            (1, 3, None, &[70]),
        ] {
            let mut distribution = Distribution::new(Bounds::Doublings);
            lengths.iter().for_each(|length| distribution.record(length * 1000));
            let histogram = Histogram::new(it.now, subject(session, 1, label), distribution);
            it.push(Record::Histogram(Histogram { device: device.map(Into::into), ..histogram }));
        }
    }
    it
}

#[test]
fn devices_of_one_name_on_two_hosts_are_told_apart() {
    let folder = Folder::new();
    for (id, seconds) in [(1, 10), (2, 4)] {
        let source = Source { id, host: Some(format!("db{id}")), ..live_source() };
        fs::write(folder.path(&format!("db{id}")), capture(&reads_of(source, 0..seconds))).unwrap();
    }
    let run = |flag| folder.run(&["heatmap", "--format=json", "db1", "db2", flag]);
    for (flag, series, count) in [
        ("--device=db1:sdb", json!(["db1:sdb"]), 10),
        ("--device=db2:/dev/sdb", json!(["db2:sdb"]), 4),
        ("--device=sdb", json!(["db1:sdb", "db2:sdb"]), 14),
    ] {
        let map = run(flag).json();
        assert_eq!((&map["series"], buckets(&map)), (&series, vec![(2048, count)]), "{flag}");
    }
    run("--device=db3:sdb").assert_refused(2, &["\"db1:sdb\", \"db2:sdb\""]);
    let page = folder.run(&["report", "--format=html", "db1", "db2"]);
    assert!(["db1", "db2"].iter().all(|host| page.result().contains(&format!("Block I/O on {host}:sdb"))));
}

#[test]
fn a_capture_has_waits_classes_devices_and_statements_with_exact_times() {
    let content = capture(&reads(0..10));
    for (flags, expected, time) in [
        (&[][..], &[(256, 20), (4096, 10)][..], 56_000),
        (&["--user=batch"], &[(4096, 10)], 50_000),
        (&["--from=2", "--to=5", "-e", "datafileread"], &[(256, 6), (4096, 3)], 16_800),
        (&["--wait=WALWrite"], &[(16, 10), (64, 10)], 900),
        (&["--wait=LWLock:WALWrite"], &[(64, 10)], 700),
        (&["--class=io"], &[(16, 10), (256, 20), (4096, 10)], 56_200),
        (&["--device=/dev/sdb"], &[(2048, 10)], 40_000),
        (&["--statement=orders"], &[(4194, 10)], 60_000),
    ] {
        let map = map_with(&content, flags);
        assert_eq!(
            (&buckets(&map)[..], microseconds(&map["time_s"]), &map["timing"]),
            (expected, time, &json!("exact")),
            "{flags:?}"
        );
    }
    let folder = Folder::with("input", content);
    folder.run(&["heatmap", "input", "--wait=WALSync"]).assert_refused(2, &["\"DataFileRead\""]);
    folder.run(&["heatmap", "input", "--syscall=pread"]).assert_refused(1, &["--detail io"]);
    folder.run(&["heatmap", "input", "--size=8k"]).assert_refused(2, &["live"]);
    folder.run(&["heatmap", "input", "--wait=WALWrite", "--device=sdb"]).assert_refused(2, &["block I/O"]);
}

#[test]
fn a_quiet_second_is_nothing_and_a_lost_one_is_a_gap() {
    let mut recording = reads([0, 2, 5].into_iter());
    recording.now = Interval::new(START + 3 * SECOND, START + 5 * SECOND);
    recording.loss(LossKind::Restart, 1, Some("The server restarted."));
    recording.second(6).loss(LossKind::CostLimit, 1, Some("It shed detail."));
    recording.second(7).time(key(Call, subject(1, 1, 1), Blocked), 6);
    assert_eq!(sums(&map(capture(&recording))), [Some(3), Some(0), Some(3), None, Some(3)]);
}

#[test]
fn a_long_capture_has_wider_columns_and_the_same_rates() {
    let content = capture(&reads(0..4 * 3600));
    for flags in [&[][..], &["--interval=10m"]] {
        let map = map_with(&content, flags);
        assert_eq!(map["count"], 3 * 4 * 3600);
        assert!(
            sums(&map)
                .into_iter()
                .zip(lengths(&map))
                .all(|(sum, length)| sum.unwrap() == 3 * length.unwrap() as u64)
        );
        assert!(sums(&map).len() <= 3600);
    }
}

#[test]
fn a_trace_s_buckets_and_times_are_those_of_its_lines() {
    let mut tracer = Tracer::new(7, 0);
    tracer.statement(1, "select total from orders");
    for length in [0, 1, 511, 512, 1023, 1024, 2_000_000, 600] {
        tracer.call("FETCH", 1, 10, 1, |it| it.wait(1, READ, length));
    }
    let map = map(&tracer.text);
    assert_eq!(buckets(&map), [(0, 1), (1, 1), (256, 1), (512, 3), (1024, 1), (1_048_576, 1)]);
    assert_eq!((microseconds(&map["time_s"]), &map["timing"]), (2_003_671, &json!("exact")));
    assert_eq!(
        items(&map["buckets"]).find(|it| it["count"] == 3).map(|it| microseconds(&it["time_s"])),
        Some(512 + 1023 + 600)
    );
    assert_eq!(sums(&map), [6, 2].map(Some));
}

#[test]
fn a_folder_of_reports_has_a_column_for_each_and_buckets_named_by_their_ends() {
    let (report, folder) = (fixture("awr-19c.txt"), Folder::new());
    for (from, to) in [("08:00", "08:10"), ("08:10", "08:20"), ("13:00", "13:10")] {
        let (start, end) = report.split_once("End Snap").unwrap();
        let moved = format!(
            "{}End Snap{}",
            start.replace("24 10:00", &format!("24 {from}")),
            end.replacen("24 10:10", &format!("24 {to}"), 1)
        );
        fs::write(folder.path(&format!("{to}.txt")), moved).unwrap();
    }
    let map = folder.run(&["heatmap", "--format=json", "."]).json();
    assert_eq!(sums(&map), [Some(3_200_000), Some(3_200_000), None, Some(3_200_000)]);
    assert_eq!(buckets(&map), [(128, 1_920_000), (256, 6_720_000), (512, 576_000), (1024, 384_000)]);
    assert!(
        (map["time_s"].as_f64().unwrap() - 3.0 * 1191.0).abs() < 3.0 && map["timing"] == "divided",
        "{map}"
    );
    assert_says(&map, "rounded percentages");
    fs::write(
        folder.path("again.txt"),
        report.replace("24 10:00", "24 08:05").replace("24 10:10", "24 08:15"),
    )
    .unwrap();
    assert_says(&folder.run(&["heatmap", "--format=json", "."]).json(), "counted twice");
}

#[test]
fn the_report_s_page_has_maps_of_its_largest_waits_and_devices() {
    let run = Folder::with("input", capture(&reads(0..10))).run(&["report", "--format=html", "input"]);
    for words in ["<h3>DataFileRead (IO)</h3>", "30 waits, 56.0 ms in all", "<h3>Block I/O on sdb</h3>"] {
        assert!(run.result().contains(words), "{words}");
    }
}
