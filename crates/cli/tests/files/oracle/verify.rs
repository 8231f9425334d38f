//! `report --verify`. A trace and a capture are made from one list of waits, and faults are planted in the capture's.

use serde_json::{Value, json};
use waitscope_model::*;

use super::tracer::{CLIENT, READ, Tracer};
use super::{find, fixture, items, microseconds, warns};
use crate::inputs::capture;
use crate::program::{Folder, Run};
use crate::recording::*;

const REPLY: &str = "SQL*Net message to client";
const LATCH: &str = "latch free";
const NAMES: [&str; 4] = [READ, REPLY, CLIENT, LATCH];
/// What `tim` is at the start of the recording, in microseconds, on each clock.
const MONOTONIC: u64 = START / 1000;
const EPOCH: u64 = 1_748_815_190_000_000;
const OTHER: u64 = 77_000_000_000;

/// Times are microseconds from the start of the recording.
#[derive(Clone, Copy)]
struct Wait {
    name: &'static str,
    start: u64,
    end: u64,
    values: Option<[u64; 3]>,
    object: Option<u32>,
}

/// From one second on, calls of three reads and a reply, each followed by a wait for the client.
fn work(count: usize, mut seed: u64) -> Vec<Wait> {
    let mut below = |limit: u64| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 33) % limit
    };
    let mut end = 1_000_000;
    let kinds = [(READ, 8000), (READ, 8000), (READ, 8000), (REPLY, 2), (CLIENT, 20_000)];
    let wait = |(name, usual): (&'static str, u64)| {
        let start = end + 10 + below(300);
        end = start + usual / 2 + below(usual);
        Wait {
            name,
            start,
            end,
            values: Some([7, below(99_999), 1]),
            object: (name == READ).then_some(73_001),
        }
    };
    kinds.into_iter().cycle().take(count).map(wait).collect()
}

/// Waits that nothing but their times tell apart, 4 µs long and 4 µs apart.
fn burst(count: u64) -> Vec<Wait> {
    let starts = (0..count).map(|at| 1_000_000 + 8 * at);
    starts
        .map(|start| Wait { name: LATCH, start, end: start + 4, values: Some([0; 3]), object: None })
        .collect()
}

fn lines(waits: &[Wait], origin: u64) -> String {
    let line = |&Wait { name, start, end, values, object }: &Wait| {
        let ([p1, p2, p3], object) = (values.unwrap().map(|it| it as i64), object.map_or(-1, i64::from));
        let (length, tim) = (end - start, origin + end);
        format!(
            "WAIT #1: nam='{name}' ela= {length} file#={p1} first dba={p2} p3={p3} obj#={object} tim={tim}\n"
        )
    };
    waits.iter().map(line).collect()
}

/// Of session 271.7, in process 9271.
fn trace(waits: &[Wait], origin: u64) -> String {
    Tracer::new(271, 0).text + &lines(waits, origin)
}

fn during(start: u64, end: u64) -> Interval {
    Interval::new(START + start * 1000, START + end * 1000)
}

fn oracle() -> Source {
    Source { engine: "Oracle Database".into(), method: "live, full".into(), ..live_source() }
}

fn known_as(id: u32, sid: Option<(u32, u32)>, process: u32) -> Session {
    let (pid, serial) = (sid.map_or(process, |it| it.0), sid.map(|it| it.1));
    Session { pid: Some(pid), serial, host_pid: Some(process), ..session(id, "SCOTT", "orders") }
}

/// Its probes are hit 1 µs after a wait begins, and 2 µs after it ends.
fn event(session: u32, wait: &Wait) -> Event {
    let label = NAMES.iter().position(|&name| name == wait.name).unwrap() as u32 + 1;
    let act = Act::TimedWait(WaitParameters { values: wait.values, object: wait.object });
    Event::new(during(wait.start + 1, wait.end + 2), subject(session, 0, label), act)
}

/// Session 1 has the `waits`, and session 2 others at the same time. It lasts until `end`.
fn recording_of(source: Source, sessions: [Session; 2], waits: &[Wait], end: u64) -> Recording {
    let mut recording = Recording::new(source);
    sessions.into_iter().for_each(|session| _ = recording.session(session));
    (1..).zip(NAMES).for_each(|(id, name)| _ = recording.label(id, "Other", name, WaitKind::Other));
    let others = work(100, 99).into_iter().filter(|it| it.end < end).map(|it| event(2, &it));
    for event in others.chain(waits.iter().map(|it| event(1, it))) {
        recording.push(Record::Event(Box::new(event)));
    }
    recording.now = during(end - 1000, end);
    recording.time(key(Work::Idle, subject(1, 0, 0), State::Blocked), 1);
    recording
}

fn sessions() -> [Session; 2] {
    [known_as(1, Some((271, 7)), 500), known_as(2, Some((271, 6)), 501)]
}

fn recording(waits: &[Wait]) -> Recording {
    recording_of(oracle(), sessions(), waits, waits.last().map_or(0, |it| it.end) + 9_000_000)
}

fn run(recording: &Recording, trace: &str, flags: &[&str]) -> Run {
    let folder = Folder::with("in.wsc", capture(recording));
    std::fs::write(folder.path("in.trc"), trace).unwrap();
    folder.run(&[&["report", "in.wsc", "--verify", "in.trc"], flags].concat())
}

/// The exit code must be the verdict's.
#[track_caller]
fn verify(recording: &Recording, trace: &str) -> Value {
    let run = run(recording, trace, &["--format=json"]);
    let result: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"));
    assert_eq!(run.code, Some(if result["agrees"] == true { 0 } else { 3 }));
    result
}

/// The verdict, the number of pairs, and each difference with the end of its wait.
fn outcome(result: &Value, origin: u64) -> (bool, u64, Vec<(&str, u64)>) {
    let end = |it: &Value| {
        it["trace"]["tim"].as_u64().unwrap_or_else(|| it["capture"]["tim"].as_u64().unwrap() - 2)
    };
    let differences =
        items(&result["differences"]).map(|it| (it["kind"].as_str().unwrap(), end(it) - origin));
    (result["agrees"] == true, result["waits"]["paired"].as_u64().unwrap(), differences.collect())
}

#[test]
fn a_true_capture_agrees_on_any_clock() {
    let waits = work(200, 1);
    for (origin, clock) in
        [(MONOTONIC, "monotonic"), (EPOCH, "epoch"), (OTHER, "estimated"), (MONOTONIC + 700, "estimated")]
    {
        let result = verify(&recording(&waits), &trace(&waits, origin));
        assert_eq!((outcome(&result, origin), &result["clock"]), ((true, 200, vec![]), &json!(clock)));
        let reads = find(&result["events"], "name", READ);
        let traced: u64 = waits.iter().filter(|it| it.name == READ).map(|it| it.end - it.start).sum();
        let times = [&reads["trace"]["seconds"], &reads["capture"]["seconds"], &reads["difference_s"]];
        assert_eq!(times.map(microseconds), [traced as i64, traced as i64 + 120, 120]);
        assert_eq!(
            [&reads["trace"]["count"], &reads["capture"]["count"], &result["waits"]["with_object"]],
            [120; 3]
        );
    }
}

type Fault = fn(&mut Vec<Wait>);

#[test]
fn each_planted_fault_is_found_at_its_wait() {
    let waits = work(50, 2);
    let faults: [(Fault, &str, usize, u64); 8] = [
        (|it| _ = it.remove(21), "missing", 21, 49),
        (|it| _ = it.remove(23), "missing", 23, 49),
        (|it| _ = it.remove(0), "missing", 0, 49),
        (|it| _ = it.pop(), "missing", 49, 49),
        (|it| it[23].name = CLIENT, "name", 23, 50),
        (|it| it[21].values = Some([7, 0, 1]), "parameters", 21, 50),
        (|it| it[21].object = Some(5), "parameters", 21, 50),
        (|it| it[24].object = Some(5), "parameters", 24, 50),
    ];
    for origin in [MONOTONIC, OTHER] {
        for (plant, kind, at, pairs) in faults {
            let mut captured = waits.clone();
            plant(&mut captured);
            let result = verify(&recording(&captured), &trace(&waits, origin));
            assert_eq!(outcome(&result, origin), (false, pairs, vec![(kind, waits[at].end)]));
            assert_eq!(find(&result["events"], "name", waits[at].name)["agrees"], false);
        }
    }
    let result = verify(&recording(&waits), &trace(&[&waits[..21], &waits[22..]].concat(), EPOCH));
    assert_eq!(outcome(&result, EPOCH), (false, 49, vec![("extra", waits[21].end)]));
}

#[test]
fn time_may_be_off_by_5_percent_and_errors_do_not_cancel() {
    let waits = work(200, 3);
    let agrees = |change: fn(usize, &mut Wait)| {
        let mut captured = waits.clone();
        captured.iter_mut().enumerate().for_each(|(at, wait)| change(at, wait));
        let result = verify(&recording(&captured), &trace(&waits, MONOTONIC));
        assert_eq!(result["waits"]["paired"], 200);
        (result["agrees"] == true, result["waits"]["other_length"].as_u64().unwrap())
    };
    assert_eq!(agrees(|_, it| it.start += (it.end - it.start) * 4 / 100), (true, 0));
    assert_eq!(agrees(|_, it| it.start += (it.end - it.start) * 6 / 100), (false, 160));
    assert!(
        !agrees(|at, it| it.start = if at % 2 == 0 { it.start - 900 } else { it.end.min(it.start + 900) }).0
    );
    // One late probe is listed, and is no failure.
    assert_eq!(agrees(|at, it| it.start += if at == 21 { 3000 } else { 0 }), (true, 1));
    // The replies take 2 µs.
    assert_eq!(agrees(|_, it| it.end += 18), (true, 0));
    assert_eq!(agrees(|_, it| it.end += 22), (false, 0));
}

#[test]
fn a_probe_that_is_hit_late_does_not_shift_the_pairs() {
    // The process loses the CPU for 4 ms, after Oracle has read the time at which a wait ends.
    let mut waits = burst(100);
    waits[51..].iter_mut().for_each(|it| (it.start, it.end) = (it.start + 4000, it.end + 4000));
    let mut captured = waits.clone();
    captured[50].end += 4000;
    let result = verify(&recording(&captured), &trace(&waits, MONOTONIC));
    assert_eq!(outcome(&result, MONOTONIC), (false, 100, vec![("length", waits[50].end)]));
}

#[test]
fn wrong_names_throughout_are_shown_as_that() {
    let waits = work(100, 4);
    let captured = Vec::from_iter(waits.iter().map(|&it| Wait { name: LATCH, values: None, ..it }));
    let result = verify(&recording(&captured), &trace(&waits, OTHER));
    assert_eq!([&result["waits"]["other_name"], &result["waits"]["with_parameters"]], [100, 0]);
    assert_eq!(outcome(&result, OTHER).2, Vec::from_iter(waits[..5].iter().map(|it| ("name", it.end))));
}

#[test]
fn parameters_agree_where_the_capture_lacks_them_or_the_trace_signs_them() {
    let (mut traced, mut captured) = (work(10, 5), work(10, 5));
    (captured[0].values, captured[1].object, captured[3].object) = (None, None, Some(u32::MAX));
    (traced[2].values, captured[2].values) =
        (Some([-2i64 as u64; 3]), Some([0xffff_fffe, 0xffff_fffe, -2i64 as u64]));
    assert_eq!(outcome(&verify(&recording(&captured), &trace(&traced, EPOCH)), EPOCH), (true, 10, vec![]));
}

#[test]
fn only_the_time_that_both_hold_is_compared() {
    // In a burst, the next wait is as near to a probe's time as its own is.
    for (waits, origin) in [(work(300, 6), OTHER), (work(300, 6), EPOCH), (burst(300), MONOTONIC)] {
        let result = verify(&recording(&waits), &trace(&waits[100..200], origin));
        assert_eq!(outcome(&result, origin), (true, 100, vec![]));
        assert_eq!(result["waits"]["captured_outside"], 200);

        // The recording starts within one wait, and ends within another.
        let (start, end) = (waits[99].start + 2, waits[200].start + 2);
        let source = Source { start: during(start, end).start, ..oracle() };
        let seen = [&[Wait { start, ..waits[99] }], &waits[100..200]].concat();
        let mut short = recording_of(source, sessions(), &seen, end);
        short.push(Record::Event(Box::new(Event { open: true, ..event(1, &Wait { end, ..waits[200] }) })));
        let result = verify(&short, &trace(&waits, origin));
        assert_eq!(outcome(&result, origin), (true, 100, vec![]));
        assert_eq!(result["waits"]["traced_outside"], 200);
    }
}

#[test]
fn waits_while_tracing_was_off_are_not_extra() {
    let waits = work(60, 7);
    let switch = |sql| {
        let mut tracer = Tracer::new(271, 0);
        tracer.text.clear();
        tracer.statement(2, sql);
        tracer.text
    };
    for (between, extra) in [
        (switch("alter session set events '10046 trace name context off'"), 0),
        (switch("BEGIN DBMS_MONITOR.SESSION_TRACE_DISABLE; END;") + &lines(&waits[20..21], EPOCH), 0),
        ("*** SESSION ID:(271.7) 2024-03-05T10:00:01.000000+01:00\n".to_owned(), 0),
        (switch("select 10046 from dual"), 20),
    ] {
        let text = trace(&waits[..20], EPOCH) + &between + &lines(&waits[40..], EPOCH);
        let result = verify(&recording(&waits), &text);
        assert_eq!(
            [&result["waits"]["paired"], &result["waits"]["extra"]],
            [text.matches("WAIT").count(), extra],
            "{between}"
        );
    }
}

#[test]
fn nested_waits_are_paired_however_the_capture_holds_them() {
    let inner = work(3, 8);
    let outer = Wait { name: LATCH, start: inner[0].start - 50, end: inner[2].end + 50, ..inner[0] };
    let text = trace(&[&inner[..], &[outer]].concat(), MONOTONIC);
    let mut as_tree = recording(&[]);
    let children = inner.iter().map(|it| event(1, it)).collect();
    as_tree.push(Record::Event(Box::new(Event { children, ..event(1, &outer) })));
    for whole in [as_tree, recording(&[&[outer], &inner[..]].concat())] {
        assert_eq!(outcome(&verify(&whole, &text), MONOTONIC), (true, 4, vec![]));
    }
    assert_eq!(
        outcome(&verify(&recording(&inner), &text), MONOTONIC),
        (false, 3, vec![("missing", outer.end)])
    );
    let missing = Vec::from_iter(inner.iter().map(|it| ("missing", it.end)));
    assert_eq!(outcome(&verify(&recording(&[outer]), &text), MONOTONIC), (false, 1, missing));
}

#[test]
fn one_missing_wait_is_found_among_more_than_are_ever_held() {
    for (waits, origin) in [(work(140_000, 9), OTHER), (burst(20_000), MONOTONIC)] {
        let mut captured = waits.clone();
        let missing = captured.remove(12_345);
        let result = verify(&recording(&captured), &trace(&waits, origin));
        assert_eq!(outcome(&result, origin), (false, captured.len() as u64, vec![("missing", missing.end)]));
    }
}

#[test]
fn the_session_is_found_by_sid_or_process_or_agreement() {
    for (waits, origin) in [(work(40, 10), OTHER), (burst(40), EPOCH)] {
        for (sid, process, others_process, by, doubts_sid) in [
            (Some((271, 7)), 500, 9271, "sid", false),
            (None, 9271, 501, "process", false),
            (Some((3, 4)), 9271, 501, "process", true),
            (None, 500, 501, "agreement", false),
            // In threaded mode, the trace's process id is that of another thread.
            (None, 500, 9271, "agreement", false),
        ] {
            let sessions = [known_as(1, sid, process), known_as(2, Some((271, 6)), others_process)];
            let result = verify(&recording_of(oracle(), sessions, &waits, 9_000_000), &trace(&waits, origin));
            assert_eq!((outcome(&result, origin), &result["matched_by"]), ((true, 40, vec![]), &json!(by)));
            assert_eq!(warns(&result, "SIDs are wrong"), doubts_sid);
        }
    }
    // A session of which the probes saw nothing is a disagreement.
    assert_eq!(verify(&recording(&[]), &trace(&work(40, 10), EPOCH))["waits"]["missing"], 40);
}

#[test]
fn one_of_a_traces_sessions_must_be_chosen() {
    let waits = work(40, 11);
    let text = trace(&waits, EPOCH) + &Tracer::new(33, 0).text + &lines(&work(9, 12), EPOCH);
    let run = |flags| run(&recording(&waits), &text, flags);
    run(&[]).assert_refused(2, &["33.7 (process 933), 271.7 (process 9271)", "--session"]);
    run(&["--session=34"]).assert_refused(2, &["matches no session", "271.7"]);
    assert!(run(&["--session=271.7"]).result().contains("agrees with the trace in 40 waits"));
    run(&["--session=33"]).assert_refused(1, &["has no session 33.7", "Record the instance"]);
}

#[test]
fn lost_events_matter_only_in_the_session_and_the_overlap() {
    let waits = work(40, 13);
    let with_loss = |kind, gap: Option<u32>, start| {
        let mut recording = recording(&waits);
        recording.now = during(start, start + 1000);
        recording.loss(kind, 5, None);
        let gap = gap.map(|session| Event::new(recording.now, subject(session, 0, 0), Act::Gap(5)));
        recording.records.extend(gap.map(|gap| Record::Event(Box::new(gap))));
        run(&recording, &trace(&waits, EPOCH), &[])
    };
    for gap in [Some(1), Some(0), None] {
        with_loss(LossKind::EventsDropped, gap, 1_100_000)
            .assert_refused(1, &["lost events", "(5 or", "--pid"]);
        with_loss(LossKind::EventsDropped, gap, 500_000).result();
    }
    with_loss(LossKind::EventsDropped, Some(2), 1_100_000).result();
    with_loss(LossKind::Damage, None, 1_100_000).assert_refused(1, &["damaged", "Copy it again"]);
}

#[test]
fn a_recording_that_stopped_keeping_waits_is_compared_up_to_there() {
    let waits = work(40, 14);
    for (kind, missing) in [(LossKind::CostLimit, 0), (LossKind::Incomplete, 20)] {
        let mut recording = recording(&waits[..20]);
        recording.now = during(waits[20].end, waits[20].end);
        recording.loss(kind, 1, Some("It went on at the light level."));
        let result = verify(&recording, &trace(&waits, EPOCH));
        assert_eq!([&result["waits"]["paired"], &result["waits"]["missing"]], [20, missing]);
        assert_eq!(warns(&result, "light level"), missing == 0);
    }
}

#[test]
fn what_cannot_be_checked_gets_its_cause_and_remedy() {
    let waits = work(40, 15);
    let (whole, text) = (recording(&waits), trace(&waits, EPOCH));
    let mut light = Recording::new(Source { method: "live, light".into(), ..oracle() });
    light.time(key(Work::Call, subject(0, 0, 0), State::OnCpu), 5);
    run(&light, &text, &[]).assert_refused(1, &["(live, light) holds no single waits", "--detail full"]);
    let postgres = recording_of(live_source(), sessions(), &waits, 9_000_000);
    run(&postgres, &text, &[]).assert_refused(1, &["PostgreSQL", "not a live capture of Oracle"]);

    let mut only_calls = Tracer::new(271, 0);
    only_calls.call("EXEC", 1, 100, 0, |_| {});
    for (text, phrases) in [
        (trace(&work(40, 16), EPOCH + 60_000_000), ["do not overlap", "Start the recording first"]),
        (only_calls.text, ["no waits", "level 8"]),
        (fixture("9i.trc"), ["no waits with times", "level 8"]),
        (fixture("awr-19c.txt"), ["AWR", "not a 10046 trace"]),
        ("Dear all,\n".to_owned(), ["but text", "not a 10046 trace"]),
    ] {
        run(&whole, &text, &[]).assert_refused(1, &phrases);
    }
    let folder = Folder::with("in.wsc", capture(&whole));
    std::fs::write(folder.path("in.trc"), &text).unwrap();
    folder.run(&["report", "in.trc", "--verify", "in.wsc"]).assert_refused(1, &["Name the capture first"]);
    folder.run(&["report", "in.trc", "--verify", "in.trc"]).assert_refused(1, &["not a live capture"]);
    folder.run(&["report", "in.wsc", "--verify", "no.trc"]).assert_refused(1, &["no.trc", "no such file"]);
    folder.run(&["report", "in.wsc", "--verify", "-"]).assert_refused(2, &["twice", "Name a file"]);
    for (flag, phrase) in
        [("--format=html", "text or json"), ("--from=1s", "--from"), ("in.wsc", "one capture")]
    {
        run(&whole, &text, &[flag]).assert_refused(2, &[phrase]);
    }
}

#[test]
fn text_gives_the_verdict_the_events_and_the_differences() {
    let waits = work(30, 17);
    let mut captured = waits.clone();
    (captured[3].name, captured[5].values, captured[9].start) =
        (LATCH, Some([8, 1, 1]), waits[9].start + 9000);
    captured.remove(11);
    let traced = [&waits[..16], &waits[17..]].concat();
    let (good, bad) = (
        run(&recording(&waits), &trace(&waits, EPOCH), &[]),
        run(&recording(&captured), &trace(&traced, OTHER), &[]),
    );
    assert_eq!(bad.code, Some(3));
    insta::assert_snapshot!(format!("{}\n{}", good.result(), bad.stdout));
}

/// Its name, its end and length in nanoseconds, and its parameters.
fn wait_in(line: &str) -> Option<(&str, u64, u64, WaitParameters)> {
    let (name, figures) = line.strip_prefix("WAIT #")?.split_once("nam='")?.1.split_once("' ela= ")?;
    let figures = figures.split('=').map(|it| Some(it.split(' ').next()?.parse::<i128>().ok()? as u64));
    let [length, p1, p2, p3, object, end] = figures.collect::<Option<Vec<_>>>()?[..] else { return None };
    Some((
        name,
        end * 1000,
        length * 1000,
        WaitParameters { values: Some([p1, p2, p3]), object: Some(object as u32) },
    ))
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn a_wait_left_out_of_a_capture_made_from_the_corpus_is_found() {
    let mut checked = 0;
    for file in super::corpus::files() {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        let waits = Vec::from_iter(text.lines().filter_map(wait_in));
        if waits.len() < 10
            || text.matches("*** SESSION ID").count() > 1
            || !waits.is_sorted_by_key(|it| it.1)
        {
            continue;
        }
        let (first, left_out) = (waits.iter().map(|it| it.1 - it.2).min().unwrap(), waits.len() / 2);
        let mut recording = Recording::new(oracle());
        recording.session(known_as(1, None, 1));
        let mut names = Vec::new();
        for (at, &(name, end, length, parameters)) in waits.iter().enumerate().filter(|it| it.0 != left_out) {
            let id = names.iter().position(|&it| it == name).unwrap_or_else(|| {
                recording.label(names.len() as u32 + 1, "Other", name, WaitKind::Other);
                names.push(name);
                names.len() - 1
            });
            let end = end - first + START + SECOND + at as u64 * 7919 % 2000;
            let act = Act::TimedWait(parameters);
            let event = Event::new(Interval::new(end - length, end), subject(1, 0, id as u32 + 1), act);
            recording.push(Record::Event(Box::new(event)));
        }
        recording.second((waits[waits.len() - 1].1 - first) / SECOND + 2).time(TotalKey::default(), 1);
        let result = verify(&recording, &text);
        let expected = (false, waits.len() as u64 - 1, vec![("missing", waits[left_out].1 / 1000)]);
        assert_eq!(outcome(&result, 0), expected, "{file:?}");
        checked += 1;
    }
    assert!(checked > 0);
}
