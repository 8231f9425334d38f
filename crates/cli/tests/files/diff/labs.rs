//! The files that labs save.

use serde_json::json;
use waitscope_analysis::diff::{Options, compare, lab_runs};
use waitscope_analysis::lab::{self, Case, LabFile};

use super::*;

/// Each case's name, and its repeats' microseconds of reading per operation. Each also has 30 of CPU, and 10 outside.
fn lab(boot: &str, cases: &[(&str, Vec<f64>)]) -> LabFile {
    let run = |&reading: &f64| lab::Run {
        elapsed_s: reading + 40.0,
        operations: 1_000_000,
        response_s: reading + 40.0,
        db_time_s: Some(reading + 30.0),
        profile_s: [("CPU".into(), 30.0), ("DataFileRead".into(), reading)].into(),
        figures: [("read_requests".into(), 1e6)].into(),
        ..lab::Run::default()
    };
    let case = |(name, repeats): &(&str, Vec<f64>)| Case {
        name: (*name).into(),
        runs: repeats.iter().map(run).collect(),
        ..Case::default()
    };
    let file = json!({
        "waitscope_lab": "io", "schema": 1, "started": "2025-06-01T03:00:00Z", "warnings": [],
        "machine": lab::Machine { boot_id: Some(boot.into()), ..lab::Machine::default() },
        "servers": { "PostgreSQL": "17.5" }, "settings": { "working set": "1 GiB" },
        "cases": [],
    });
    LabFile { cases: cases.iter().map(case).collect(), ..serde_json::from_value(file).unwrap() }
}

fn saved(file: &LabFile) -> Vec<u8> {
    serde_json::to_vec_pretty(file).unwrap()
}

fn before() -> LabFile {
    lab(
        "1",
        &[
            ("1 session", vec![59.0, 60.0, 61.0]),
            ("2 sessions", vec![59.0, 60.0, 61.0]),
            ("4 sessions", vec![9.0]),
        ],
    )
}

fn after() -> LabFile {
    lab("2", &[("2 sessions", vec![99.0, 100.0, 101.0]), ("1 session", vec![60.0, 61.0, 62.0])])
}

#[test]
fn cases_are_matched_by_name() {
    let folder = folder(&[("a", saved(&before())), ("b", saved(&after()))]);
    let found = diff(&folder, "a b");
    assert_eq!(found["verdict"], "slower");
    assert_eq!(named(&found["cases"], "1 session")["verdict"], "no-measurable-difference");
    let slower = named(&found["cases"], "2 sessions");
    assert_eq!(
        (&slower["method"], &slower["profile"][0]["name"]),
        (&json!("repeats"), &json!("DataFileRead"))
    );
    assert_near(&slower["time"]["relative"]["value"], 0.4);
    assert_near(&named(&slower["profile"], "Outside DB time")["a"], 10e-6);
    ["left out: 4 sessions", "A-B-A"].iter().for_each(|it| assert_says(&found["caveats"], it));
    let failed = run(&folder, "a b --fail-over 10%");
    assert!(failed.code == Some(3) && failed.stderr.contains("\"2 sessions\""), "{failed:?}");
    contract::of_html(run(&folder, "a b --format html").result());
    insta::assert_snapshot!("lab", text(&folder, "a b"));
}

#[test]
fn many_cases_make_no_more_false_verdicts_than_one() {
    let (names, mut random) =
        ((0..20).map(|it| it.to_string()).collect::<Vec<_>>(), fastrand::Rng::with_seed(3));
    let mut side = || {
        let mut reading = || (0..4).map(|_| 30.0 * random.f64()).sum();
        let mut file =
            || lab("1", &names.iter().map(|name| (&name[..], vec![reading()])).collect::<Vec<_>>());
        (0..3).flat_map(|_| lab_runs("file", &file())).collect::<Vec<_>>()
    };
    let is_different = |_: &u32| {
        let sides = [side(), side()];
        let [a, b] = sides.each_ref().map(|side| side.iter().collect::<Vec<_>>());
        compare(&a, &b, Options::default()).unwrap().verdict.is_different()
    };
    // Testing each by itself would give about 64.
    assert!((0..100).filter(is_different).count() <= 10);
}

#[test]
fn a_file_as_it_was_saved_or_sent_gives_the_same() {
    let clean = String::from_utf8(saved(&after())).unwrap();
    let sorted = serde_json::from_str::<Value>(&clean).unwrap().to_string();
    let folder = folder(&[
        ("a", saved(&before())),
        ("clean", clean.clone().into()),
        ("packed", clean.clone().into()),
        ("sorted", sorted.into()),
        ("windows", format!("\u{feff}{}", clean.replace('\n', "\r\n")).into()),
        ("wide", format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ]);
    assert!(folder.command("gzip", &["packed"]).status().unwrap().success());
    let expected = diff(&folder, "a clean");
    for name in ["packed.gz", "sorted", "windows", "wide"] {
        assert_eq!(diff(&folder, &format!("a {name}"))["cases"], expected["cases"], "{name}");
    }
    let mut piped = folder.command(crate::program::PROGRAM, &["diff", "a", "-", "--format=json"]);
    let piped = Run::of(piped.stdin(std::fs::File::open(folder.path("clean")).unwrap()));
    assert_eq!(piped.json()["cases"], expected["cases"]);
}

#[test]
fn what_cannot_be_compared_is_refused_or_has_a_caveat() {
    let larger = LabFile { settings: [("working set".into(), "8 GiB".into())].into(), ..before() };
    let folder = folder(&[
        ("a", saved(&before())),
        ("larger", saved(&larger)),
        ("kernel", saved(&LabFile { lab: "kernel".into(), ..before() })),
        ("newer", saved(&LabFile { schema: 2, ..before() })),
        ("other", saved(&lab("1", &[("9 sessions", vec![1.0])]))),
        ("empty", saved(&lab("1", &[("1 session", vec![])]))),
        ("cut", saved(&before())[..300].to_vec()),
        ("capture", steady(source(1), &[(1, 1, 1, 1, 1)])),
    ]);
    let found = diff(&folder, "a larger");
    assert_says(&found["caveats"], "different settings");
    assert_eq!(found["differences"], json!([{ "name": "setting working set", "a": "1 GiB", "b": "8 GiB" }]));
    for (line, code, phrase) in [
        ("a kernel", 2, "`lab kernel`"),
        ("a capture", 2, "of one kind"),
        ("a other", 2, "no case in common"),
        ("a a --user app", 2, "cannot be filtered"),
        ("a newer", 1, "newer waitscope"),
        ("a empty", 1, "B has nothing"),
        ("a cut", 1, "damaged"),
        ("-a a a -b larger", 1, "counted twice"),
    ] {
        run(&folder, line).assert_refused(code, &[phrase]);
    }
    for view in ["report", "top", "heatmap", "cpu", "trace", "disk"] {
        folder.run(&[view, "a"]).assert_refused(1, &["`waitscope diff` reads"]);
    }
}

#[test]
fn another_engine_and_a_failed_check_are_told() {
    let mut other = json!(LabFile { servers: [("MariaDB".into(), "10.11".into())].into(), ..before() });
    other["summary"] = json!({ "check": { "passed": false, "text": "These are not physical reads." } });
    let found = diff(&folder(&[("a", saved(&before())), ("b", other.to_string().into())]), "a b");
    assert_eq!(found["differences"], json!([{ "name": "engine", "a": "PostgreSQL", "b": "MariaDB" }]));
    assert_says(&found["caveats"], "engines differ");
    assert_says(&found["warnings"], "B: These are not physical reads");
}
