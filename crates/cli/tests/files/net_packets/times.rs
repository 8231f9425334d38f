//! Planted times come back, wherever the capture was taken.

use super::{
    scripts::{message, query, result},
    wire::{ACK, FIN, Layout, Link, MICROSECOND, Session, Side::*},
    *,
};

/// Ten turns of 3 ms at the server, with 7 ms at the client between them. The legs are in microseconds.
pub fn planted(to_server: u64, to_client: u64) -> Vec<Packet> {
    let mut session = Session::on(5432);
    session.open(to_server, to_client);
    for status in b"TTTTITTTTI" {
        session.say(Client, 7000 + to_client, &query("select 1")).send(Server, to_server, ACK, &[]);
        session.say(Server, 3000, &result(1, 1, *status));
    }
    session.packets
}

#[test]
fn the_split_is_the_same_at_the_server_at_the_client_and_between() {
    for (to_server, to_client, place) in [(0, 2000, "server"), (2000, 0, "client"), (800, 1200, "between")] {
        // The first request's way from the client was before the capture saw it.
        let rest = (9 * 9000 + to_server) as f64 / 1e6;
        assert_has(
            &only_connection(&planted(to_server, to_client)),
            json!({
                "taken_at": place, "turns": 10, "transactions": 2, "server_s": 0.03, "longest_wait_s": 0.003,
                "client_and_network_s": rest, "in_transaction_s": 0.072, "round_trip_s": 0.002, "handshake_s": 0.002,
                "estimated": to_server > 0, "round_trip_is_upper_bound": false,
            }),
        );
    }
}

#[test]
fn with_no_handshake_nothing_is_moved_unless_the_place_is_known() {
    let file = PLAIN.file(&planted(2000, 0)[3..]);
    let unplaced = report_of(&file);
    assert_has(&unplaced["connections"][0], json!({"taken_at": null, "server_s": 0.05, "handshake_s": null}));
    assert!(unplaced["notes"].to_string().contains("--taken-at client"));
    assert_has(
        &run(&file, &["--taken-at=client", "--format=json"]).json()["total"],
        json!({"server_s": 0.03, "estimated": true, "round_trip_s": 0.002, "round_trip_is_upper_bound": true}),
    );

    let cooked = Layout { link: Link::Cooked, ..PLAIN }.file(&planted(0, 2000)[3..]);
    assert_has(
        &report_of(&cooked)["connections"][0],
        json!({"taken_at": "server", "server_s": 0.03, "floor_s": 0.009}),
    );

    let mut neighbour = Session::between("192.0.2.7:40001", "192.0.2.1:5432");
    let both = report_of(&PLAIN.file(&[&planted(2000, 0)[3..], &neighbour.open(2000, 0).packets].concat()));
    assert_has(
        &both["connections"][0],
        json!({"taken_at": "client", "server_s": 0.03, "round_trip_is_upper_bound": false}),
    );
}

#[test]
fn a_nat_that_acknowledges_by_itself_does_not_shorten_the_round_trip() {
    let mut packets = planted(2000, 0);
    let is_bare = |it: &&mut Packet| it.side == Server && it.flags == ACK && it.payload.is_empty();
    packets.iter_mut().filter(is_bare).for_each(|packet| packet.time -= 1900 * MICROSECOND);
    assert_has(&only_connection(&packets), json!({"round_trip_s": 0.002, "server_s": 0.03}));
}

#[test]
fn full_windows_losses_and_notifications_are_not_the_servers_time() {
    let (mut session, reply) = (Session::on(5432), result(3, 900, b'I'));
    session.open(10, 400).say(Client, 0, &query("select 1")).say(Server, 100, &reply[..1000]);
    session.say(Server, 50, &reply[1000..2000]).send(Client, 400, ACK, &[]);
    session.packets.last_mut().unwrap().window = 0;
    session.send(Client, 1_000_000, ACK, &[]).say(Server, 10, &reply[2000..]);
    session.say(Server, 2_000_000, &message(b'A', &[0; 6]));

    session.say(Client, 500, &query("select 2")).say(Server, 100, &reply);
    let lost = session.packets.remove(session.packets.len() - 2);
    session.packets.push(Packet { time: lost.time + 200_000 * MICROSECOND, ..lost });
    assert_has(
        &only_connection(&session.packets),
        json!({"turns": 2, "server_s": 0.00025, "reply_s": 0.00005, "client_and_network_s": 3.20091, "retransmits": 1}),
    );
}

/// tshark takes it for one.
#[test]
fn a_first_fin_that_was_overtaken_is_no_retransmit() {
    let mut session = Session::on(5432);
    session.open(10, 400).say(Client, 0, &query("select 1")).say(Server, 100, &result(1, 10, b'I'));
    session.send(Server, 10, FIN | ACK, &[]).send(Server, 0, ACK, &[]);
    let fin = session.packets.len() - 2;
    session.packets.swap(fin, fin + 1);
    assert_has(&only_connection(&session.packets), json!({"retransmits": 0}));
    let again = Packet { time: session.time + 400_000 * MICROSECOND, ..session.packets[fin + 1].clone() };
    session.packets.push(again);
    assert_has(&only_connection(&session.packets), json!({"retransmits": 1}));
}

#[test]
fn retransmits_are_told_from_reordering_keep_alives_and_copies() {
    let mut session = Session::on(5432);
    session.open(10, 400).say(Client, 0, &query("select 1")).say(Server, 100, &result(5, 1000, b'I'));
    session.packets.swap(5, 6);
    let (last, later) = (session.packets[7].clone(), session.time + 300_000 * MICROSECOND);
    let end = last.sequence.wrapping_add(last.payload.len() as u32 - 1);
    session.packets.push(Packet { time: later, ..last.clone() });
    session.packets.push(Packet { time: later, sequence: end, payload: vec![0], ..last });
    let folder = Folder::with("in", PLAIN.file(&session.packets));
    let theirs = tshark::Dissection::of(&folder.path("in"), &[]).unwrap();
    assert_eq!((theirs.retransmits(), theirs.reordered()), (1, 1));
    assert_has(&only_connection(&session.packets), json!({"retransmits": 1, "reordered": 1}));

    // As `tcpdump -i any` sees them on a bond and its member.
    let layout = Layout { link: Link::CookedV2, ..PLAIN };
    let mut file = layout.header();
    for (packet, interface) in session.packets.iter().flat_map(|packet| [(packet, 3), (packet, 4)]) {
        let mut frame = packet.frame(layout.link);
        frame[7] = interface;
        file.extend(layout.record(packet.time, &frame));
    }
    let report = report_of(&file);
    assert_eq!(report["copied_packets"], session.packets.len());
    assert_has(&report["total"], json!({"retransmits": 1, "reordered": 1, "calls": 1}));
}

#[test]
fn intervals_have_their_own_rates_and_sizes() {
    let mut session = Session::on(5432);
    session.say(Client, 0, &[1; 100]).say(Server, 50_000, &[1; 300]).say(Client, 400_000, &[1; 50]);
    session.send(Server, 40_000, ACK, &[]);
    let printed = run(PLAIN.file(&session.packets), &["--interval=0.2", "--format=jsonl"]);
    let lines: Vec<Value> = printed.result().lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(lines.iter().map(|it| &it["type"]).collect::<Vec<_>>(), ["interval", "interval", "summary"]);
    assert_has(
        &lines[0]["payloads"],
        json!({"per_second": 10.0, "min": 100, "mean": 200.0, "max": 300, "deviation": 100.0}),
    );
    assert_has(&lines[1], json!({"from": "2023-11-14T22:13:20.4+00:00", "duration_s": 0.09}));
}
