//! Typed figures, and the forms of the output.

use super::{assert_figures, assert_notes, clients, run};
use crate::program::Folder;

/// Frits Hoogland's measurements with Swingbench.
const ARTICLE: &str = "--rtt 0.021ms,0.161ms,0.685ms --tps 2356,1567,854 --round-trips 1";

#[test]
fn the_articles_figures_give_its_processing_times() {
    let folder = Folder::new();
    let in_ms = |seconds: &serde_json::Value| format!("{:.2}", seconds.as_f64().unwrap() * 1e3);
    let together = &clients(&folder, ARTICLE)[0]["fit"]["points"];
    let cases = [("0.021ms", 2356, "0.40"), ("161us", 1567, "0.48"), ("685µs", 854, "0.49")];
    for (at, (round_trip, tps, processing)) in cases.into_iter().enumerate() {
        let alone = &clients(&folder, &format!("--rtt {round_trip} --tps {tps} --round-trips 1"))[0];
        assert_eq!(in_ms(&alone["measured"]["processing_s"]), processing);
        assert_eq!(in_ms(&together[at]["processing_s"]), processing);
        assert_figures(alone, &[("/now/per_second", tps.into())]);
    }
    let text = run(&folder, ARTICLE);
    assert_eq!(text.stderr, "");
    insta::assert_snapshot!("article", text.result());
}

#[test]
fn a_round_trip_is_given_in_all_or_as_a_move() {
    let line =
        "--rtt 1ms --latency 30ms --round-trips 10 --clients 6 --at 2ms,-0.5ms,-3ms,+4ms,0 --farther 2ms";
    let client = &clients(&Folder::new(), line)[0];
    assert_figures(client, &[("/measured/processing_s", 0.020), ("/now/per_second", 200.0)]);
    let expected = [(0.0, 20.0), (0.5, 25.0), (2.0, 40.0), (3.0, 50.0), (5.0, 70.0)];
    assert_eq!(client["predictions"].as_array().unwrap().len(), expected.len());
    for (at, (round_trip, latency)) in expected.into_iter().enumerate() {
        let figures = [
            ("/round_trip_s", round_trip / 1e3),
            ("/latency_s", latency / 1e3),
            ("/per_second", 6000.0 / latency),
            ("/busy_sessions", latency / 5.0),
        ];
        assert_figures(&client["predictions"][at], &figures);
    }
    assert_notes(client, &["cannot come 3.00 ms nearer"]);
}

#[test]
fn measurements_that_contradict_the_round_trips_get_a_warning() {
    let line = "--rtt 1ms,2ms,4ms --latency 13ms,23ms,43ms --round-trips";
    assert_eq!(run(&Folder::new(), &format!("{line} 10")).stderr, "");
    let warning = run(&Folder::new(), &format!("{line} 2")).stderr;
    assert!(warning.contains("behave like 10.0 round trips a transaction, not 2"), "{warning}");
}

#[test]
fn nothing_is_assumed_and_mistakes_are_named() {
    let folder = Folder::new();
    for (line, phrase) in [
        ("", "name a capture"),
        ("--rtt 1ms --tps 100", "never assumed"),
        ("--tps 100 --round-trips 1", "--rtt has 0"),
        ("--rtt 1ms,2ms --tps 100 --round-trips 1", "--tps has 1 and --rtt has 2"),
        ("--rtt 1ms --tps 2000 --round-trips 1", "give --clients"),
        ("--rtt 0 --latency 0 --round-trips 1", "no room"),
        ("--rtt 1ms --tps 100 --round-trips 1 --user app", "none is named"),
        ("in.wsc --rtt 1ms,2ms", "use --at"),
    ] {
        run(&folder, line).assert_refused(2, &[phrase]);
    }
    for (line, phrase) in [
        ("--rtt 2", "as in 2ms"),
        ("--at soon", "such as 2ms"),
        ("--tps 0", "above 0"),
        ("--tps NaN", "above 0"),
        ("--round-trips inf", "above 0"),
        ("in.wsc --tps 5", "cannot be used with"),
    ] {
        let run = run(&folder, line);
        assert!(run.code == Some(2) && run.stderr.contains(phrase), "{line}: {run:?}");
    }
}

#[test]
fn extreme_figures_still_fit_every_format() {
    for line in [
        "--rtt 0 --tps 1e9 --round-trips 1e9 --at 0,9999h",
        "--rtt 0 --tps 1e-6 --round-trips 1e-6 --at 0",
        "--rtt 1ms,1ms --latency 2ms,99h --round-trips 1 --clients 4000000000 --farther 1ns",
    ] {
        for format in ["text", "json", "svg"] {
            let run = run(&Folder::new(), &format!("{line} --format={format}"));
            assert!(!run.result().contains("NaN") && !run.stdout.contains("inf"), "{}", run.stdout);
            assert!(
                format != "text" || run.stdout.lines().all(|it| it.chars().count() <= 100),
                "{}",
                run.stdout
            );
        }
    }
}

#[test]
fn the_picture_has_a_point_for_each_figure_on_both_curves() {
    let folder = Folder::new();
    run(&folder, "--rtt 1ms --tps 100 --round-trips 5 --farther 2ms -o out.svg").result();
    let svg = std::fs::read_to_string(folder.path("out.svg")).unwrap();
    let points: Vec<_> = svg.split("<title>").skip(1).filter_map(|it| it.split('<').next()).collect();
    assert_eq!(points, ["1.00 ms: 100", "3.00 ms: 50.0", "1.00 ms: 10.0 ms", "3.00 ms: 20.0 ms"]);
    assert!(svg.matches("<polyline").count() == 2 && svg.contains("A closed loop"), "{svg}");
}
