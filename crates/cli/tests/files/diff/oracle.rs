//! Traces and AWR reports.

use serde_json::json;

use super::*;
use crate::oracle::{fixture, tracer::Tracer};

/// Robert Lockard's scans of a plain table, of an encrypted tablespace and of an encrypted column: the fetch's
/// microseconds, blocks read and blocks visited.
const SCANS: [(u64, u64, u64); 3] =
    [(188_182, 3113, 6199), (1_567_559, 3095, 3099), (19_848_382, 14_178, 14_181)];

/// As he printed them: the end of one fetch that reports no CPU, with no statement and no execution.
fn scan(cursor: usize) -> Vec<u8> {
    let ((elapsed, read, visited), end) = (SCANS[cursor], 1_436_288_000_000_000u64);
    let wait = |left: u64| {
        let time = end - left * 500;
        format!(
            "WAIT #{cursor}1: nam='direct path read' ela= 45 file number=7 first dba=8 block cnt=8 obj#=9 tim={time}\n"
        )
    };
    let fetch = format!(
        "FETCH #{cursor}1:c=0,e={elapsed},p={read},cr={visited},cu=0,mis=0,r=1,dep=0,og=1,plh=1,tim={end}\n"
    );
    ((1..20).rev().map(wait).collect::<String>() + &fetch).into_bytes()
}

pub(super) fn assert_growth_is_unaccounted(traces: [Vec<u8>; 3]) {
    let folder = folder(&["0", "1", "2"].into_iter().zip(traces).collect::<Vec<_>>());
    for (a, b) in [(0, 1), (1, 2), (0, 2)] {
        let found = diff(&folder, &format!("{a} {b}"));
        let growth = (SCANS[b].0 - SCANS[a].0) as f64 / 1e6;
        assert_eq!(found["profile"][0]["name"], "Unaccounted");
        assert!((found["profile"][0]["change"]["value"].as_f64().unwrap() - growth).abs() < 0.001);
        assert!(items(&found["profile"]).iter().all(|row| row["name"] != "CPU"));
        assert_near(&found["blocks"]["b"], SCANS[b].2 as f64);
        assert_eq!((&found["verdict"], &found["executions_per_s"]), (&json!("untested"), &Value::Null));
        assert_says(&found["summary"], "growth is in Unaccounted");
        assert_says(&found["warnings"], "CPU was not reported");
    }
}

#[test]
fn the_growth_across_lockards_three_traces_is_unaccounted() {
    assert_growth_is_unaccounted([0, 1, 2].map(scan));
}

#[test]
fn more_recursive_calls_slow_their_caller_and_a_folder_of_traces_is_one_run() {
    let trace = |sid, inner: u64| {
        let mut tracer = Tracer::new(sid, 0);
        tracer.statement(1, "begin settle; end;");
        tracer.call("EXEC", 1, 1000, 1, |it| {
            it.statement(2, "select total from orders");
            (0..inner).for_each(|_| it.call("EXEC", 2, 100, 1, |_| {}));
        });
        tracer.text.into_bytes()
    };
    let found = diff(&folder(&[("a/1", trace(1, 10)), ("a/2", trace(2, 10)), ("b", trace(3, 40))]), "a b");
    assert_eq!((&found["a"]["runs"], &found["a"]["executions"]), (&json!(1), &json!(2)));
    assert_near(&found["same_statements"]["relative"]["value"], 1.5);
    assert_eq!(found["factors"][0]["name"], "Blocks per execution");
    assert_near(&named(&found["statements"], "select total from orders")["split"]["executions"], 0.003);
}

#[test]
fn awr_reports_have_a_remainder_unlisted_statements_and_startup_times() {
    let before = fixture("awr-19c.txt").replace(
        "           Transactions:",
        "         Executes (SQL):           1,000.0               3.0\n           Transactions:",
    );
    let after = (before.replace("01-Mar-24 06:00", "04-Mar-24 06:00").replace("05-Mar-24", "06-Mar-24"))
        .replace("1,000.0               3.0", "  500.0               3.0")
        .replace("1a3b5c7d9f1g3", "9z9z9z9z9z9z9");
    let folder = folder(&[("a", before.into_bytes()), ("b", after.into_bytes())]);
    let found = diff(&folder, "a b");
    assert_near(&found["time"]["a"], 2400.5 / 600_000.0);
    assert_near(&found["executions_per_s"]["b"], 500.0);
    assert_says(&found["caveats"], "restart is confounded");
    assert_eq!(diff(&folder, "a a")["reboot_is_confounded"], false);
    assert_near(&named(&found["statements"], "(the rest of DB time)")["a"], 1100.5 / 600_000.0);
    let unlisted = items(&found["statements"]).iter().filter(|it| it["presence"] == "unlisted");
    let known: Vec<_> = unlisted.map(|it| ["a", "b", "change"].map(|field| !it[field].is_null())).collect();
    assert_eq!(known, [[false, true, false], [true, false, false]]);
    assert!(text(&folder, "a b").contains("signed"));
}
