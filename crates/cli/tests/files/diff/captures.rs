//! Where a change lies, in made-up captures whose figures can be worked out by hand.

use serde_json::json;
use waitscope_model::{Entity, Layer, LayerPath, Platform, Record, SECOND, Statement};

use super::*;
use crate::cpu::profiles;
use crate::sampled::encrypted;

const LOOKUP: Load = (1, 90, 1, 1, 4);
const SUM: Load = (2, 10, 20, 0, 1000);

fn pair(a: &[Load], b: &[Load]) -> Folder {
    folder(&[("a", steady(source(1), a)), ("b", steady(source(2), b))])
}

#[test]
fn a_slowdown_is_put_in_its_row_its_statement_and_its_factor() {
    let folder = pair(&[LOOKUP, SUM], &[(1, 45, 1, 3, 4), (2, 5, 20, 0, 1000)]);
    let found = diff(&folder, "a b");
    assert_eq!((&found["verdict"], &found["method"]), (&json!("slower"), &json!("intervals")));
    assert_near(&found["time"]["a"], 0.0038);
    assert_near(&found["time"]["b"], 0.0056);
    assert_near(&found["executions_per_s"]["relative"]["value"], -0.5);
    for (list, name) in [("profile", "DataFileRead"), ("statements", TEXTS[1]), ("factors", "Time per block")]
    {
        let piece = named(&found[list], name);
        assert_near(&piece["change"]["value"], 0.0018);
        assert_eq!((piece, &piece["different"]), (&found[list][0], &json!(true)));
    }
    assert_eq!(named(&found["profile"], "CPU")["different"], false);
    assert_eq!(diff(&folder, "b a")["verdict"], "faster");
    assert_eq!(diff(&folder, "a b --statement sum(total)")["verdict"], "no-measurable-difference");
    insta::assert_snapshot!("slower", text(&folder, "a b --fail-over 50%"));
}

#[test]
fn more_blocks_are_told_from_slower_blocks_and_unknown_blocks_are_null() {
    let found = diff(&pair(&[SUM], &[(2, 10, 60, 0, 3000)]), "a b");
    assert_eq!(items(&found["factors"]).len(), 1);
    assert_near(&named(&found["factors"], "Blocks per execution")["change"]["value"], 0.040);
    assert_says(&found["summary"], "whose blocks per execution rose");

    let without_blocks = |id, cpu| {
        let mut it = recording(source(id), 10, |_| vec![(2, 10, cpu, 0, 0)]);
        it.records
            .retain(|it| !matches!(it, Record::Counter(counter) if counter.metric == Metric::BuffersHit));
        capture(&it)
    };
    let found = diff(&folder(&[("a", without_blocks(1, 20)), ("b", without_blocks(2, 60))]), "a b");
    assert!(found["blocks"].is_null() && found["statements"][0]["blocks_per_execution"].is_null());
    assert_near(&found["statements"][0]["split"]["time_per_execution"], 0.040);
}

#[test]
fn a_shift_in_the_mix_is_no_slowdown_and_hides_none() {
    let shifted = pair(&[LOOKUP, SUM], &[(1, 70, 1, 1, 4), (2, 30, 20, 0, 1000)]);
    let found = diff(&shifted, "a b --fail-over 10%");
    assert_eq!((&found["verdict"], &found["time"]["different"]), (&json!("other-work"), &json!(true)));
    assert_near(&found["same_statements"]["relative"]["value"], 0.0);
    assert_near(&named(&found["factors"], "Mix of statements")["change"]["value"], 0.0036);

    // Every statement takes half as long again, while the mean falls.
    let hidden = pair(&[(1, 70, 1, 1, 4), (2, 30, 20, 0, 1000)], &[(1, 95, 2, 1, 4), (2, 5, 30, 0, 1000)]);
    let found = diff(&hidden, "a b");
    assert!(found["verdict"] == "slower" && found["time"]["b"].as_f64() < found["time"]["a"].as_f64());
    assert_near(&found["same_statements"]["relative"]["value"], 0.5);
    assert_eq!(run(&hidden, "a b --fail-over 10%").code, Some(3));
}

#[test]
fn new_and_vanished_statements_are_named_and_a_new_one_counts_in_the_check() {
    let folder = pair(&[LOOKUP, SUM], &[LOOKUP, (3, 10, 50, 0, 10)]);
    let found = diff(&folder, "a b");
    let presence = |id: usize| named(&found["statements"], TEXTS[id])["presence"].clone();
    assert_eq!([1, 2, 3].map(presence), ["both", "vanished", "new"]);
    assert_near(&named(&found["factors"], "New statements")["change"]["value"], 0.005);
    assert_near(&named(&found["factors"], "Vanished statements")["change"]["value"], -0.002);
    assert_eq!(found["verdict"], "other-work");
    assert_eq!(run(&folder, "a b --fail-over 10%").code, Some(3));
}

#[test]
fn a_procedure_that_runs_more_often_is_a_shift_with_all_that_it_calls() {
    let with_calls = |id, calls: u64| {
        let mut it = recording(source(id), 10, |_| vec![LOOKUP, (2, calls, 1, 0, 100)]);
        it.statement(Statement { callers: vec![name(2, TEXTS[2])], ..statement(4, "SELECT inner") });
        (0..10).for_each(|at| _ = it.second(at).time(key(Call, subject(1, 4, 0), OnCpu), 30 * calls as i64));
        capture(&it)
    };
    let found = diff(&folder(&[("a", with_calls(1, 5)), ("b", with_calls(2, 20))]), "a b --fail-over 1%");
    assert_eq!(found["verdict"], "other-work");
    assert!(named(&found["statements"], "SELECT inner")["per_execution_s"].is_null());
}

#[test]
fn two_ranges_of_one_capture() {
    let night = recording(source(1), 200, |second| vec![(1, 50, if second < 100 { 2 } else { 3 }, 0, 4)]);
    let folder = folder(&[("night", capture(&night))]);
    for ranges in ["--a-to 100s --b-from 100s", "--from 10 --a-to 00:01 --b-from 2025-06-02T00:02 --b-to 190"]
    {
        let found = diff(&folder, &format!("night {ranges}"));
        assert_near(&found["time"]["relative"]["value"], 0.5);
        assert_eq!((&found["verdict"], &found["caveats"]), (&json!("slower"), &json!([])));
    }
    assert_says(&diff(&folder, "night --a-to 150 --b-from 100")["caveats"], "some of the same time");
    run(&folder, "night --a-to 100").assert_refused(2, &["a range for each side"]);
    run(&folder, "night --a-to 100 --b-from 1h").assert_refused(2, &["B (night)", "nothing was recorded"]);
}

#[test]
fn the_files_of_one_recording_are_one_run_and_a_folder_holds_runs() {
    let mut second_half = recording(source(1), 20, |_| vec![LOOKUP]);
    second_half.records.retain(|it| it.interval().is_none_or(|during| during.start >= START + 10 * SECOND));
    let of = |id| steady(source(id), &[LOOKUP]);
    let folder = folder(&[("a/1", of(1)), ("a/2", capture(&second_half)), ("b/1", of(2)), ("b/2", of(3))]);
    for line in ["a b", "-a a/1 a/2 -b b/1 -b b/2"] {
        let found = diff(&folder, line);
        assert_eq!((&found["units"], &found["a"]["executions"]), (&json!([1, 2]), &json!(1800)));
    }
    run(&folder, "-a a/1 a/1 -b b").assert_refused(1, &["counted twice"]);
    run(&folder, "a/1 b/1 b/2").assert_refused(2, &["-a old1 old2 -b new1 new2"]);
    run(&folder, "- -").assert_refused(2, &["only once"]);
    run(&folder, "a missing").assert_refused(1, &["no such file"]);
}

#[test]
fn what_differs_between_the_hosts_is_listed_and_what_is_unknown_is_said() {
    let host = |id, kernel: &str, cpus, clock: &str, meltdown: &str, version: &str| Source {
        kernel: Some(kernel.into()),
        cpus: Some(cpus),
        engine_version: Some(version.into()),
        platform: Some(Platform {
            clock_source: Some(clock.into()),
            mitigations: [("meltdown".into(), meltdown.into()), ("mds".into(), "Not affected".into())].into(),
            ..Platform::default()
        }),
        ..source(id)
    };
    let folder = folder(&[
        ("a", steady(host(1, "4.1", 4, "tsc", "Vulnerable", "16.1"), &[LOOKUP])),
        ("b", steady(host(2, "4.14", 8, "xen", "Mitigation: PTI", "17.5"), &[LOOKUP])),
        (
            "other",
            steady(Source { engine: "MariaDB".into(), method: "live, io".into(), ..source(3) }, &[LOOKUP]),
        ),
    ]);
    let found = diff(&folder, "a b");
    let line = |it: &Value| ["name", "a", "b"].map(|field| it[field].as_str().unwrap()).join("|");
    assert_eq!(
        items(&found["differences"]).iter().map(line).collect::<Vec<_>>(),
        [
            "version|16.1|17.5",
            "kernel|4.1|4.14",
            "CPUs|4|8",
            "clock source|tsc|xen",
            "mitigation meltdown|Vulnerable|Mitigation: PTI"
        ]
    );
    assert_eq!((&found["unknown"], &found["caveats"]), (&json!([]), &json!([])));
    let found = diff(&folder, "a other");
    assert_eq!(found["unknown"], json!(["kernel", "clock source", "mitigations"]));
    ["engines differ", "not all taken in the same way"]
        .iter()
        .for_each(|it| assert_says(&found["caveats"], it));
}

#[test]
fn layers_sum_to_the_change_and_the_graph_is_of_stacks_where_both_sides_have_them() {
    let mut slower = encrypted("odd");
    let path = LayerPath { layer: Layer::Compression, part: None };
    for second in 0..4 {
        let scan = subject(1, 1, 0);
        slower.second(second).time(key(Call, scan, OnCpu), 505).counter(scan, Metric::CpuSamples(path), 50);
    }
    let files =
        [("a", capture(&encrypted("odd"))), ("b", capture(&slower)), ("bare", steady(source(2), &[SUM]))];
    let folder = folder(&files);
    let found = diff(&folder, "a b");
    assert_eq!(found["layers"][0]["name"], Layer::Compression.name());
    assert!((found["layers"][0]["change"]["value"].as_f64().unwrap() - 0.005).abs() < 1e-4);
    assert!(run(&folder, "a b --format html").result().contains("kcbz_encdec_tbsblk"));
    let page = run(&folder, "a bare --format html");
    assert!(
        !page.result().contains("kcbz_encdec_tbsblk")
            && page.result().contains("Profile rows and their parts")
    );
    assert_eq!(diff(&folder, "a bare")["layers"], json!([]));
}

#[test]
fn other_tools_stacks_compare_by_share() {
    let stacks = |inner: u32| format!("main;parse 30\nmain;run;inner {inner}\nmain;run 20\n").into_bytes();
    let script = profiles::script().into_bytes();
    let folder =
        folder(&[("a", stacks(50)), ("b", stacks(150)), ("c", steady(source(1), &[SUM])), ("d", script)]);
    let found = diff(&folder, "a b");
    assert_eq!((&found["basis"], &found["verdict"]), (&json!("share"), &json!("untested")));
    assert_near(&named(&found["profile"], "inner")["change"]["value"], 0.25);
    assert!(text(&folder, "a b").contains("+25.0%"));
    assert_near(&diff(&folder, "d d")["time"]["relative"]["value"], 0.0);
    run(&folder, "a b --fail-over 10").assert_refused(2, &["only shares"]);
    run(&folder, "a c").assert_refused(2, &["another tool's stacks", "of one kind"]);
}

#[test]
fn text_from_a_capture_stays_text() {
    let mut odd = recording(source(2), 10, |_| vec![(3, 10, 50, 0, 10)]);
    for record in &mut odd.records {
        if let Record::Entity(entity) = record
            && let Entity::Statement(statement) = &mut **entity
        {
            statement.text = "SELECT \x1b[2J</script>\u{202e}".into();
        }
    }
    let folder = folder(&[("a", steady(source(1), &[LOOKUP])), ("b", capture(&odd))]);
    for format in ["text", "json", "html"] {
        let run = run(&folder, &format!("a b --format {format}"));
        assert!(run.result().contains("[2J") && !run.result().contains(['\x1b', '\u{202e}']), "{format}");
        assert!(format != "html" || run.result().matches("</script>").count() == 2);
    }
}

#[test]
fn an_idle_side_compares_by_load() {
    let folder = pair(&[(1, 0, 0, 0, 0)], &[LOOKUP]);
    let found = diff(&folder, "a b");
    assert_eq!((&found["basis"], &found["time"]["relative"]), (&json!("second"), &Value::Null));
    assert!(!text(&folder, "a b").contains("NaN") && !text(&folder, "b a").contains("NaN"));
}
