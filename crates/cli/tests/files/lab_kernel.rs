//! `lab kernel` does as many operations as it says, by the kernel's own counts.

use std::{fs, time::Duration};

use nix::{sched::sched_getaffinity, unistd::Pid};
use serde_json::{Value, json};
use waitscope_analysis::lab::{
    LabFile,
    kernel::{KernelReport, Service},
};
use waitscope_lab::kernel::Bench;

use crate::{lab_io::Nobody, program::Folder};

const SHORT: [&str; 5] = ["lab", "kernel", "--duration=10ms", "--repeats=2", "--warm-ups=0"];

fn of_this_thread(file: &str, field: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/thread-self/{file}")).unwrap();
    let lines =
        text.lines().filter_map(|line| line.split_once(':')).filter(|(name, _)| name.ends_with(field));
    lines.map(|(_, value)| value.trim().parse::<u64>().unwrap()).sum()
}

#[test]
fn switches_and_reads_are_those_that_procfs_counts() {
    let cpus = || sched_getaffinity(Pid::from_raw(0)).unwrap();
    let (allowed, mut bench) = (cpus(), Bench::open(None).unwrap());
    let mut measure = |service, file, field| {
        let before = of_this_thread(file, field);
        let run = bench.measure(service, Duration::from_millis(50), &Nobody).unwrap();
        (run, of_this_thread(file, field) - before)
    };
    // Finding the batch's size takes less than two more batches.
    let (run, reads) = measure(Service::CachedRead, "io", "syscr");
    assert!((run.operations..=3 * run.operations).contains(&reads), "{reads} for {run:?}");
    assert_eq!(run.figures["sectors_read"], 0.0);

    let (run, ours) = measure(Service::ContextSwitch, "status", "ctxt_switches");
    let (meant, counted) = (run.operations as f64, run.figures["context_switches"]);
    assert!(2 * ours >= run.operations, "{ours} for {run:?}");
    // Any other process that runs in between adds one.
    assert!(counted >= meant && counted < 1.25 * meant + 100.0, "{run:?}");
    drop(bench);
    assert_eq!(cpus(), allowed);
}

#[test]
fn it_shows_five_costs_beside_what_is_in_force_and_saves_them() {
    let folder = Folder::new();
    let run = folder.run(&SHORT);
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let text = words(run.result());
    let clock = fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    assert!(text.contains(&words(&format!("clock source {}", clock.unwrap_or("unknown".into())))), "{text}");
    for flaw in fs::read_dir("/sys/devices/system/cpu/vulnerabilities").into_iter().flatten().flatten() {
        assert!(text.contains(flaw.file_name().to_str().unwrap()), "{flaw:?} is not in {text}");
    }
    assert!(run.stdout.lines().all(|line| line.chars().count() <= 100));

    let saved = fs::read(folder.path("waitscope-lab-kernel.json")).unwrap();
    let file: LabFile = serde_json::from_slice(&saved).unwrap();
    assert_eq!(file.cases.len(), 5);
    for case in file.cases {
        assert!(text.contains(&case.name) && case.runs.len() == 2, "{case:?}");
        assert!(case.runs.iter().all(|run| run.elapsed_s >= 0.01 && run.cpu_s > Some(0.0)), "{case:?}");
    }
    folder.run(&["lab", "kernel", "--cpu=99999"]).assert_refused(1, &["CPU 99999", "--cpu"]);
}

fn report_of(nanoseconds: [f64; 5], elapsed_for_cpu: f64, switches: f64) -> Value {
    let case = |(service, each): (Service, f64)| {
        let run = json!({
            "operations": 1000, "cpu_s": each * 1e-6, "elapsed_s": each * 1e-6 * elapsed_for_cpu, "response_s": 0,
            "profile_s": {}, "layers_s": {}, "histograms": {}, "figures": {"context_switches": switches},
        });
        json!({"name": service.name(), "labels": {}, "runs": [run]})
    };
    let cases: Vec<_> = Service::ALL.into_iter().zip(nanoseconds).map(case).collect();
    let file = json!({
        "waitscope_lab": "kernel", "schema": 1, "started": "", "servers": {}, "settings": {}, "warnings": [],
        "cases": cases,
    });
    json!(KernelReport::of(&serde_json::from_value(file).unwrap()))
}

#[test]
fn it_remarks_on_a_slow_clock_and_doubts_a_disturbed_run() {
    let good = report_of([25.0, 200.0, 100.0, 1500.0, 500.0], 1.0, 1000.0);
    let remarks = good["remarks"].to_string();
    assert!(["50 ns", "8.00 times", "20.0%", "3.00 µs"].iter().all(|it| remarks.contains(it)), "{remarks}");
    assert_eq!(good["doubts"], json!([]));

    let bad = report_of([900.0, 880.0, 100.0, 1500.0, 500.0], 2.0, 10.0);
    assert!(bad["remarks"].to_string().contains("probably enters the kernel"), "{bad}");
    let doubts = bad["doubts"].to_string();
    assert!(doubts.contains("10 context switches, not 1,000") && doubts.contains("50.0%"), "{doubts}");
}
