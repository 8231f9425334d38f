//! Many traces at once, and the filters that trcsess has.

use std::fs;

use super::tracer::Tracer;
use super::{find, fixture, microseconds, warns};
use crate::program::Folder;

/// Each part has a DB time of its own power of two, in milliseconds.
fn folder() -> Folder {
    let part = |tracer: &mut Tracer, markers: &[(&str, &str)], milliseconds: u64| {
        markers.iter().for_each(|(key, value)| tracer.line(format_args!("*** {key}:({value})")));
        tracer.statement(1, &format!("select {milliseconds} from dual"));
        tracer.call("EXEC", 1, milliseconds * 1000, 0, |_| {});
    };
    let (mut early, mut late) = (Tracer::new(20, 0), Tracer::new(10, 30));
    part(&mut early, &[("SERVICE NAME", "web"), ("MODULE NAME", "cart"), ("CLIENT ID", "zoe")], 1);
    part(&mut early, &[("ACTION NAME", "pay")], 2);
    part(&mut early, &[("CLIENT ID", "")], 4);
    part(&mut late, &[("SERVICE NAME", "batch"), ("MODULE NAME", "cart")], 8);
    part(&mut late, &[("SESSION ID", "10.8"), ("MODULE NAME", "load")], 16);
    let folder = Folder::new();
    fs::create_dir(folder.path("traces")).unwrap();
    let alert = "Thread 1 advanced to log sequence 7\n";
    for (name, content) in [
        ("a.trc", &late.text[..]),
        ("b.trc", &early.text),
        ("copy.trc", &early.text),
        ("alert.log", alert),
        ("a.trm", "@1"),
    ] {
        fs::write(folder.path("traces").join(name), content).unwrap();
    }
    folder
}

#[test]
fn a_folder_is_summed_and_what_is_skipped_is_named() {
    let report = folder().run(&["report", "--format=json", "traces"]).json();
    assert_eq!(microseconds(&report["db_time_s"]), 31_000);
    assert_eq!(find(&report["statements"], "text", "dual")["variants"], 5);
    assert!(
        warns(&report, "alert.log: it looks like an Oracle alert log")
            && warns(&report, "copy.trc: another file")
    );
    assert_eq!(report["warnings"].as_array().unwrap().len(), 2);
}

#[test]
fn filters_choose_as_trcsess_does() {
    let folder = folder();
    for (flags, milliseconds) in [
        ("--session 10", 24),
        ("--session 10.8", 16),
        ("--service web", 7),
        ("--module cart", 15),
        ("--module cart --service batch", 8),
        ("--action pay", 6),
        ("--client-id zoe", 3),
        ("--from 10:15", 24),
        ("--to 5m", 7),
    ] {
        let flags: Vec<_> = flags.split(' ').collect();
        let report = folder.run(&[&["report", "--format=json", "traces"], &flags[..]].concat()).json();
        assert_eq!(microseconds(&report["db_time_s"]), milliseconds * 1000, "{flags:?}");
    }
    folder.run(&["report", "traces", "--session=10.9"]).assert_refused(2, &["10.7, 10.8, 20.7"]);
    folder.run(&["report", "traces", "--user=app"]).assert_refused(2, &["does not divide its time by user"]);
}

#[test]
fn a_folder_of_reports_is_a_timeline() {
    let folder = Folder::new();
    for (name, from, to) in
        [("b", "10:00:00", "10:10:00"), ("a", "10:10:00", "10:20:00"), ("c", "10:40:00", "10:50:00")]
    {
        let report = fixture("awr-19c.txt").replace("10:10:00", to).replace("10:00:00", from);
        fs::write(folder.path(name), if name == "c" { report.replace("2,400.5", "2,500.5") } else { report })
            .unwrap();
    }
    let report = folder.run(&["report", "--format=json", "."]).json();
    let periods: Vec<_> = super::items(&report["periods"])
        .map(|it| (it["from"].as_str().unwrap(), it["db_time_s"].as_f64().unwrap()))
        .collect();
    assert_eq!(
        periods,
        [("2024-03-05T10:00:00", 2400.5), ("2024-03-05T10:10:00", 2400.5), ("2024-03-05T10:40:00", 2500.5)]
    );
    assert_eq!(
        (&report["duration_s"], &find(&report["statistics"], "name", "Parses")["value"]),
        (&1800.0.into(), &410.0.into())
    );
    let page = crate::shown::page_data(folder.run(&["report", "--format=html", "."]).result());
    assert_eq!(page["timeline"]["covered_s"], serde_json::json!([600.0, 600.0, 0.0, 0.0, 600.0]));
    assert_eq!(folder.run(&["report", "--format=json", ".", "--from=10:30"]).json()["db_time_s"], 2500.5);
}
