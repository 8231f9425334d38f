//! `trace` and `disk` on captures.

use serde_json::{Value, json};
use waitscope_model::*;

use crate::inputs::capture;
use crate::program::{Folder, Run};
use crate::recording::*;

const STORED: &[u8] = include_bytes!("../../../../testdata/captures/v1-full.wsc");
const HOSTILE: &str = "a\x1b[2Jb\u{202e}";

fn event(from: u64, to: u64, subject: Subject, act: Act, children: Vec<Event>) -> Event {
    let interval = Interval::new(START + from * MILLISECOND, START + to * MILLISECOND);
    Event { children, ..Event::new(interval, subject, act) }
}

/// A statement that reads one block from `device` in `millis`, a tenth of which it queues.
fn read(session: u32, from: u64, millis: u64, device: &str) -> Record {
    let (own, waiting, to) = (subject(session, session, 0), subject(session, session, 1), from + millis);
    let request = BlockRequest {
        device: device.into(),
        model: Some("ACME".into()),
        through: Vec::new(),
        operation: Operation::Read,
        sector: 2048,
        bytes: 8192,
        issued: Some(START + from * MILLISECOND + millis * MILLISECOND / 10),
        failed: false,
        is_journal: false,
        is_repeat: false,
    };
    let call = SystemCall {
        name: "pread64".into(),
        operation: Some(Operation::Read),
        file: Some(HOSTILE.into()),
        offset: Some(0),
        bytes: Some(8192),
        result: 8192,
        slept: true,
        ..SystemCall::default()
    };
    let miss = LogicalIo {
        relation: HOSTILE.into(),
        fork: "main".into(),
        block: 0,
        access: Access::Miss,
        address: None,
    };
    let outward = [
        (waiting, Act::SystemCall(call)),
        (waiting, Act::Wait),
        (own, Act::Logical(miss)),
        (own, Act::Statement(Execution::default())),
    ];
    let innermost = event(from, to, waiting, Act::Block(request), Vec::new());
    Record::Event(Box::new(
        outward
            .into_iter()
            .fold(innermost, |child, (subject, act)| event(from, to, subject, act, vec![child])),
    ))
}

/// Session 1 reads for 10 and for 20 ms from sda, and session 2 for 700 ms from sdb. Then 5 events are lost.
fn run(arguments: &[&str]) -> Run {
    let mut recording = Recording::new(live_source());
    recording.session(session(1, "app", HOSTILE)).session(session(2, "batch", "cron"));
    recording
        .statement(statement(1, "SELECT note FROM orders"))
        .statement(statement(2, &format!("TABLE {HOSTILE}")));
    recording
        .label(1, "IO", "DataFileRead", WaitKind::Read)
        .time(key(Work::Call, subject(1, 1, 1), State::Blocked), 30);
    recording.push(read(1, 0, 10, "sda")).push(read(1, 100, 20, "sda")).push(read(2, 200, 700, "sdb"));
    recording.push(Record::Event(Box::new(event(900, 950, subject(1, 0, 0), Act::Gap(5), Vec::new()))));
    recording.loss(LossKind::EventsDropped, 5, None);
    Folder::with("in.wsc", capture(&recording)).run(&[arguments, &["in.wsc"]].concat())
}

pub fn lines(run: &Run) -> Vec<Value> {
    run.result().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn layers(flags: &[&str]) -> String {
    let lines = lines(&run(&[&["trace", "--format=jsonl"], flags].concat()));
    lines
        .iter()
        .map(|line| format!("{}{}", line["layer"].as_str().unwrap(), line["depth"]))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn filters_keep_the_nesting_and_never_hide_a_gap() {
    let whole = "statement0 logical1 wait2 syscall3 block4";
    assert_eq!(layers(&[]), format!("{whole} {whole} {whole} gap0"));
    assert_eq!(layers(&["--min-duration=15ms"]), format!("{whole} {whole} gap0"));
    assert_eq!(layers(&["--statement=orders", "--layer=wait,block"]), "wait0 block1 wait0 block1 gap0");
    assert_eq!(layers(&["--user=batch"]), whole);
}

#[test]
fn text_is_nested_and_spells_out_control_codes() {
    let shown = [run(&["trace"]), run(&["disk", "--histogram"])]
        .map(|run| format!("{}{}", run.result(), run.stderr))
        .concat();
    assert!(!shown.contains(['\x1b', '\u{202e}']), "{shown:?}");
    insta::assert_snapshot!(shown);
}

#[test]
fn disk_times_requests_from_their_issue_and_lists_the_slow_ones() {
    let disks = run(&["disk", "--format=json"]).json();
    let figures = |at: usize| {
        ["device", "count", "bytes", "min_s", "max_s"].map(|field| disks["devices"][at][field].clone())
    };
    assert_eq!(
        json!([figures(0), figures(1)]),
        json!([["sda", 2, 16384, 0.009, 0.018], ["sdb", 1, 8192, 0.63, 0.63]])
    );
    let [slow] = &disks["slow"].as_array().unwrap()[..] else { panic!("{disks}") };
    assert_eq!(slow["statement"], format!("TABLE {HOSTILE}"));
    assert_eq!(disks["lost_events"], 5);
}

#[test]
fn disk_s_rates_are_over_the_recorded_time_within_the_range() {
    for (flags, seconds, count) in [(&[][..], 1.0, 2), (&["--from=50ms", "--to=550ms"], 0.5, 1)] {
        let disks = run(&[&["disk", "--format=json"], flags].concat()).json();
        assert_eq!(
            [&disks["duration_s"], &disks["devices"][0]["per_second"]],
            [seconds, f64::from(count) / seconds]
        );
    }
    for command in ["trace", "disk"] {
        run(&[command, "--from=100"]).assert_refused(2, &["0.0s to 1.0s"]);
    }
}

#[test]
fn disk_tells_the_devices_of_two_hosts_apart() {
    let folder = Folder::new();
    for (id, millis) in [(1, 10), (2, 700)] {
        let mut it = Recording::new(Source { id, host: Some(format!("db{id}")), ..live_source() });
        it.session(session(1, "app", "web")).statement(statement(1, "TABLE orders"));
        it.label(1, "IO", "DataFileRead", WaitKind::Read)
            .time(key(Work::Call, subject(1, 1, 1), State::Blocked), 700);
        it.push(read(1, 0, millis, "sda"));
        std::fs::write(folder.path(&format!("db{id}")), capture(&it)).unwrap();
    }
    let disks = |flag| folder.run(&["disk", "--format=json", "db1", "db2", flag]).json();
    let longest = |disks: &Value| -> Value {
        disks["devices"].as_array().unwrap().iter().map(|it| json!([it["device"], it["max_s"]])).collect()
    };
    let both = disks("--device=sda");
    assert_eq!(longest(&both), json!([["db1:sda", 0.009], ["db2:sda", 0.63]]));
    assert_eq!(both["slow"][0]["device"], "db2:sda");
    assert_eq!(longest(&disks("--device=db1:sda")), json!([["db1:sda", 0.009]]));
}

#[test]
fn an_impossible_filter_gets_the_choices() {
    run(&["disk", "--device=sdy"]).assert_refused(2, &["sdy", "sda, sdb"]);
    run(&["trace", "--user=guest"]).assert_refused(2, &["guest", "app", "batch"]);
    for (flags, phrase) in [
        (["trace", "--layer=disk"], "syscall, async, block"),
        (["disk", "--operation=seek"], "read, write"),
        (["disk", "--size=7"], "512"),
        (["trace", "--min-duration=5"], "5ms"),
    ] {
        let refused = run(&flags);
        assert!(refused.code == Some(2) && refused.stderr.contains(phrase), "{refused:?}");
    }
}

/// It must open in every later release. If this fails, fix the reader; never write the file again.
#[test]
fn the_stored_full_capture_shows_all_its_events() {
    let lines = lines(&Folder::with("in.wsc", STORED).run(&["trace", "--format=jsonl", "in.wsc"]));
    let count = |layer| lines.iter().filter(|line| line["layer"] == layer).count();
    assert_eq!(
        ["statement", "logical", "wait", "syscall", "async", "block"].map(count),
        [3, 72, 35, 52, 15, 8]
    );
}
