//! AWR and Statspack reports give the figures that they print.

use serde_json::{Value, json};

use super::{find, fixture, items, report, warns};

/// Each row's name and milliseconds.
fn rows(list: &Value) -> Vec<(&str, i64)> {
    super::rows(list).into_iter().map(|(name, microseconds)| (name, microseconds / 1000)).collect()
}

#[test]
fn a_text_report_with_changing_units_cut_names_and_an_overflow() {
    let report = report(fixture("awr-19c.txt"));
    assert_eq!(report["warnings"], json!([]));
    let profile = [
        ("db file sequential read", 1_191_000),
        ("CPU", 720_400),
        ("log file sync", 294_000),
        ("enq: TX - row lock contention", 105_700),
        ("Unaccounted", 49_100),
        ("direct path read", 40_000),
        ("latch: redo allocation retry x", 300),
    ];
    assert_eq!((rows(&report["profile"]), &report["db_time_s"]), (profile.to_vec(), &json!(2400.5)));
    assert_eq!(find(&report["profile"], "name", "direct path")["estimated"], true);
    assert_eq!(find(&report["profile"], "name", "enq")["class"], "Application");
    assert_eq!(
        rows(&report["idle"]),
        [("SQL*Net message from client", 54_000_000), ("made-up idle timer", 3_600_000)]
    );
    assert_eq!(rows(&report["background"])[1..], [("log file parallel write", 171_000), ("CPU", 37_900)]);
    let source = &report["sources"][0];
    assert_eq!(
        (&source["instance"], &source["cpus"], &report["to"]),
        (&json!("shop1, container SALES"), &json!(8), &json!("2024-03-05T10:10:00"))
    );

    let [first, second] = [0, 1].map(|at| &report["statements"][at]);
    assert!(
        first["text"].as_str().unwrap().ends_with("o.customer_id where o.placed > :since and c.country = ?")
    );
    assert_eq!(
        (&first["sql_id"], &first["executions"], &first["truncated"]),
        (&json!("8k2m4n6p8q0r2"), &json!(50_000), &json!(false))
    );
    assert_eq!(
        rows(&first["profile"]),
        [("User I/O waits", 1_144_000), ("CPU", 130_000), ("Unaccounted", 26_000)]
    );
    assert_eq!((&second["seconds"], &second["truncated"]), (&json!(120.0), &json!(true)));

    let buckets: Vec<_> = items(&report["waits"][0]["histogram"])
        .map(|it| (it["to_s"].as_f64().unwrap(), it["count"].as_u64().unwrap()))
        .collect();
    assert_eq!(buckets, [(256e-6, 640_000), (512e-6, 2_240_000), (1e-3, 192_000), (2e-3, 128_000)]);
    assert_eq!(find(&report["statistics"], "name", "Logical read")["value"], 81_234.5);
    let findings: Vec<_> = items(&report["findings"])
        .map(|it| (it["kind"].as_str().unwrap(), it["seconds"].as_f64().unwrap()))
        .collect();
    assert_eq!(findings, [("disk-read", 1231.0), ("parse", 400.0)]);
}

#[test]
fn a_cluster_s_page_in_another_locale() {
    let report = report(fixture("awr-rac-german.html"));
    assert_eq!(
        rows(&report["profile"]),
        [("gc buffer busy acquire", 5_500_000), ("CPU", 3_000_500), ("Unaccounted", 500_250)]
    );
    assert_eq!(
        (&report["from"], &report["cpus"], &report["warnings"]),
        (&json!("2024-03-05T11:00:00"), &json!(16), &json!([]))
    );
    let statement = &report["statements"][0];
    assert_eq!(statement["example"], "insert into audit_log values (seq.nextval, 'a<b', :who)");
    assert_eq!(
        (&statement["seconds"], &statement["executions"], &statement["buffers_read"]),
        (&json!(8000.0), &json!(40_000), &json!(1200))
    );
}

#[test]
fn before_11g_the_background_is_taken_off_the_events() {
    let report = report(fixture("statspack-10g.txt"));
    let profile = [
        ("db file scattered read", 600_000),
        ("CPU", 395_500),
        ("SQL*Net more data from dblink", 30_000),
        ("Unaccounted", 24_500),
    ];
    assert_eq!(rows(&report["profile"]), profile);
    assert_eq!(
        rows(&report["background"]),
        [("log file parallel write", 45_000), ("db file scattered read", 10_000)]
    );
    assert_eq!(
        (&report["sources"][0]["method"], &report["sources"][0]["host"]),
        (&json!("Statspack report"), &json!("db0"))
    );
}

#[test]
fn a_tablespace_is_named_on_the_line_above_its_figures() {
    let report = report(fixture("statspack-10g.txt"));
    let value = |name| find(&report["statistics"], "name", name)["value"].as_f64();
    assert_eq!(
        ["ORDERS, reads", "ORDERS, writes", "SYSTEM, reads", "SYSTEM, each read"].map(value),
        [60_400.0, 2_700.0, 600.0, 0.0045].map(Some)
    );
}

#[test]
fn a_pasted_table_alone_gives_a_profile_and_says_what_is_inferred() {
    let whole = fixture("awr-19c.txt");
    let table = &whole[whole.find("Event     ").unwrap()..whole.find("enq: TX").unwrap()];
    let from_browser = "Event\tWaits\tTotal Wait Time (sec)\tAvg Wait\t% DB time\tWait Class\n\
                        db file sequential read\t3,200,000\t1.2K\t372.31us\t49.6\tUser I/O\nDB CPU\t\t720.4\t\t30.0\t\n";
    for paste in [format!("Hello,\n\nsee this:\n\n{table}\n2 Comments\n"), from_browser.to_owned()] {
        let report = report(paste);
        assert_eq!(rows(&report["profile"])[..2], [("db file sequential read", 1_200_000), ("CPU", 720_400)]);
        assert!((report["db_time_s"].as_f64().unwrap() - 1200.0 / 0.496).abs() < 1e-6);
        assert!(
            warns(&report, "inferred")
                && report["duration_s"].is_null()
                && report["average_active_sessions"].is_null()
        );
    }
}

#[test]
fn a_report_cut_at_any_byte_shows_no_wrong_figure() {
    for name in ["awr-19c.txt", "awr-rac-german.html"] {
        let (whole, folder) = (fixture(name), crate::program::Folder::new());
        let truth = report(&whole);
        for length in (1..whole.len() - 40).step_by(23) {
            std::fs::write(folder.path("input"), &whole.as_bytes()[..length]).unwrap();
            let run = folder.run(&["report", "--format=json", "input"]);
            if run.code == Some(1) {
                continue;
            }
            let cut = run.json();
            assert!(warns(&cut, "only a part"), "{name} {length}");
            for (row, milliseconds) in
                rows(&cut["profile"]).into_iter().filter(|(row, _)| *row != "Unaccounted")
            {
                let (_, right) =
                    rows(&truth["profile"]).into_iter().find(|(known, _)| *known == row).unwrap_or((row, -1));
                assert!((milliseconds - right).abs() <= right / 100, "{name} {length}: {row}");
            }
        }
    }
}

#[test]
fn times_that_overflowed_come_from_their_share_of_db_time() {
    let report = report(fixture("awr-19c.txt").replace("  1,300.0  ", "  #######  "));
    let top = &report["statements"][0];
    assert_eq!(
        (&top["sql_id"], super::microseconds(&top["seconds"]) / 10_000_000),
        (&"8k2m4n6p8q0r2".into(), 130)
    );
}
