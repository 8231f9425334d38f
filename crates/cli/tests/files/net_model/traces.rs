//! SQL traces of one run over links of different delays.

use serde_json::Value;

use super::{assert_figures, clients, run};
use crate::oracle::corpus;
use crate::oracle::tracer::{CLIENT, Tracer};
use crate::program::Folder;

/// 100 calls of 400 µs. The client takes 1 ms before every other one.
fn trace(round_trip_us: u64, commits: bool) -> Folder {
    let mut tracer = Tracer::new(7, 0);
    tracer.statement(1, "insert into orders values (:1)");
    for call in 0..100 {
        if commits && call % 4 == 3 {
            tracer.commit();
        }
        tracer.call("EXEC", 1, 400, 1, |_| {});
        tracer.wait(1, CLIENT, round_trip_us + call % 2 * 1000);
    }
    Folder::with("in.trc", tracer.text)
}

fn whole_run(prediction: &Value) -> f64 {
    prediction["whole_run_s"].as_f64().unwrap()
}

#[test]
fn a_near_trace_predicts_a_far_one() {
    let near = &clients(&trace(200, false), "in.trc --farther 5.8ms")[0];
    assert_eq!([&near["measured"]["per"], &near["measured"]["round_trip_from"]], ["call", "floor"]);
    assert_figures(near, &[("/now/whole_run_s", 0.110), ("/predictions/0/whole_run_s", 0.690)]);
    assert_figures(&clients(&trace(6000, false), "in.trc")[0], &[("/now/whole_run_s", 0.690)]);
}

#[test]
fn commits_are_counted_and_a_known_round_trip_replaces_the_floor() {
    let folder = trace(200, true);
    let figures =
        [("/measured/round_trips", 4.0), ("/measured/client_s", 0.0024), ("/predictions/0/latency_s", 0.012)];
    assert_figures(&clients(&folder, "in.trc --rtt 0.1ms --at 2ms")[0], &figures);
    run(&folder, "in.trc --rtt 2ms").assert_refused(2, &["after 700 µs on average", "--at"]);
}

#[test]
fn a_link_so_slow_that_its_waits_look_like_pauses_needs_its_round_trip_stated() {
    let folder = trace(150_000, false);
    assert!(clients(&folder, "in.trc")[0]["measured"]["round_trip_s"].is_null());
    let figures = [("/now/whole_run_s", 15.04), ("/predictions/0/whole_run_s", 0.14)];
    assert_figures(&clients(&folder, "in.trc --rtt 150ms --at 1ms")[0], &figures);
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn the_corpus_trace_at_0_2_ms_predicts_the_one_at_6_ms_within_15_percent() {
    let model = |name: &str, flags: &str| {
        let file = corpus::files().into_iter().find(|it| it.to_string_lossy().ends_with(name)).unwrap();
        clients(&Folder::with("in.trc", std::fs::read(file).unwrap()), &format!("in.trc {flags}")).remove(0)
    };
    let measured = whole_run(&model("PF-6ms-100.trc", "")["now"]);
    // Its waits for the client sum to 7.056 s.
    assert!((7.056..7.3).contains(&measured), "{measured}");
    for flags in ["--at 6ms", "--rtt 0.2ms --at 6ms"] {
        let predicted = whole_run(&model("PF-0.2ms-100.trc", flags)["predictions"][0]);
        assert!((predicted / measured - 1.0).abs() < 0.15, "{flags}: {predicted}, not {measured}");
    }
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn every_corpus_file_is_modelled_or_refused() {
    for file in corpus::files() {
        let run = Folder::new().run(&["net", "model", file.to_str().unwrap()]);
        match run.code {
            Some(0) => assert!(
                !run.stdout.contains("NaN") && !run.stdout.contains(" inf"),
                "{file:?}: {}",
                run.stdout
            ),
            _ => run.assert_refused(1, &[]),
        }
    }
}
