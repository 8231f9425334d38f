//! The split of the time between calls, and its findings, from captures and traces with planted figures.

use serde_json::{Value, json};
use waitscope_model::{MICROSECOND, Metric, Session, State, Traffic, WaitKind, Work};

use crate::inputs::capture;
use crate::oracle::{
    corpus, report_with as report,
    tracer::{CLIENT, Tracer},
};
use crate::program::Folder;
use crate::recording::{Recording, key, live_source, session, statement, subject};

/// 41 round trips in each of 20 transactions a second, with these microseconds for each.
fn chatty(database: u64, network: u64, client: u64, pooler: Option<&str>) -> Recording {
    const TRIPS: u64 = 820;
    let mut it = Recording::new(live_source());
    let (address, pooler) = (Some("192.0.2.7".into()), pooler.map(Into::into));
    it.session(Session { client: address, pooler, ..session(1, "ann", "orders") });
    it.statement(statement(1, "SELECT * FROM lines WHERE id = ?"));
    let busy = (TRIPS * database / 1000) as i64;
    for second in 0..4 {
        it.second(second).time(key(Work::Call, subject(1, 1, 0), State::OnCpu), busy);
        it.time(key(Work::IdleInTransaction, subject(1, 0, 0), State::Blocked), 1000 - busy);
        it.counter(subject(1, 1, 0), Metric::Executions, TRIPS);
        for (figure, value) in [
            (Traffic::RoundTrips, TRIPS),
            (Traffic::Transactions, 20),
            (Traffic::TimedTrips, TRIPS),
            (Traffic::LeastRoundTripNanos, TRIPS * network * MICROSECOND),
            (Traffic::NetworkNanos, TRIPS * network * MICROSECOND),
            (Traffic::ClientInTransactionNanos, TRIPS * client * MICROSECOND),
            (Traffic::BytesSent, 4096),
        ] {
            it.counter(subject(1, 0, 0), Metric::Traffic(figure), value);
        }
    }
    it
}

/// Each kind, with its milliseconds.
fn findings(report: &Value) -> Vec<(&str, i64)> {
    let milliseconds = |it: &Value| (it["seconds"].as_f64().unwrap() * 1000.0).round() as i64;
    let all = report["findings"].as_array().unwrap();
    all.iter().map(|it| (it["kind"].as_str().unwrap(), milliseconds(it))).collect()
}

#[test]
fn a_chatty_transaction_blames_the_network_in_every_format() {
    let folder = Folder::with("input", capture(&chatty(200, 700, 100, None)));
    let sentence =
        "Transactions of orders at 192.0.2.7 spend 70.0% of their time on 41 round trips of 700 µs.";
    let json = folder.run(&["report", "--format=json", "input"]).json();
    assert_eq!(json["findings"][0]["text"], sentence);
    let client = &json["clients"][0];
    let parts = ["network_s", "client_s", "pauses_s", "between_calls_s"].map(|field| client[field].clone());
    assert_eq!(parts, [2.296, 0.328, 0.72, 3.344].map(|it| json!(it)));
    assert_eq!((&client["estimated"], &client["rows"]), (&json!(true), &Value::Null));
    assert_eq!(json["sessions"][0]["exchanges"]["round_trips_per_transaction"], 41.0);
    for format in ["--format=text", "--format=html"] {
        let run = folder.run(&["report", format, "input"]);
        assert!(["~2.30 s", "~328 ms", "41.0"].iter().all(|it| run.result().contains(it)), "{}", run.stdout);
    }
    assert_eq!(client["span_s"], 4.0);
    let half = folder.run(&["report", "--format=json", "--from=2s", "input"]).json();
    assert_eq!(
        (&half["clients"][0]["round_trips"], &half["clients"][0]["network_s"]),
        (&json!(1640), &json!(1.148))
    );
}

#[test]
fn time_between_calls_leads_when_it_exceeds_db_time() {
    let of = |database, network, client| report(capture(&chatty(database, network, client, None)), &[]);
    assert_eq!(findings(&of(100, 200, 800)), [("client", 2624), ("network", 656)]);
    // Neither exceeds it alone.
    assert_eq!(findings(&of(500, 400, 300)), [("network", 2296)]);
    assert_eq!(findings(&of(1000, 50, 50)), []);
}

#[test]
fn behind_a_pooler_the_network_is_not_blamed() {
    let report = report(capture(&chatty(200, 100, 700, Some("pgbouncer"))), &[]);
    assert_eq!(findings(&report), [("client", 2296)]);
    assert!(report["findings"][0]["text"].as_str().unwrap().contains("waiting for pgbouncer"));
    assert!(report["notes"][0].as_str().unwrap().contains("network beyond it are not measured"));
}

#[test]
fn short_connections_are_advised_a_pool_and_get_no_prediction() {
    let mut it = Recording::new(live_source());
    for id in 1..=20 {
        it.second(id.into())
            .session(Session { client: Some("192.0.2.7".into()), ..session(id, "ann", "cgi") });
        it.time(key(Work::Call, subject(id, 0, 0), State::OnCpu), 10);
        it.time(key(Work::Idle, subject(id, 0, 0), State::Blocked), 50);
        let trip = 20_000 * MICROSECOND;
        for (figure, value) in [
            (Traffic::RoundTrips, 1),
            (Traffic::TimedTrips, 1),
            (Traffic::LeastRoundTripNanos, trip),
            (Traffic::NetworkNanos, trip),
        ] {
            it.counter(subject(id, 0, 0), Metric::Traffic(figure), value);
        }
    }
    assert!(report(capture(&it), &[])["findings"][0]["next"].as_str().unwrap().contains("in a pool"));
    let model = Folder::with("input", capture(&it)).run(&["net", "model", "--format=json", "input"]).json();
    assert_eq!(model["clients"], json!([]));
    assert!(model["not_predicted"][0]["reason"].as_str().unwrap().contains("20 short connections"));
}

#[test]
fn a_slow_reader_is_the_clients_doing_and_the_model_says_what_it_keeps() {
    let mut it = Recording::new(live_source());
    it.session(session(1, "ann", "export")).statement(statement(1, "COPY orders TO STDOUT"));
    it.label(1, "Client", "ClientWrite", WaitKind::Network);
    it.waits(key(Work::Call, subject(1, 1, 1), State::Blocked), 400, Some(3));
    for (figure, value) in [
        (Traffic::RoundTrips, 1),
        (Traffic::BytesSent, 1 << 24),
        (Traffic::StalledNanos, 350_000 * MICROSECOND),
    ] {
        it.counter(subject(1, 0, 0), Metric::Traffic(figure), value);
    }
    assert_eq!(findings(&report(capture(&it), &[])), [("client", 400)]);
    let model = Folder::with("input", capture(&it)).run(&["net", "model", "--format=json", "input"]).json();
    assert!(model["clients"][0]["notes"].to_string().contains("waited for data to come or go"));
}

/// Nine in ten waits have the client's time in them too.
fn trace(call: u64, network: u64, client: u64) -> String {
    let mut tracer = Tracer::new(1, 0);
    tracer.statement(1, "update orders set seen = 1 where id = :1");
    for at in 0..1000 {
        tracer.call("EXEC", 1, call, 2, |_| {});
        if at % 5 == 4 {
            tracer.commit();
        }
        tracer.wait(1, CLIENT, network + if at % 10 == 0 { 0 } else { client });
    }
    tracer.wait(1, CLIENT, 150_000);
    tracer.text
}

#[track_caller]
fn assert_near(found: &Value, expected: f64, tolerance: f64) {
    assert!((found.as_f64().unwrap() / expected - 1.0).abs() <= tolerance, "{found}, not {expected}");
}

#[test]
fn a_trace_is_split_by_the_floor_of_its_client_waits() {
    let report = report(trace(100, 5000, 20_000), &[]);
    let client = &report["clients"][0];
    for (field, expected) in [
        ("network_s", 5.0),
        ("client_s", 18.0),
        ("pauses_s", 0.15),
        ("round_trips_per_transaction", 5.0),
        ("round_trips_per_row", 0.5),
    ] {
        assert_near(&client[field], expected, 0.04);
    }
    assert_eq!((&client["method"], &client["bytes_sent"]), (&json!("floor"), &Value::Null));
    assert_eq!(findings(&report).iter().map(|it| it.0).collect::<Vec<_>>()[..2], ["client", "network"]);
}

#[test]
fn a_traces_round_trips_lead_together_where_neither_part_would() {
    let report = report(trace(1000, 800, 500), &[]);
    assert_eq!(findings(&report)[..2], [("network", 1400), ("cpu", 1000)]);
}

#[test]
fn a_few_waits_have_no_floor() {
    let mut tracer = Tracer::new(1, 0);
    tracer.statement(1, "delete from orders");
    for _ in 0..5 {
        tracer.call("EXEC", 1, 100, 1, |_| {});
        tracer.wait(1, CLIENT, 50_000);
    }
    assert_eq!(report(tracer.text, &[])["clients"][0]["network_s"], Value::Null);
}

#[test]
#[ignore = "needs WAITSCOPE_CORPUS"]
fn corpus_traces_over_a_link_of_6_ms_have_that_round_trip() {
    let mut files = corpus::files();
    files.retain(|path| path.to_string_lossy().contains("PF-6ms"));
    assert!(!files.is_empty());
    for file in files {
        let report = report(std::fs::read(file).unwrap(), &[]);
        assert_near(&report["clients"][0]["round_trip_s"], 0.006, 0.1);
        assert_eq!(report["findings"][0]["kind"], "network");
    }
}
