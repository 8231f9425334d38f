//! Files that real tools wrote, where `WAITSCOPE_CORPUS` names a folder of them.

use std::fs;

use super::*;
use crate::oracle::corpus::files;

/// The count that stands before a row's bar, as bcc and bpftrace put it.
fn before_bar(line: &str) -> Option<u64> {
    let (numbers, _) = line.split_once('|').filter(|_| line.contains(" -> ") || line.starts_with('['))?;
    numbers.split_whitespace().last()?.parse().ok()
}

fn sum_of_record(record: &str) -> u64 {
    let rows = record.split("<end record>").next().unwrap().lines().map(str::trim);
    let count = |row: &str| row.rsplit([',', ' ']).next()?.parse::<u64>().ok();
    rows.filter(|row| row.starts_with(|it: char| it.is_ascii_digit())).filter_map(count).sum()
}

/// By rules that share nothing with the program's. `None` if it has no latencies to draw.
fn own_total(name: &str, text: &str) -> Option<u64> {
    let records: Vec<_> = text.split("<begin record>").skip(1).map(sum_of_record).collect();
    let is_numbers =
        |line: &&str| line.split([',', ' ']).all(|it| it.is_empty() || it.parse::<u64>().is_ok());
    match text.lines().filter_map(before_bar).reduce(|a, b| a + b) {
        _ if !records.is_empty() => Some(records.last()? - records[0]),
        // Its bins hold bytes of text.
        _ if name.contains("clat_hist") => None,
        None if name.ends_with(".log") || text.starts_with("TIME") => {
            Some(text.lines().filter(is_numbers).count() as u64)
        }
        total => total,
    }
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn every_file_of_latencies_draws_with_its_own_total() {
    let mut drawn = 0;
    for file in files().iter().filter(|file| file.iter().any(|part| part == "latency")) {
        let name = file.to_str().unwrap();
        println!("{name}");
        let run = |format| Folder::new().run(&["heatmap", "--format", format, name]);
        let Some(total) = own_total(name, &fs::read_to_string(file).unwrap()) else {
            run("json").assert_refused(1, &["no latency histogram"]);
            continue;
        };
        assert_eq!(run("json").json()["count"], total);
        for format in ["text", "svg", "html"] {
            assert!(run(format).result().replace(',', "").contains(&format!(" {total} ")), "{format}");
        }
        drawn += 1;
    }
    assert!(drawn > 0, "the corpus has no folder named latency");
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn every_trace_and_report_draws_with_the_counts_and_times_of_its_report() {
    for file in files() {
        let name = file.to_str().unwrap();
        let report = Folder::new().run(&["report", "--format=json", name]);
        let Some(report) = (report.code == Some(0)).then(|| report.json()) else { continue };
        let Some(wait) = items(&report["waits"]).next() else { continue };
        println!("{name}");
        let event = wait["name"].as_str().unwrap();
        let map = Folder::new().run(&["heatmap", "--format=json", "--wait", event, name]).json();
        assert_eq!(map["count"], wait["count"]);
        if !report["span_s"].is_null() {
            let rows =
                items(&report["profile"]).chain(items(&report["idle"])).filter(|row| row["name"] == event);
            assert_eq!(
                microseconds(&map["time_s"]),
                rows.map(|row| microseconds(&row["seconds"])).sum::<u64>()
            );
        }
    }
}
