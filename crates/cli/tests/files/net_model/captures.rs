//! Made-up captures of one second.

use waitscope_model::{MILLISECOND, Metric, Session, State, Traffic, Work};

use super::{assert_figures, assert_notes, clients, run};
use crate::inputs::capture;
use crate::oracle::fixture;
use crate::program::Folder;
use crate::recording::*;

/// 200 round trips, 300 ms in the database and 100 ms in the client. What the network leaves is pauses.
fn add_session(
    recording: &mut Recording,
    session: Session,
    round_trip_ms: Option<u64>,
    transactions: Option<u64>,
) {
    let subject = subject(session.id.0, 0, 0);
    recording.session(session);
    recording
        .time(key(Work::Call, subject, State::OnCpu), 300)
        .time(key(Work::Idle, subject, State::Blocked), 700);
    let network = round_trip_ms.map(|it| 200 * it * MILLISECOND);
    for (figure, value) in [
        (Traffic::RoundTrips, Some(200)),
        (Traffic::Transactions, transactions),
        (Traffic::ClientInTransactionNanos, Some(100 * MILLISECOND)),
        (Traffic::TimedTrips, network.map(|_| 200)),
        (Traffic::LeastRoundTripNanos, network),
        (Traffic::NetworkNanos, network),
    ] {
        value.into_iter().for_each(|value| _ = recording.counter(subject, Metric::Traffic(figure), value));
    }
}

fn at(id: u32, application: &str, address: &str) -> Session {
    Session { client: Some(address.into()), ..session(id, "app", application) }
}

fn shop() -> Folder {
    let mut recording = Recording::new(live_source());
    add_session(&mut recording, at(1, "billing", "10.0.0.7"), Some(3), Some(20));
    add_session(&mut recording, at(2, "billing", "10.0.0.7"), Some(3), Some(20));
    add_session(&mut recording, at(3, "billing", "2001:db8::8"), Some(2), None);
    add_session(&mut recording, at(4, "cron", Session::LOCAL), None, Some(100));
    add_session(
        &mut recording,
        Session { pooler: Some("pgbouncer".into()), ..at(5, "web", "127.0.0.1") },
        Some(1),
        Some(50),
    );
    Folder::with("in.wsc", capture(&recording))
}

#[test]
fn each_client_has_a_model_of_its_own() {
    let all = clients(&shop(), "in.wsc --farther 2ms");
    let names: Vec<_> = all.iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["billing at 10.0.0.7", "billing at 2001:db8::8", "cron on a Unix socket"]);
    assert_figures(
        &all[0],
        &[
            ("/measured/round_trips", 10.0),
            ("/measured/database_s", 0.015),
            ("/measured/client_s", 0.005),
            ("/measured/sessions", 2.0),
            ("/now/latency_s", 0.050),
            ("/now/per_second", 40.0),
            ("/predictions/0/round_trip_s", 0.005),
            ("/predictions/0/latency_s", 0.070),
            ("/predictions/0/per_second", 2.0 / 0.070),
            ("/predictions/0/busy_sessions", 2.8),
        ],
    );
    assert_notes(&all[0], &[]);
    let text = run(&shop(), "in.wsc --top 1 --at 0.5ms --farther 2ms");
    insta::assert_snapshot!("capture", text.result().split("\nAssumptions").next().unwrap());
}

#[test]
fn a_unix_socket_starts_from_no_network_and_pauses_stay() {
    let cron = &clients(&shop(), "in.wsc --address local --at 2ms")[0];
    let figures = [
        ("/now/round_trip_s", 0.0),
        ("/predictions/0/latency_s", 0.008),
        ("/predictions/0/per_second", 1.0 / 0.014),
    ];
    assert_figures(cron, &figures);
    assert_notes(cron, &["taken as 0", "paused for 60.0%"]);
}

#[test]
fn unknown_transactions_are_stated_or_left_out() {
    let folder = shop();
    let by_call = &clients(&folder, "in.wsc --address 2001:DB8:0::8")[0];
    assert_eq!(by_call["measured"]["per"], "call");
    assert_figures(by_call, &[("/now/per_second", 200.0), ("/now/latency_s", 0.004)]);
    let stated = &clients(&folder, "in.wsc --session 103 --round-trips 40")[0];
    assert_eq!(stated["measured"]["per"], "transaction");
    assert_figures(stated, &[("/now/per_second", 5.0), ("/now/latency_s", 0.160)]);
    run(&folder, "in.wsc --round-trips 40").assert_refused(2, &["one client", "--address"]);
}

#[test]
fn throughput_is_over_the_time_that_a_client_was_there_as_far_as_that_is_known() {
    let mut recording = Recording::new(live_source());
    for (id, application) in [(1, "alone"), (2, "together"), (3, "together"), (5, "apart"), (6, "apart")] {
        add_session(&mut recording, at(id, application, "10.0.0.7"), Some(3), Some(20));
    }
    for second in 1..4 {
        add_session(recording.second(second), at(4, "later", "10.0.0.7"), Some(3), Some(20));
    }
    add_session(&mut recording, at(7, "apart", "10.0.0.7"), Some(3), Some(20));
    let folder = Folder::with("in.wsc", capture(&recording));
    let client = |flags: &str| clients(&folder, &format!("in.wsc --application {flags}")).remove(0);
    assert_figures(&client("alone"), &[("/now/per_second", 20.0)]);
    assert_notes(&client("alone"), &[]);
    assert_figures(&client("together"), &[("/now/per_second", 40.0)]);
    assert_notes(&client("apart"), &["mean over 3.00 s, and no session lasted over 1.00 s"]);
    assert_figures(&client("apart --to 1s"), &[("/now/per_second", 40.0)]);
}

#[test]
fn nothing_is_predicted_behind_a_pooler() {
    let folder = shop();
    let model = run(&folder, "in.wsc --application web --format json").json();
    assert_eq!(model["clients"], serde_json::json!([]));
    assert_eq!(model["not_predicted"][0]["name"], "web through pgbouncer");
    let text = run(&folder, "in.wsc --application web");
    assert!(
        text.result().contains("network beyond it are not measured") && !text.stdout.contains("TPS"),
        "{text:?}"
    );
}

#[test]
fn an_untimed_round_trip_is_not_taken_for_0() {
    let mut recording = Recording::new(live_source());
    add_session(&mut recording, at(1, "<b>\x1b[2J", "10.0.0.7"), None, Some(20));
    let folder = Folder::with("in.wsc", capture(&recording));
    let client = &clients(&folder, "in.wsc --at 5ms,+1ms")[0];
    assert!(client["now"]["round_trip_s"].is_null() && client["predictions"][1].is_null(), "{client:#}");
    assert_figures(client, &[("/predictions/0/latency_s", 0.030)]);
    assert_notes(client, &["give it as --rtt", "paused", "only --farther"]);
    assert!(run(&folder, "in.wsc").result().contains(r"<b>\x1b[2J at"));
    assert!(run(&folder, "in.wsc --format svg").result().contains(r"&#60;b&#62;\x1b[2J at"));
}

#[test]
fn inputs_without_round_trips_are_refused() {
    let old = include_bytes!("../../../../../testdata/captures/v1-live.wsc");
    for content in [&old[..], fixture("awr-19c.txt").as_bytes()] {
        run(&Folder::with("input", content), "input")
            .assert_refused(1, &["no round trips", "waitscope record"]);
    }
    let folder = shop();
    run(&folder, "missing.wsc").assert_refused(1, &["no such file"]);
    run(&folder, "in.wsc --address 10.0.0.9").assert_refused(2, &["Choose from: 10.0.0.7"]);
    run(&folder, "in.wsc --port 5432").assert_refused(2, &["only for packet captures"]);
}
