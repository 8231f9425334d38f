//! Calls and transactions, however the segments fall.

use fastrand::Rng;

use super::{
    scripts::{Script, packets, query, result},
    wire::{ACK, Layout, Session, Side::*},
    *,
};

fn counts(script: &Script) -> Value {
    json!({
        "protocol": script.protocol, "turns": script.turns(), "calls": script.calls, "calls_are_estimated": false,
        "transactions": script.transactions, "transactions_are_estimated": false, "missed_bytes": 0,
    })
}

/// Each speech is split, shuffled and in part sent again, also across the first boundaries and after the answer.
/// Gives the number of repeats.
fn play_badly(session: &mut Session, script: &Script, random: &mut Rng) -> usize {
    let (mut repeats, mut late) = (0, Vec::new());
    for (side, bytes) in &script.speeches {
        let (first, longest) =
            (session.packets.len(), random.choice([2, 9, 60, 1400]).unwrap().max(bytes.len() / 200));
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let part = rest.split_off(..random.usize(1..=longest.min(rest.len()))).unwrap();
            session.send(*side, 1, ACK, part);
        }
        let mut speech = session.packets.split_off(first);
        let (model, time) = (speech[0].clone(), session.time);
        speech.append(&mut late);
        for _ in 0..random.usize(..4) {
            let start = random.usize(..bytes.len());
            let payload = bytes[start..bytes.len().min(start + random.usize(1..1400))].to_vec();
            let repeat =
                Packet { sequence: model.sequence.wrapping_add(start as u32), payload, ..model.clone() };
            if random.bool() { &mut speech } else { &mut late }.push(repeat);
            repeats += 1;
        }
        random.shuffle(&mut speech);
        session.packets.extend(speech.into_iter().map(|packet| Packet { time, ..packet }));
    }
    repeats
}

#[test]
fn splitting_reordering_and_repeating_segments_changes_no_count() {
    for script in scripts::all() {
        let (mut repeats, mut noticed) = (0, [0, 0]);
        for seed in 0..30 {
            let mut session = Session::on(9999);
            repeats += play_badly(session.open(20, 300), &script, &mut Rng::with_seed(seed));
            let found = only_connection(&session.close().packets);
            println!("seed {seed}");
            assert_has(&found, counts(&script));
            noticed = [(noticed[0], "retransmits"), (noticed[1], "reordered")]
                .map(|(sum, name)| sum + found[name].as_u64().unwrap());
        }
        assert!(repeats > 0 && noticed.iter().all(|&count| count > 30), "{repeats} {noticed:?}");
    }
}

#[test]
fn a_capture_that_begins_in_mid_connection_finds_the_protocol_and_the_server() {
    for script in scripts::all() {
        // The server has the higher port, and none that is known.
        let mut session = Session::on(50_000);
        let speeches = &script.speeches[script.login..];
        let calls = json!({"protocol": script.protocol, "calls": script.calls, "server": "192.0.2.1:50000"});
        let found = only_connection(&session.play(speeches).packets);
        assert_has(&found, calls);
        assert_has(&found, json!({"transactions": script.transactions, "roles_are_guessed": false}));

        // From the second segment of the first reply.
        let found = only_connection(&session.packets[2..]);
        let transactions = script.transactions.map(|count| count - 1);
        assert_has(
            &found,
            json!({"protocol": script.protocol, "calls": script.calls - 1, "transactions": transactions}),
        );
    }
}

#[test]
fn truncated_packets_keep_sizes_turns_and_times_and_mark_what_is_not_sure() {
    for script in scripts::all() {
        let mut session = Session::on(script.port);
        session.open(20, 300).play(&script.speeches).close();
        let whole = report_of(&PLAIN.file(&session.packets));
        // The first cuts the TCP options.
        for snap_length in [54, 58, 68, 96, 200] {
            let cut = report_of(&Layout { snap_length, ..PLAIN }.file(&session.packets));
            assert_has(&cut, json!({"frames": whole["frames"], "payloads": whole["payloads"]}));
            assert!(cut["truncated_packets"].as_u64() > Some(0));
            let (cut, whole) = (&cut["total"], &whole["total"]);
            for name in ["turns", "server_s", "client_and_network_s", "retransmits", "missed_bytes"] {
                assert_eq!(cut[name], whole[name], "{name} at {snap_length}");
            }
            for (name, mark) in
                [("calls", "calls_are_estimated"), ("transactions", "transactions_are_estimated")]
            {
                assert!(
                    cut[name] == whole[name] || cut[name].is_null() || cut[mark] == true,
                    "{snap_length}: {cut}"
                );
            }
            assert!(snap_length > 60 || cut["calls"].is_null(), "{snap_length}: {cut}");
            assert!(snap_length < 96 || !cut["calls"].is_null(), "{snap_length}: {cut}");
        }
    }
}

#[test]
fn counting_goes_on_after_packets_that_the_capture_missed() {
    let mut session = Session::on(5432);
    for _ in 0..200 {
        session.say(Client, 300, &query("select 1")).say(Server, 100, &result(1, 1, b'I'));
    }
    let missed = [100, 151].map(|at| session.packets.remove(at).payload.len());
    let run = run(PLAIN.file(&session.packets), &["--format=json"]);
    assert_has(
        &run.json()["total"],
        json!({
            "turns": 200, "calls": 200, "calls_are_estimated": true, "transactions": 200,
            "missed_bytes": missed[0] + missed[1], "unaccounted_s": 0.0008, "server_s": 0.0198, "retransmits": 0,
        }),
    );
    assert!(run.stderr.contains("The capture misses 28 B"), "{}", run.stderr);
}

#[test]
fn encrypted_and_unknown_protocols_have_turns_and_times_but_no_calls() {
    let record = [&[23, 3, 3, 0, 40][..], &[7; 40]].concat();
    let asks = scripts::postgres().speeches.swap_remove(0);
    for (login, payload, protocol) in [
        (vec![asks, (Server, b"S".to_vec())], &record[..], json!("postgresql")),
        (vec![], &record, json!("tls")),
        (vec![], b"GET key\r\n", Value::Null),
    ] {
        let mut session = Session::on(7000);
        session.open(20, 300).play(&login);
        (0..50).for_each(|_| _ = session.say(Client, 900, payload).say(Server, 500, payload));
        let turns = 50 + login.len() as u64 / 2;
        assert_has(
            &only_connection(&session.packets),
            json!({
                "protocol": protocol, "encrypted": !protocol.is_null(), "turns": turns, "calls": null,
                "transactions": null, "server_s": (turns * 500) as f64 / 1e6,
            }),
        );
    }
}

#[test]
fn mysqls_long_commands_files_and_cursors_are_one_call_each_and_its_farewell_none() {
    let (ok, full) = ([0, 0, 0, 2, 0, 0, 0], vec![3; 0xff_ffff]);
    let (column, eof) = (&b"\x03def"[..], |status| [0xfe, 0, 0, status, 0]);
    let file: Vec<_> = [&b"\x03,a\n"[..]; 600].into_iter().chain([&[][..]]).collect();
    let mut session = Session::on(3306);
    session.play(&[
        (Client, packets(0, &[&full, b"\x03"])),
        (Server, packets(2, &[&ok])),
        (Client, packets(0, &[b"\x03load data local infile"])),
        (Server, packets(1, &[b"\xfbname"])),
        (Client, packets(2, &file)),
        (Server, packets((2 + file.len()) as u8, &[&ok])),
        // A statement is prepared and executed at once, with a cursor.
        (Client, [packets(0, &[b"\x16select a"]), packets(0, &[b"\x17\xff\xff\xff\xff\x01"])].concat()),
        (
            Server,
            [packets(1, &[&[0; 12], column, &eof(2)]), packets(1, &[&[1], column, &eof(0x42)])].concat(),
        ),
        (Client, packets(0, &[b"\x1c\x01\0\0\0"])),
        (Server, packets(1, &[&[0; 8], &eof(0x82)])),
    ]);
    session.say(Server, 60_000_000, &packets(0, &[b"\xff\xbf\x0f#HY000inactive"]));
    let counts =
        json!({"turns": 5, "calls": 5, "transactions": 3, "calls_are_estimated": false, "server_s": 0.0025});
    assert_has(&only_connection(&session.packets), counts);
}

/// Each command with its reply's packets. The client takes a second before each.
fn mysql_session(turns: &[(&[u8], &[&[u8]])]) -> Value {
    let mut session = Session::on(3306);
    for (command, reply) in turns {
        session.say(Client, 1_000_000, &packets(0, &[command])).say(Server, 0, &packets(1, reply));
    }
    only_connection(&session.packets)
}

const MYSQL_OK: &[u8] = &[0, 0, 0, 2, 0, 0, 0];

#[test]
fn mysqls_transaction_ends_with_a_reset_a_new_user_or_a_deadlock() {
    let begin = (&b"\x03begin"[..], &[&[0, 0, 0, 3, 0, 0, 0][..]][..]);
    let rollback = (&b"\x03rollback"[..], &[MYSQL_OK][..]);
    for (command, reply, transactions, open) in [
        (&b"\x1f"[..], MYSQL_OK, 2, 1.0),
        (b"\x11ann\0\0", MYSQL_OK, 2, 1.0),
        (b"\x03delete", b"\xff\xbd\x04#40001Deadlock found", 1, 1.0),
        (b"\x03delete", b"\xff\xb5\x04#HY000Lock wait timeout", 1, 2.0),
    ] {
        let found = mysql_session(&[begin, (command, &[reply]), rollback]);
        assert_has(&found, json!({"transactions": transactions, "in_transaction_s": open}));
    }
}

#[test]
fn mysqls_cursor_is_a_transaction_however_far_it_is_read() {
    let (more, row) = (&[0xfe, 0, 0, 0x42, 0][..], &[0; 8][..]);
    // The second time, the client has the columns already.
    let found = mysql_session(&[
        (b"\x17\x01\0\0\0\x01", &[&[1, 1], b"\x03def", more]),
        (b"\x1c\x01\0\0\0", &[row, more]),
        (b"\x17\x01\0\0\0\x01", &[&[1, 0], more]),
        (b"\x1c\x02\0\0\0", &[b"\xff\xdb\x04#HY000Unknown"]),
        (b"\x1c\x01\0\0\0", &[row, more]),
    ]);
    assert_has(&found, json!({"calls": 5, "transactions": 2}));
}

#[test]
fn mysqls_pipelined_reply_is_found_after_any_number_of_parameters() {
    for parameters in [253, 254, 255, 256] {
        let mut prepared = vec![&b"\x03def"[..]; parameters + 2];
        (prepared[0], prepared[parameters + 1]) = (&[0; 12], &[0xfe, 0, 0, 2, 0]);
        let mut session = Session::on(3306);
        session.play(&[
            (Client, [packets(0, &[b"\x16insert"]), packets(0, &[b"\xfa\xff\xff\xff\xff"])].concat()),
            (Server, [packets(1, &prepared), packets(1, &[MYSQL_OK])].concat()),
        ]);
        assert_has(&only_connection(&session.packets), json!({"calls": 2, "transactions": 1}));
    }
}

#[test]
fn mysqls_acknowledgements_are_no_calls_and_compressed_long_data_may_be_none() {
    let mut replica = Session::on(3306);
    replica.say(Client, 0, &packets(0, &[b"\x12\x04\0\0\0"]));
    for _ in 0..3 {
        replica.say(Server, 9, &packets(1, &[&[0; 30]])).say(Client, 9, &packets(0, &[b"\xef\x04\0\0\0"]));
    }
    assert_has(&only_connection(&replica.packets), json!({"calls": 1, "calls_are_estimated": false}));

    let packed = [3, 0, 0, 0, 200, 0, 0, 0x78, 0x9c, 1];
    for (commands, is_estimated) in [(1, false), (2, true)] {
        let mut session = Session::on(3306);
        for _ in 0..2 {
            session.say(Client, 9, &packed.repeat(commands)).say(Server, 9, &[1, 0, 0, 1, 0, 0, 0, 0]);
        }
        assert_has(&only_connection(&session.packets), json!({"calls_are_estimated": is_estimated}));
    }
}

#[test]
fn a_sum_of_calls_is_unknown_if_many_turns_have_none() {
    let (mut plain, mut other) = (Session::on(5432), Session::on(22));
    plain.play(&scripts::postgres().speeches);
    other.say(Client, 0, b"hello").say(Server, 5, b"there");
    let file = PLAIN.file(&[plain.packets, other.packets].concat());
    assert_has(&report_of(&file)["total"], json!({"connection_count": 2, "calls": null}));
    assert_has(
        &run(&file, &["--port=5432", "--format=json"]).json()["total"],
        json!({"connection_count": 1, "calls": 8}),
    );
    let none = run(&file, &["--host=192.0.2.99"]);
    assert!(
        none.result().contains("0 packets") && none.stderr.contains("No TCP packet has such"),
        "{none:?}"
    );
}
