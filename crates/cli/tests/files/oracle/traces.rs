//! The accounting of a SQL trace, and what is told of each statement.

use serde_json::json;

use super::tracer::{CLIENT, READ, Tracer};
use super::{find, fixture, items, microseconds, report, report_with, rows, warns};
use crate::program::Folder;

#[test]
fn every_kind_of_line_is_counted_once() {
    let report = report(fixture("every-line.trc"));
    assert_eq!(report["warnings"], json!([]));
    let profile = [
        ("enq: TX - row lock contention", 200_000),
        ("CPU", 400 + 500 + 2300 + 400 + 2000 + 1000),
        ("log file sync", 4000),
        (READ, 3000),
        ("Unaccounted", 600 + 200),
        ("direct path read", 600),
    ];
    assert_eq!(rows(&report["profile"]), profile);
    assert_eq!(rows(&report["idle"]), [(CLIENT, 9000)]);
    assert_eq!([&report["span_s"], &report["duration_s"]].map(microseconds), [224_000; 2]);
    assert_eq!(report["from"], "2024-03-05T09:59:59.999+01:00");

    let statement = |part| find(&report["statements"], "text", part);
    let times = |part| [&statement(part)["seconds"], &statement(part)["inclusive_s"]].map(microseconds);
    assert_eq!(["settle", "update", "obj$"].map(times), [[5500, 210_000], [201_200, 204_500], [3300, 3300]]);
    assert_eq!(
        ["cursor #9", "LOBREAD", "SALES.PING", "notes"].map(|part| times(part)[0]),
        [1000, 1000, 1000, 2000]
    );
    assert_eq!(report["call_tree"][0]["children"][0]["children"][0]["id"], statement("obj$")["id"]);
    assert_eq!(statement("notes")["errors"], json!([{ "code": "ORA-00001", "count": 1, "first_line": 62 }]));
    assert_eq!(statement("nope")["errors"][0]["code"], "ORA-00942");

    let execute = find(&statement("update")["calls"], "call", "execute");
    assert_eq!(
        ["count", "disk", "query", "current", "rows", "misses"].map(|it| execute[it].as_i64().unwrap()),
        [1, 0, 4, 2, 1, 1]
    );
    let plan = &statement("update")["plans"][0];
    assert_eq!(
        (&plan["hash"], &plan["steps"][1]["depth"], &plan["steps"][1]["rows"]),
        (&json!(22), &json!(1), &json!(1))
    );
    assert_eq!(microseconds(&plan["steps"][0]["seconds"]), 201_000);
    let read = &statement("obj$")["waits"][0];
    assert_eq!(read["segments"], json!([{ "file": 1, "object": 18, "count": 1, "seconds": 0.003 }]));
    assert_eq!(read["histogram"], json!([{ "from_s": 0.002048, "to_s": 0.004096, "count": 1 }]));
    let slowest = &report["slow_calls"][0];
    assert_eq!((&slowest["line"], &slowest["binds"]), (&json!(47), &json!(["\"Müller\""])));
}

#[test]
fn a_trace_of_9i_has_no_ids_and_no_times_on_its_waits() {
    let report = report(fixture("9i.trc"));
    assert_eq!(
        rows(&report["profile"]),
        [("CPU", 10_000), ("db file scattered read", 8000), ("Unaccounted", 5000)]
    );
    assert_eq!(rows(&report["idle"]), [(CLIENT, 5000)]);
    assert_eq!(report["statements"][0]["sql_id"], "a5ks9fhw2v9s1");
    assert_eq!(report["statements"][0]["plans"][0]["steps"][0]["disk"], 4);
    assert_eq!(report["sessions"][0]["application"], "SQL*Plus");
    assert_eq!(report["from"], "2005-06-01T08:59:59.999");
}

fn descend(tracer: &mut Tracer, depth: u64, deepest: u64) {
    tracer.statement(depth + 1, &format!("begin level_{}; end;", depth % 3));
    tracer.call("EXEC", depth + 1, 1000, 1, |tracer| {
        tracer.wait(depth + 1, READ, 500);
        if depth < deepest {
            descend(tracer, depth + 1, deepest);
        }
    });
}

#[test]
fn recursion_of_any_depth_counts_nothing_twice() {
    let mut tracer = Tracer::new(1, 0);
    descend(&mut tracer, 0, 59);
    let report = report(&tracer.text);
    assert_eq!(rows(&report["profile"]), [("CPU", 60_000), (READ, 30_000)]);
    assert!(
        items(&report["statements"])
            .all(|it| microseconds(&it["seconds"]) == 30_000 && it["executions"] == 20)
    );
    assert_eq!(microseconds(&report["call_tree"][0]["inclusive_s"]), 90_000);
}

#[test]
fn the_slowest_executions_have_their_own_binds_and_literals_are_grouped() {
    let mut tracer = Tracer::new(1, 0);
    for round in 0..40 {
        let sql = format!("select total from orders where shop = {} and id = :1", round % 8);
        tracer.query(
            5,
            &sql,
            &round.to_string(),
            [(17, 9), (3, 7), (29, 5)].iter().find(|it| it.0 == round).map_or(1, |it| it.1),
        );
    }
    let report = report(&tracer.text);
    let statement = &report["statements"][0];
    assert_eq!(
        (&statement["variants"], &statement["executions"], &statement["rows"]),
        (&json!(8), &json!(40), &json!(40))
    );
    assert_eq!(
        (&statement["plans"][0]["captures"], &statement["plans"][0]["steps"][0]["rows"]),
        (&json!(40), &json!(40))
    );
    let slowest: Vec<_> = items(&report["slow_calls"])
        .map(|call| (call["binds"][0].as_str().unwrap(), microseconds(&call["seconds"])))
        .collect();
    assert_eq!(slowest, [("17", 5500), ("3", 4500), ("29", 3500)]);
    let line = report["slow_calls"][0]["line"].as_u64().unwrap() as usize;
    let lines: Vec<_> = tracer.text.lines().collect();
    assert!(lines[line - 1].starts_with("EXEC #5:") && lines[line - 2].ends_with("value=17"));
}

#[test]
fn overlap_of_cpu_and_waits_is_negative_and_explained() {
    let report = report(
        "WAIT #1: nam='direct path read' ela= 800 file number=1 first dba=1 block cnt=1 obj#=1 tim=9000900\n\
         FETCH #1:c=700,e=1000,p=1,cr=1,cu=0,mis=0,r=1,dep=0,og=1,plh=1,tim=9001000\n",
    );
    assert_eq!(rows(&report["profile"]), [("direct path read", 800), ("CPU", 700), ("Unaccounted", -500)]);
    assert!(report["notes"][0].as_str().unwrap().contains("overlap"));
}

#[test]
fn redacting_leaves_no_literal_or_bind_in_any_format() {
    let folder = Folder::with("trace", fixture("every-line.trc"));
    std::fs::write(folder.path("awr"), fixture("awr-19c.txt")).unwrap();
    for (file, format, secrets) in [
        ("trace", "text", &["café crème", "Müller"][..]),
        ("trace", "json", &["café crème", "Müller"]),
        ("trace", "html", &["café crème", "Müller"]),
        ("trace", "tkprof", &["café crème"]),
        ("awr", "json", &["'NL'"]),
    ] {
        let [open, redacted] = [&[][..], &["--redact"]]
            .map(|flag| folder.run(&[&["report", file, "--format", format], flag].concat()));
        for secret in secrets {
            assert!(
                open.result().contains(secret) && !redacted.result().contains(secret),
                "{format}: {secret}"
            );
        }
    }
}

#[test]
fn a_trace_that_is_cut_or_has_a_gap_is_read_as_far_as_it_goes() {
    let mut tracer = Tracer::new(1, 0);
    tracer.query(1, "select 1 from dual", "1", 2);
    let whole = tracer.text.clone();
    for (ending, warning) in [
        ("FETCH #1:c=700,e=17", "cut off in the middle"),
        ("\n*** DUMP FILE SIZE IS LIMITED TO 5242880 BYTES ***\n", "size limit"),
        (
            "FETCH what?\nCLOSE #1:c=0,e=0,dep=0,type=0,tim=8000000002300\n",
            &format!("not understood: 1. The first is line {}.", whole.lines().count() + 1),
        ),
    ] {
        let report = report(whole.clone() + ending);
        assert!(
            warns(&report, warning) && microseconds(&report["db_time_s"]) == 2000,
            "{}",
            report["warnings"]
        );
    }
    tracer.now += 9_000_000;
    tracer.query(1, "select 1 from dual", "1", 2);
    let report = report(&tracer.text);
    assert!(
        warns(&report, "Gaps of over a second")
            && !items(&report["findings"]).any(|it| it["kind"] == "client")
    );
    assert_eq!([&report["db_time_s"], &report["idle_s"]].map(microseconds), [4000, 9_000_600]);
}

#[test]
fn a_trace_cut_at_any_byte_never_shows_more_than_the_whole() {
    let whole = fixture("every-line.trc").into_bytes();
    let folder = Folder::new();
    for length in (1..whole.len()).step_by(13) {
        std::fs::write(folder.path("input"), &whole[..length]).unwrap();
        let run = folder.run(&["report", "--format=json", "input"]);
        assert!(run.code == Some(1) || microseconds(&run.json()["span_s"]) <= 224_000, "{length}: {run:?}");
    }
}

#[test]
fn lookalikes_are_named_and_limits_are_stated() {
    let header = Tracer::new(1, 0).text;
    let call = "EXEC #1:c=1,e=1,p=0,cr=0,cu=0,mis=0,r=0,dep=0,og=1,plh=0,tim=900\n";
    for (content, phrase) in [
        (
            format!("{header}Registered qb: SEL$1 0x1 (PARSER)\nPARAMETERS USED BY THE OPTIMIZER\n"),
            "an optimizer trace",
        ),
        (header.clone(), "no calls or waits"),
        (
            "2024-03-05T10:00:00.1+01:00\nThread 1 advanced to log sequence 7 (LGWR switch)\n".to_owned(),
            "an Oracle alert log",
        ),
        (
            Folder::with("in", fixture("9i.trc")).run(&["report", "--format=tkprof", "in"]).stdout,
            "a tkprof report",
        ),
        (call.replace("dep=0", "dep=251"), "recursive depth of over 250"),
        (format!("{call}{}", "x".repeat(17 << 20)), "a line of over 16 MiB"),
    ] {
        Folder::with("input", content).run(&["report", "input"]).assert_refused(1, &[phrase]);
    }
}

#[test]
fn statements_past_the_limit_keep_their_time() {
    let mut tracer = Tracer::new(1, 0);
    (0..6000).for_each(|round| tracer.query(round, &format!("select 1 from table_{round}"), "1", 0));
    tracer.statement(1, "select 1 from late_and_slow");
    tracer.call("EXEC", 1, 900_000, 0, |_| {});
    let report = report_with(&tracer.text, &["--redact"]);
    assert!(warns(&report, "too many different statements"));
    assert_eq!(microseconds(&report["db_time_s"]), 6_900_000);
    assert_eq!(microseconds(&find(&report["statements"], "text", "late_and_slow")["seconds"]), 900_000);
}

#[test]
fn a_bind_value_that_imitates_a_call_is_no_call() {
    let mut tracer = Tracer::new(1, 0);
    tracer.statement(1, "insert into log values (:1)");
    let value =
        "x\nEXEC #1:c=9000000,e=9000000,p=0,cr=0,cu=0,mis=0,r=1,dep=0,og=1,plh=1,tim=8000000000000\ny";
    tracer.line(format_args!(
        "BINDS #1:\n Bind#0\n  kxsbbbfp=7f  bln=128  avl={}  flg=05\n  value=\"{value}\"",
        value.len()
    ));
    tracer.call("EXEC", 1, 1000, 1, |_| {});
    assert_eq!(rows(&report(&tracer.text)["profile"]), [("CPU", 1000)]);
}

#[test]
fn a_trace_that_ends_inside_a_call_says_so() {
    let mut tracer = Tracer::new(1, 0);
    tracer.statement(1, "select * from orders");
    tracer.call("EXEC", 1, 100, 0, |_| {});
    assert!(!warns(&report(&tracer.text), "ends inside a call"));
    (0..100).for_each(|_| tracer.wait(1, READ, 5000));
    assert!(warns(&report(&tracer.text), "ends inside a call"));
}

#[test]
fn waits_of_9i_after_the_last_call_lengthen_the_span() {
    let report = report(
        "EXEC #1:c=500,e=500,p=0,cr=0,cu=0,mis=0,r=1,dep=0,og=1,tim=5001000110\n\
         WAIT #1: nam='log file sync' ela= 2000 p1=1 p2=2 p3=1\n\
         WAIT #1: nam='SQL*Net message from client' ela= 200 p1=1 p2=2 p3=1\n",
    );
    assert_eq!(rows(&report["idle"]), [(CLIENT, 200)]);
}

#[test]
fn a_trace_beside_its_copy_in_the_output_of_trcsess_gets_a_warning() {
    let mut tracer = Tracer::new(1, 0);
    tracer.statement(1, "select * from orders");
    tracer.call("EXEC", 1, 100, 0, |_| {});
    let folder = Folder::with("own.trc", &tracer.text);
    std::fs::write(folder.path("merged.trc"), &tracer.text[tracer.text.find("***").unwrap()..]).unwrap();
    assert!(warns(
        &folder.run(&["report", "--format=json", "own.trc", "merged.trc"]).json(),
        "counted twice"
    ));
}
