//! Layers in the report's CPU row, and the findings that come of them.

use waitscope_model::{Layer, LayerPath, Metric, Record, Shortage, Source, State, Step, Work};

use super::*;
use crate::contract;
use crate::recording::{Recording, because, key, live_source, statement, subject};

fn report(recordings: &[&Recording], flags: &[&str]) -> Value {
    let folder = Folder::with("input", recordings.iter().flat_map(|it| capture(it)).collect::<Vec<_>>());
    let run = folder.run(&[&["report", "input", "--format=json"], flags].concat());
    contract::of_json(run.result());
    run.json()
}

/// The parts of the CPU row in seconds, with `~` for an estimate.
fn split(profile: &Value) -> String {
    fn parts(of: &Value) -> String {
        let part = |it: &Value| {
            let (mark, seconds) =
                (if it["estimated"] == true { "~" } else { "" }, it["seconds"].as_f64().unwrap());
            let inner =
                if items(&it["parts"]).is_empty() { String::new() } else { format!(" [{}]", parts(it)) };
            format!("{} {mark}{seconds:.2}{inner}", it["name"].as_str().unwrap())
        };
        items(&of["parts"]).iter().map(part).collect::<Vec<_>>().join(", ")
    }
    parts(items(profile).iter().find(|row| row["name"] == "CPU").unwrap())
}

/// Each second has 900 ms of one statement on the CPU, and these samples.
fn busy(samples: &[(Layer, u64)]) -> Recording {
    let mut recording = Recording::new(live_source());
    recording.statement(statement(1, "SELECT work()"));
    for second in 0..3 {
        recording.second(second).time(key(Work::Call, subject(0, 1, 0), State::OnCpu), 900);
        for &(layer, count) in samples {
            recording.counter(subject(0, 1, 0), Metric::CpuSamples(LayerPath { layer, part: None }), count);
        }
    }
    recording
}

fn kinds(report: &Value) -> Vec<&str> {
    items(&report["findings"]).iter().map(|it| it["kind"].as_str().unwrap()).collect()
}

#[test]
fn the_cpu_row_splits_by_layer_for_the_whole_and_for_statements_and_sessions() {
    let whole = report(&[&encrypted("stock")], &[]);
    let encryption = "encryption and hashing ~2.40 [block checking ~1.72, cipher ~0.68]";
    assert_eq!(
        split(&whole["profile"]),
        format!(
            "on CPU 3.80 [{encryption}, parse and plan ~0.80, execute ~0.40, block checking ~0.10, other ~0.10]"
        )
    );
    for list in ["statements", "sessions"] {
        assert_eq!(split(&whole[list][0]["profile"]), format!("on CPU 2.80 [{encryption}, execute ~0.40]"));
    }
    let narrowed = report(&[&encrypted("stock")], &["--user=app", "--from=2s"]);
    assert_eq!(split(&narrowed["profile"]), "on CPU 0.50 [parse and plan ~0.40, other ~0.10]");
}

#[test]
fn the_text_and_top_show_the_split() {
    let folder = Folder::with("input", sealed());
    let text = folder.run(&["report", "input"]);
    contract::of_text(text.result());
    insta::assert_snapshot!(text.result());
    let moment = &folder.run(&["top", "input", "--format=json"]).json()["intervals"][0];
    assert!(split(&moment["profile"]).contains("[encryption and hashing ~"), "{moment}");
}

#[test]
fn parts_sum_to_the_nanosecond_and_count_a_shortage_of_memory_once() {
    let sevenths = busy(&[(Layer::Execute, 3), (Layer::Parse, 3), (Layer::Clock, 1)]).report();
    let running = &sevenths.profile[0].parts[0];
    assert_eq!(
        (running.parts.len(), running.parts.iter().map(|it| it.seconds.0).sum()),
        (3, running.seconds.0)
    );

    let mut short = busy(&[(Layer::Execute, 6), (Layer::Memory, 4)]);
    short.cause(1, &[Step::Memory(Shortage::Reclaim)]);
    short.time(because(1, key(Work::Call, subject(0, 1, 0), State::OnCpu)), 1300);
    let expected = "on CPU 4.00 [execute ~2.40, memory reclaim 1.30, memory ~0.30]";
    assert_eq!(split(&report(&[&short], &[])["profile"]), expected);
}

#[test]
fn time_that_was_not_sampled_is_not_split() {
    assert_eq!(split(&report(&[&busy(&[])], &[])["profile"]), "on CPU 2.70");
    let mut other = busy(&[]);
    other.records[0] = Record::from(Source { id: 9, instance: None, ..live_source() });
    assert_eq!(split(&report(&[&encrypted("stock"), &other], &[])["profile"]), "on CPU 6.50");
}

#[test]
fn a_large_layer_is_a_finding_and_a_small_one_stays_in_that_of_the_cpu() {
    let finding = &report(&[&encrypted("stock")], &[])["findings"][0];
    assert_eq!(finding["kind"], "encryption");
    assert!((finding["seconds"].as_f64().unwrap() - 2.4).abs() < 1e-6);
    assert_eq!(finding["evidence"][1], "By part: block checking 1.72 s, cipher 680 ms.");
    assert!(finding["next"].as_str().unwrap().contains("not the cipher"));

    assert_eq!(kinds(&report(&[&busy(&[(Layer::Parse, 6), (Layer::Execute, 4)])], &[])), ["parse", "cpu"]);
    let plain = report(&[&busy(&[(Layer::Encryption, 1), (Layer::Execute, 9)])], &[]);
    assert_eq!((kinds(&plain), &plain["findings"][0]["seconds"]), (vec!["cpu"], &2.7.into()));
    let evidence = plain["findings"][0]["evidence"].to_string();
    assert!(evidence.contains("execute 2.43 s, encryption and hashing 270 ms"), "{evidence}");
}

#[test]
fn a_finding_has_the_rows_figure_though_most_statements_have_no_sample() {
    let mut recording = busy(&[(Layer::Encryption, 90)]);
    for brief in 2..92 {
        recording.statement(statement(brief, &format!("SELECT c{brief}")));
        recording.time(key(Work::Call, subject(0, brief, 0), State::OnCpu), 10);
    }
    recording.counter(
        subject(0, 2, 0),
        Metric::CpuSamples(LayerPath { layer: Layer::Execute, part: None }),
        90,
    );
    let report = report(&[&recording], &[]);
    assert_eq!(split(&report["profile"]), "on CPU 3.60 [encryption and hashing ~2.70, execute ~0.90]");
    assert!(
        (report["findings"][0]["seconds"].as_f64().unwrap() - 2.7).abs() < 1e-6,
        "{}",
        report["findings"]
    );
}
