//! Every kind of file, against tshark; and files that are cut, damaged, packed, several or huge.

use std::{fs, io::Write, process::Stdio};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use waitscope_analysis::net::packets::MOST_LISTED;

use super::{
    tshark::{Dissection, port},
    wire::{Layout, Link, SYN, Session, Side},
    *,
};
use crate::program::PROGRAM;

/// Every script, over IPv4 and IPv6 in turn, from client ports that begin at `first`.
fn mixed(first: usize) -> Vec<Packet> {
    let session = |(index, script): (usize, &scripts::Script)| {
        let [client, server] =
            [["192.0.2.7", "192.0.2.1"], ["[2001:db8:aaaa:bbbb::7]", "[2001:db8::1]"]][index % 2];
        let mut session =
            Session::between(&format!("{client}:{}", first + index), &format!("{server}:{}", script.port));
        session.open(20, 300).play(&script.speeches).close();
        session.packets
    };
    let mut packets: Vec<_> = scripts::all().iter().enumerate().flat_map(session).collect();
    packets.sort_by_key(|packet| packet.time);
    packets
}

#[test]
fn every_link_type_in_every_format_agrees_with_tshark() {
    use Link::*;
    let links = [Ethernet, Vlan, TwoVlans, Cooked, CookedV2, Null, Loop, Raw];
    // tshark is slow to start, so it gets one pcapng file with a section for each.
    let mut sections = Vec::new();
    for (index, link) in links.into_iter().enumerate() {
        let packets = mixed(40_000 + 10 * index);
        let layouts = (0..8).map(|bits| {
            let [is_pcapng, is_big_endian, has_nanoseconds] = [1, 2, 4].map(|bit| bits & bit == 0);
            Layout { link, is_pcapng, is_big_endian, has_nanoseconds, ..PLAIN }
        });
        let files: Vec<_> = layouts.map(|layout| layout.file(&packets)).collect();
        let report = report_of(&files[0]);
        files.iter().for_each(|file| assert_eq!(report_of(file), report, "{link:?}"));
        sections.extend_from_slice(&files[2]);
    }
    let (last, time) =
        (Layout { link: Raw, is_pcapng: true, has_nanoseconds: true, ..PLAIN }, mixed(1)[9].time);
    let ping = b"\x45\0\0\x1c\0\0\0\0\x40\x01\0\0\xc0\0\x02\x07\xc0\0\x02\x01\x08\0\xf7\xff\0\0\0\0";
    sections.extend(last.record(time, ping));
    sections.extend(Layout { snap_length: 100, ..last }.file(&mixed(41_000)));

    let folder = Folder::with("in", sections);
    let report = folder.run(&["net", "packets", "in", "--format=json"]).json();
    let theirs = Dissection::of(&folder.path("in"), &[]).unwrap();
    theirs.compare(&report).unwrap();
    assert!((report["duration_s"].as_f64().unwrap() - theirs.duration()).abs() < 1e-5);
    assert_has(&report, json!({"other_packets": 1, "warnings": []}));
    assert_has(&report["total"], json!({"connection_count": 45, "retransmits": theirs.retransmits()}));
    for connection in report["connections"].as_array().unwrap() {
        let client = port(&connection["client"]);
        if client < 41_000 {
            assert_eq!(connection["calls"], scripts::all()[client as usize % 10].calls, "{connection}");
            // tshark counts only whole TNS packets, and reads none that follows a long connect string.
            assert!(
                connection["protocol"] == "tns" || connection["calls"] == theirs.calls(client),
                "{connection}"
            );
        }
    }
}

#[test]
fn the_text_has_every_figure_and_no_payload() {
    let file = PLAIN.file(&mixed(40_000));
    let text = run(&file, &["--interval=1s", "--top=4"]);
    insta::assert_snapshot!(text.result());
    assert!(file.windows(6).any(|it| it == b"secret"));
    assert!(!text.stdout.contains("secret") && !run(&file, &["--format=json"]).result().contains("secret"));
}

#[test]
fn a_cut_off_file_is_read_as_far_as_it_goes() {
    let packets = mixed(40_000);
    for layout in [PLAIN, Layout { is_pcapng: true, ..PLAIN }] {
        let (start, whole) = (layout.file(&packets[..30]), layout.file(&packets[..31]));
        let expected = report_of(&start);
        let zeroed = [&start[..], &[0; 4096]].concat();
        for file in (start.len() + 1..whole.len()).map(|end| &whole[..end]).chain([&zeroed[..]]) {
            assert_has(&report_of(file), json!({"frames": expected["frames"], "total": expected["total"]}));
        }
        let cut = run(&whole[..whole.len() - 1], &[]);
        assert!(cut.result().contains("30 packets"));
        assert!(cut.stderr.starts_with("warning: in is cut off or damaged at byte"), "{}", cut.stderr);
    }
}

#[test]
fn damaged_bytes_never_cause_a_panic() {
    let packets: Vec<_> = mixed(40_000).into_iter().filter(|packet| packet.payload.len() < 400).collect();
    for seed in 0..400 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let layout = Layout {
            is_pcapng: random.bool(),
            link: [Link::Vlan, Link::CookedV2][seed as usize % 2],
            ..PLAIN
        };
        let mut file = layout.file(&packets);
        for _ in 0..random.usize(1..40) {
            let (at, any) = (random.usize(..file.len()), random.u8(..));
            file[at] = random.choice([0, 0xff, any, any]).unwrap();
        }
        let options = Options { interval: Some(1_000_000), ..Options::default() };
        if let Ok(report) = read(&mut &file[..], "in", options) {
            assert!(report.total.packets <= report.period.frames.count, "seed {seed}");
        }
    }
}

#[test]
fn packed_piped_and_rotated_files_give_the_same() {
    let packets = mixed(40_000);
    let folder = Folder::with("in", PLAIN.file(&packets));
    fs::write(folder.path("part0"), PLAIN.file(&packets[..40])).unwrap();
    fs::write(folder.path("part1"), Layout { is_pcapng: true, ..PLAIN }.file(&packets[40..])).unwrap();
    let shell = |script: &str| Run::of(&mut folder.command("sh", &["-ec", script, PROGRAM]));
    let expected = shell("$0 net packets in --format=json").json();
    for script in
        ["$0 net packets - <in", "gzip <in | $0 net packets -", "xz -k part1; $0 net packets part0 part1.xz"]
    {
        assert_eq!(shell(&format!("{script} --format=json")).json(), expected, "{script}");
    }
    let cut = shell("gzip <in | head -c 2000 | $0 net packets -");
    assert!(
        cut.result().contains("turns") && cut.stderr.contains("The gzip data of standard input is cut off"),
        "{cut:?}"
    );

    let twice = shell("$0 net packets in in --format=json");
    assert!(twice.stderr.contains("oldest first"), "{}", twice.stderr);
    assert_has(&twice.json()["total"], json!({"connection_count": 10, "retransmits": 0}));
    assert_eq!(twice.json()["frames"]["per_second"], expected["frames"]["per_second"]);
}

#[test]
fn ctrl_c_on_a_pipe_still_gives_the_report() {
    let folder = Folder::new();
    let mut command = folder.command(PROGRAM, &["net", "packets", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut pipe, packets) = (child.stdin.take().unwrap(), mixed(40_000));
    // It is more than a pipe holds, so the program is reading by the time that this returns.
    pipe.write_all(&PLAIN.file(&packets)).unwrap();
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let text = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(text.contains(&format!("\n{} packets", packets.len())), "{text}");
}

#[test]
fn a_pcapng_files_drops_are_shown() {
    for is_big_endian in [false, true] {
        let layout = Layout { is_pcapng: true, is_big_endian, ..PLAIN };
        let run =
            run([layout.file(&mixed(40_000)), layout.statistics(3), layout.statistics(7)].concat(), &[]);
        assert!(
            run.result().contains("packets, 7 dropped") && run.stderr.contains("dropped 7 packets"),
            "{run:?}"
        );
    }
}

#[test]
fn packets_in_simple_and_obsolete_blocks_are_said_to_be_left_out() {
    for is_big_endian in [false, true] {
        let layout = Layout { is_pcapng: true, is_big_endian, ..PLAIN };
        let unread = [layout.block(3, &[4], b"data"), layout.block(2, &[0, 0, 0, 4, 4], b"data")];
        let run = run([layout.file(&mixed(40_000)), unread.concat()].concat(), &[]);
        assert!(run.code == Some(0) && run.stderr.contains("2 packets"), "{run:?}");
    }
}

#[test]
fn a_port_that_is_used_again_is_a_new_connection_and_too_many_are_folded() {
    let (mut session, script) = (Session::on(5432), scripts::postgres());
    (0..3).for_each(|_| _ = session.open(20, 300).play(&script.speeches).close());
    let (mut file, flood) = (PLAIN.file(&session.packets), 60_000);
    let mut syn = session.send(Side::Client, 1, SYN, &[]).packets.pop().unwrap();
    for number in 0..flood {
        syn.ends[0] = (std::net::Ipv4Addr::from_bits(0x0a00_0000 + number), 40_000).into();
        file.extend(PLAIN.record(syn.time, &syn.frame(PLAIN.link)));
    }
    let report = read(&mut &file[..], "in", Options::default()).unwrap();
    assert_eq!(
        (report.total.connection_count, report.total.calls),
        (u64::from(flood) + 3, Some(3 * script.calls))
    );
    assert!(report.connections[..3].iter().all(|it| it.traffic.calls == Some(script.calls)));
    assert_eq!(report.connections.len(), MOST_LISTED);
    assert_eq!(report.folded.unwrap().connection_count, u64::from(flood) + 3 - MOST_LISTED as u64);
    assert!(report.notes.concat().contains("are folded") && report.warnings.concat().contains("ended early"));
}

#[test]
fn mistakes_get_a_cause_and_a_remedy() {
    let file = PLAIN.file(&mixed(40_000));
    run(b"", &[]).assert_refused(1, &["it is empty"]);
    run(&file[..20], &[]).assert_refused(1, &["in its header"]);
    run(b"12:00:01 IP a > b: Flags [S]\n", &[]).assert_refused(1, &["it looks like text", "tcpdump -w"]);
    run([&file[..20], &[105, 0, 0, 0], &file[24..]].concat(), &[])
        .assert_refused(1, &["link type is 105", "-i any"]);
    run(&file, &["--interval=1ms"]).assert_refused(2, &["100ms or more"]);
    let folder = Folder::with("in", &file);
    folder.run(&["net", "packets"]).assert_refused(2, &["--port"]);
    folder.run(&["net", "packets", "gone"]).assert_refused(1, &["no such file"]);
    folder.run(&["net", "packets", "."]).assert_refused(1, &["folder"]);
    folder
        .run(&["net", "packets", "--port=1", "-i", "none0"])
        .assert_refused(2, &["no interface none0", "lo"]);
    for file in [file, Layout { is_pcapng: true, ..PLAIN }.file(&mixed(1))] {
        Folder::with("in", file).run(&["report", "in"]).assert_refused(1, &["`waitscope net packets`"]);
    }
}
