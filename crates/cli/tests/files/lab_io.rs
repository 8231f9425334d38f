//! `lab io` without a server: its SQL, its refusals, its arithmetic, and Oracle through a stand-in for SQL*Plus.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use serde_json::json;
use waitscope_analysis::lab::{
    Bin, Case, LabFile, Run as LabRun,
    io::{Mode, Summary, summarise},
};
use waitscope_lab::experiment::{Audience, Error, Schedule};

use crate::program::{Folder, PROGRAM, Run};

/// The stand-in hands each statement to this. Counters grow by the same at every reading.
const ORACLES_ANSWERS: &str = r#"#!/bin/sh
for sql; do :; done
case $sql in
*version_full*) echo 19.3.0.0.0 ;;
*"'current_schema'"*) printf '7\037\037%s\n' "$(sed -n 's/^CREATE USER \([^ ]*\).*/\1/p' "$ORACLE_HOME/input")" ;;
*db_block_size*) echo 8192 ;;
*rowidtochar*) echo "$BLOCKS" ;;
*mystat*)
    n=$(grep -c mystat "$ORACLE_HOME/input")
    printf 'read_requests\037%s\nDB time\037%s\nDB CPU\037%s\n' $((1500 * n)) $((3 * n)) "$n" ;;
*"FROM latencies"*) printf '300\03790\0370\n5000\03710\03710\n' ;;
esac
"#;

fn lab(folder: &Folder, flags: &str) -> Run {
    let words: Vec<_> = ["lab", "io"].into_iter().chain(flags.split_whitespace()).collect();
    Run::of(folder.command(PROGRAM, &words).env("TMPDIR", folder.path("")))
}

fn on_oracle(folder: &Folder, blocks_with_rows: &str) -> (Run, String) {
    fs::create_dir(folder.path("bin")).unwrap();
    let stand_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/live/programs/sqlplus.sh");
    symlink(stand_in, folder.path("bin/sqlplus")).unwrap();
    fs::write(folder.path("psql"), ORACLES_ANSWERS).unwrap();
    fs::set_permissions(folder.path("psql"), Permissions::from_mode(0o700)).unwrap();
    let mut command = folder.command(PROGRAM, &["lab", "io", "--connect=/ as sysdba", "--format=json"]);
    command.args(["--sessions=1", "--working-set=1M", "--repeats=1", "--warm-ups=0"]);
    let run = Run::of(command.env("ORACLE_HOME", folder.path("")).env("BLOCKS", blocks_with_rows));
    (run, fs::read_to_string(folder.path("input")).unwrap())
}

#[test]
fn oracle_runs_the_printed_sql_and_gives_its_own_figures() {
    let folder = Folder::new();
    let (run, told) = on_oracle(&folder, "128");
    let results = run.json();
    let measured = &results["cases"][0]["runs"][0];
    for (field, value) in [
        ("operations", json!(100)),
        ("response_s", json!(0.077)),
        ("db_time_s", json!(3.0)),
        ("cpu_s", json!(1.0)),
    ] {
        assert_eq!(measured[field], value, "{field}");
    }
    assert_eq!(
        (&measured["figures"]["read_requests"], &measured["figures"]["updates"]),
        (&json!(1500.0), &json!(10.0))
    );
    assert!(results["machine"].is_null() && results["summary"]["check"]["passed"].is_null(), "{results}");
    for phrase in
        ["not yet been run on a real Oracle", "free space cannot be known", "not recorded", "is gone"]
    {
        assert!(run.stderr.contains(phrase), "{phrase}: {}", run.stderr);
    }
    assert_eq!(fs::read_to_string(folder.path("waitscope-lab-io.json")).unwrap(), run.stdout);

    let schema = told.split("CREATE USER ").nth(1).unwrap().split(' ').next().unwrap();
    let printed = lab(&folder, "--engine oracle --print-sql --sessions 1 --working-set 1M");
    assert!(printed.result().contains("Not yet run on a real Oracle Database"));
    let script = printed.result().replace("waitscope_lab_io", schema);
    for line in script.lines().filter(|line| !line.starts_with("--") && !line.starts_with("WHENEVER")) {
        assert!(told.contains(line.trim_end_matches(';')), "{line}");
    }
}

#[test]
fn rows_that_share_blocks_are_refused_and_the_schema_still_goes() {
    let (run, told) = on_oracle(&Folder::new(), "64");
    assert_eq!((run.code, &run.stdout[..]), (Some(1), ""));
    assert!(run.stderr.contains("128 rows lie in 64 blocks"), "{}", run.stderr);
    assert_eq!((told.matches("DROP USER waitscope_lab_").count(), told.contains("DECLARE")), (1, false));
}

#[test]
fn mistakes_are_refused_before_anything_is_made() {
    let folder = Folder::with("taken.json", "mine");
    lab(&folder, "--engine mariadb -o taken.json").assert_refused(1, &["already exists"]);
    lab(&folder, "--engine mariadb -o no/such.json").assert_refused(1, &["folder does not exist"]);
    lab(&folder, "--engine mariadb --working-set 4T --mode logical").assert_refused(1, &["memory", "Lower"]);
    lab(&folder, "--engine oracle").assert_refused(2, &["--connect", "--print-sql"]);
    lab(&folder, "--working-set 1M --blocks 500").assert_refused(2, &["--blocks"]);
    lab(&folder, "--print-sql --connect postgresql://ann:secret@db.invalid").assert_refused(2, &["password"]);
    for mistake in
        ["--working-set 64", "--working-set nanM", "--sessions 1,0", "--updates 101", "--repeats 0"]
    {
        let run = lab(&folder, &format!("--print-sql {mistake}"));
        assert!(run.code == Some(2) && run.stderr.contains(mistake.split(' ').next().unwrap()), "{run:?}");
    }
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(folder.path("taken.json")).unwrap(), "mine");
}

/// Each run lasts 2 s and visits 1,000 blocks. The counts are the server's, the kernel's and the device's.
fn summary_of(mode: Mode, cases: &[&[[f64; 3]]]) -> (LabFile, Summary) {
    let run = |&[server, kernel, device]: &[f64; 3]| {
        let figures = [
            ("block_visits", 1000.0),
            ("read_requests", server),
            ("kernel_read_bytes", kernel * 8192.0),
            ("device_reads", device),
            ("device_read_bytes", device * 8192.0),
        ];
        let bins = [(300e-6, 310e-6, 98), (3e-3, 3.1e-3, 2)].map(|(from_s, to_s, count)| Bin {
            from_s,
            to_s,
            count,
        });
        LabRun {
            elapsed_s: 2.0,
            operations: 100,
            db_time_s: Some(2.0),
            cpu_s: Some(0.8),
            profile_s: [("CPU".to_owned(), 0.5), ("DataFileRead".to_owned(), 1.5)].into(),
            figures: figures.map(|(name, value)| (name.to_owned(), value)).into(),
            histograms: [("operation".to_owned(), bins.into())].into(),
            ..LabRun::default()
        }
    };
    let case = |(runs, sessions): (&&[[f64; 3]], u32)| Case {
        name: format!("{sessions} sessions"),
        labels: [("sessions".to_owned(), sessions.to_string())].into(),
        runs: runs.iter().map(run).collect(),
    };
    let empty = json!({"waitscope_lab": "io", "schema": 1, "started": "", "servers": {}, "settings": {}, "cases": [], "warnings": []});
    let file = LabFile {
        cases: cases.iter().zip(2..).map(case).collect(),
        ..serde_json::from_value(empty).unwrap()
    };
    let summary = summarise(&file, mode, 8192, Some("sda".to_owned()));
    (file, summary)
}

#[test]
fn every_case_must_read_as_its_mode_says() {
    let good = [950.0; 3];
    for (mode, counts, passed, words) in [
        (Mode::Physical, good, true, "reached the device"),
        (Mode::Physical, [950.0, 800.0, 5000.0], false, "did not reach a device. With 3 sessions"),
        (Mode::Physical, [950.0, 950.0, 0.0], false, "did not reach a device"),
        (Mode::Physical, [100.0; 3], false, "not physical reads"),
        (Mode::Logical, [0.0, 0.0, 700.0], true, "cache answered"),
        (Mode::Logical, [20.0, 0.0, 0.0], false, "not logical reads"),
    ] {
        let first = if mode == Mode::Physical { good } else { [0.0; 3] };
        let check = summary_of(mode, &[&[first; 9], &[counts]]).1.check;
        assert!(check.passed == Some(passed) && check.text.contains(words), "{check:?}");
    }
}

#[test]
fn the_table_has_rates_with_their_intervals_and_fits_the_screen() {
    let runs = [[880.0; 3], [900.0; 3], [920.0; 3]];
    let (file, summary) = summary_of(Mode::Physical, &[&runs[..]; 7]);
    let mut text = Vec::new();
    waitscope_render::lab::io::text(&file, &summary, false, &mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    // 450 a second, give or take 4.303 * 10 / sqrt(3).
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in [
        "8 1.00 0.40 450 ±6% 500 ±0% 800 µs ±0% 305 µs 3.05 ms",
        "█├─●──┤",
        "262 µs to 524 µs 98.0%",
        "DataFileRead 75.0%",
    ] {
        assert!(words.contains(phrase), "{phrase}: {text}");
    }
}

pub struct Nobody;

impl Audience for Nobody {
    fn tell(&self, _: &str) {}
    fn warn(&self, _: &str) {}
    fn progress(&self, _: usize, _: usize, _: &str) {}
    fn wants_stop(&self) -> bool {
        false
    }
}

#[test]
fn runs_are_warmed_up_and_interleaved_and_those_before_an_error_are_kept() {
    let mut turns = Vec::new();
    let runs =
        Schedule { warm_ups: 1, repeats: 50 }.run(vec![Case::default(); 3], &Nobody, |case, is_warm_up| {
            turns.push((case, is_warm_up));
            let run = LabRun { operations: turns.len() as u64, ..LabRun::default() };
            if turns.len() <= 3 * 41 { Ok(run) } else { Err(Error::Cannot("planted".to_owned())) }
        });
    let (cases, ending) = runs.finish();
    assert_eq!(ending.unwrap_err().to_string(), "planted");
    assert_eq!(turns.iter().rposition(|(_, is_warm_up)| *is_warm_up), Some(2));
    for case in &cases {
        assert!(case.runs.iter().map(|run| (run.operations - 1) / 3).eq(1..=40), "one run in each round");
    }
    assert!(turns.chunks(3).skip(1).any(|round| round[0].0 != turns[3].0), "the order never changed");
}
