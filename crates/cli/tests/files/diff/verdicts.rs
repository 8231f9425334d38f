//! Intervals, verdicts, boots and `--fail-over`.

use serde_json::json;

use super::*;

/// Each run's name, boot, and milliseconds per execution.
fn runs(all: &[(&str, &str, i64)]) -> Folder {
    let file = |(id, &(name, boot, each)): (u64, &(_, &str, _))| {
        (name, steady(Source { boot_id: Some(boot.into()), ..source(id) }, &[(1, 4, each, 0, 4)]))
    };
    folder(&(1..).zip(all).map(file).collect::<Vec<_>>())
}

fn in_one_boot(a: [i64; 3], b: [i64; 3]) -> Folder {
    let names = ["a/1", "a/2", "a/3", "b/1", "b/2", "b/3"];
    runs(&names.into_iter().zip([a, b].concat()).map(|(name, each)| (name, "boot", each)).collect::<Vec<_>>())
}

#[test]
fn repeated_runs_get_the_interval_of_students_test() {
    let found = diff(&in_one_boot([98, 100, 102], [118, 120, 122]), "a b");
    assert_eq!((&found["verdict"], &found["method"]), (&json!("slower"), &json!("runs")));
    // The runs' standard deviation is 2 ms, and t is 2.776 with four degrees of freedom.
    let margin = 2.776 * 0.002 * (2.0f64 / 3.0).sqrt();
    for (end, expected) in [("low", 0.020 - margin), ("high", 0.020 + margin)] {
        let change = &found["profile"][0]["change"];
        assert!((change[end].as_f64().unwrap() - expected).abs() < 1e-6, "{change}");
    }
    let relative = &found["time"]["relative"];
    assert!((0.148..0.153).contains(&relative["low"].as_f64().unwrap()), "{relative}");
}

#[test]
fn no_measurable_difference_says_what_could_hide() {
    let folder = in_one_boot([80, 100, 120], [95, 115, 135]);
    let found = diff(&folder, "a b --fail-over 10%");
    assert_eq!(found["verdict"], "no-measurable-difference");
    let high = found["time"]["relative"]["high"].as_f64().unwrap();
    assert_says(&found["summary"], &format!("to {:+.1}% could have hidden", high * 100.0));
    assert_eq!((&found["check"]["failed"], &found["check"]["inconclusive"]), (&json!(false), &json!(true)));
    assert!(text(&folder, "a b").contains("No measurable difference"));
}

#[test]
fn fail_over_exits_with_3_only_for_growth_over_the_limit() {
    let folder = in_one_boot([98, 100, 102], [118, 120, 122]);
    for (line, code) in
        [("a b --fail-over 10%", 3), ("a b --fail-over 20", 0), ("b a --fail-over 10%", 0), ("a b", 0)]
    {
        assert_eq!(run(&folder, line).code, Some(code), "{line}");
    }
    let failed = run(&folder, "a b --fail-over 10% -o change.html");
    assert!(failed.code == Some(3) && failed.stderr.contains("over the limit of 10%"), "{failed:?}");
    contract::of_html(&std::fs::read_to_string(folder.path("change.html")).unwrap());
    assert_eq!(run(&folder, "a b --fail-over much").code, Some(2));
}

#[test]
fn a_steady_pair_of_single_runs_is_not_different_by_a_few_percent() {
    let folder = runs(&[("a", "boot", 100), ("b", "boot", 104), ("c", "boot", 120)]);
    assert_eq!(
        [&diff(&folder, "a b")["verdict"], &diff(&folder, "a c")["verdict"]],
        ["no-measurable-difference", "slower"]
    );
    let short = diff(&folder, "a c --to 2s");
    assert_eq!((&short["verdict"], &short["time"]["relative"]["low"]), (&json!("untested"), &Value::Null));
    assert_eq!(run(&folder, "a c --to 2s --fail-over 10%").code, Some(3));
}

#[test]
fn one_boot_on_each_side_is_confounded_until_a_is_measured_again() {
    let folder =
        runs(&[("a1", "1", 100), ("a2", "1", 101), ("b1", "2", 150), ("b2", "2", 151), ("a3", "3", 102)]);
    for line in ["a1 b1", "-a a1 a2 -b b1 b2"] {
        let found = diff(&folder, line);
        assert_eq!(found["reboot_is_confounded"], true);
        ["reboot is confounded with the change", "A-B-A"]
            .iter()
            .for_each(|it| assert_says(&found["caveats"], it));
    }
    assert!(text(&folder, "a1 b1").contains("A-B-A"));
    assert_eq!(diff(&folder, "a1 a2")["reboot_is_confounded"], false);
    for (line, method) in [("-a a1 a3 -b b1", "runs"), ("-a a1 a2 a3 -b b1 b2", "boots")] {
        let found = diff(&folder, line);
        let facts = ["caveats", "method", "units", "verdict"].map(|field| found[field].clone());
        assert_eq!(facts, [json!([]), json!(method), json!([2, 1]), json!("slower")]);
    }
}

/// Each call lasts 300 ms, so seconds end three or four, though nothing varies.
#[test]
fn calls_that_a_batch_cuts_through_are_no_noise() {
    let calls = |id, each: u64| {
        let mut it = recording(source(id), 0, |_| Vec::new());
        for second in 0..10 {
            let (who, ended) = (subject(1, 1, 0), (second + 1) * 1000 / each - second * 1000 / each);
            it.second(second).time(key(Call, who, OnCpu), 1000).counter(who, Metric::Executions, ended);
            it.latencies(who, (0..ended).map(|_| each * waitscope_model::MILLISECOND));
        }
        capture(&it)
    };
    let found = diff(&folder(&[("a", calls(1, 300)), ("b", calls(2, 360))]), "a b");
    assert_eq!(found["verdict"], "slower");
    assert!(found["time"]["relative"]["low"].as_f64() > Some(0.13), "{}", found["time"]);
}

#[test]
fn a_side_whose_load_never_ran_does_not_pass() {
    let idle = steady(source(2), &[(1, 0, 0, 0, 0)]);
    let folder = folder(&[("a", steady(source(1), &[(1, 4, 10, 0, 4)])), ("idle", idle)]);
    run(&folder, "a idle --fail-over 10%").assert_refused(1, &["idle holds no work"]);
    assert_eq!(run(&folder, "a idle").code, Some(0));
}

#[test]
fn a_row_of_one_run_alone_has_no_interval() {
    let file = |id, cpu, reads| steady(source(id), &[(1, 4, cpu, reads, 4)]);
    let folder = folder(&[("a1", file(1, 99, 0)), ("a2", file(2, 101, 0)), ("b", file(3, 100, 5))]);
    let found = diff(&folder, "-a a1 a2 -b b");
    let row = named(&found["profile"], "DataFileRead");
    assert_eq!((&row["change"]["low"], &row["different"]), (&Value::Null, &Value::Null));
}

/// As when an index is dropped: far more blocks, each far cheaper.
#[test]
fn factors_that_pull_apart_stay_near_the_size_of_the_change() {
    let file = |id, cpu, blocks| steady(source(id), &[(1, 4, cpu, 0, blocks)]);
    let found = diff(&folder(&[("a", file(1, 1, 4)), ("b", file(2, 40, 4000))]), "a b");
    let blocks = named(&found["factors"], "Blocks per execution")["change"]["value"].as_f64().unwrap();
    assert!((0.039..0.078).contains(&blocks), "{blocks}");
}
