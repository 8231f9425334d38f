//! The parts of PostgreSQL's protocol that are no plain request and reply.

use super::{
    scripts::{message, query, result},
    wire::{Session, Side::*},
    *,
};

#[test]
fn the_sync_that_a_copy_swallows_is_no_call() {
    let (sync, begun) = (message(b'S', b""), message(b'G', &[0; 3]));
    let execute = [message(b'B', &[0; 8]), message(b'E', &[0; 5]), sync.clone()].concat();
    let mut session = Session::on(5432);
    session.play(&[
        (Client, execute),
        (Server, [message(b'2', b""), begun.clone()].concat()),
        (Client, [message(b'd', b"1\n"), message(b'c', b""), sync].concat()),
        (Server, result(0, 0, b'I')),
        (Client, query("copy t from stdin")),
        (Server, begun),
        (Client, message(b'c', b"")),
        (Server, result(0, 0, b'I')),
    ]);
    // The server owes nothing by now, so the wait for this is not its time.
    session.say(Server, 60_000_000, &message(b'A', b"\0\0\0\x07jobs\0\0"));
    let counts = json!({"turns": 4, "calls": 2, "transactions": 2, "server_s": 0.002});
    assert_has(&only_connection(&session.packets), counts);
}

#[test]
fn a_standbys_stream_is_neither_turns_nor_server_time() {
    let progress = message(b'd', &[&b"r"[..], &[0; 33]].concat());
    let log = message(b'd', &[&b"w"[..], &[0; 100]].concat());
    let start = [(Client, query("START_REPLICATION 0/3000000")), (Server, message(b'W', &[0; 3]))];
    for (start, turns, server_s) in [(&start[..], 1, 0.0005), (&[][..], 0, 0.0)] {
        let mut session = Session::on(5432);
        session.play(start);
        (0..20).for_each(|_| _ = session.say(Client, 300, &progress).say(Server, 5_000_000, &log));
        let counts = json!({"protocol": "postgresql", "turns": turns, "calls": turns, "server_s": server_s});
        assert_has(&only_connection(&session.packets), counts);
    }
}

#[test]
fn every_way_to_begin_is_followed() {
    let startup = |body: &[u8]| message(0, body).split_off(1);
    let longest = [&b"\0\x03\0\x02user\0"[..], &[b'a'; 9989], b"\0\0"].concat();
    let welcome =
        [message(b'v', &[0; 8]), message(b'R', &[0; 4]), message(b'K', &[7; 36]), message(b'Z', b"I")];
    let mut session = Session::on(7000);
    session.play(&[
        (Client, startup(&[4, 210, 22, 48])),
        (Server, b"N".to_vec()),
        (Client, startup(&[4, 210, 22, 47])),
        (Server, b"N".to_vec()),
        (Client, startup(&longest)),
        (Server, welcome.concat()),
        (Client, message(b'F', &[0; 10])),
        (Server, [message(b'V', &[0; 4]), message(b'Z', b"I")].concat()),
    ]);
    let counts =
        json!({"protocol": "postgresql", "calls": 1, "transactions": 1, "calls_are_estimated": false});
    assert_has(&only_connection(&session.packets), counts);

    let mut cancel = Session::on(7000);
    cancel.say(Client, 0, &startup(&[&[4, 210, 22, 46][..], &[7; 260]].concat()));
    assert_has(&only_connection(&cancel.packets), json!({"protocol": "postgresql", "calls": 0}));
}
