//! A made-up packet capture of PostgreSQL, taken at the server.

use super::{assert_figures, assert_notes, clients, run};
use crate::oracle::fixture;
use crate::program::{Folder, PROGRAM, Run};

const SYN: u8 = 0x02;
const ACK: u8 = 0x10;
const ROUND_TRIP_US: u32 = 1000;

/// One connection in a pcap file of raw IP.
struct Wire {
    file: Vec<u8>,
    now_us: u32,
    port: u16,
    /// The client's next sequence number, and the server's.
    next: [u32; 2],
}

impl Wire {
    /// `from` is 0 for the client.
    fn send(&mut self, after_us: u32, from: usize, flags: u8, payload: &[u8]) {
        let (to, length) = (1 - from, 40 + payload.len() as u32);
        self.now_us += after_us;
        self.file.extend([1_700_000_000, self.now_us, length, length].map(u32::to_le_bytes).concat());
        self.file.extend([0x4500_0000 | length, 0, 0x4006_0000].map(u32::to_be_bytes).concat());
        self.file.extend([from, to].map(|end| [[10, 0, 0, 7], [10, 0, 0, 1]][end]).concat());
        self.file.extend([from, to].map(|end| [self.port, 5432][end].to_be_bytes()).concat());
        self.file.extend([self.next[from], self.next[to]].map(u32::to_be_bytes).concat());
        self.file.extend([&[0x50, flags, 0xff, 0xff, 0, 0, 0, 0], payload].concat());
        self.next[from] += payload.len() as u32 + u32::from(flags & SYN != 0);
    }
}

fn message(kind: &str, body: &str) -> Vec<u8> {
    [kind.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), body.as_bytes()].concat()
}

fn pcap() -> Vec<u8> {
    connections(1, 20)
}

fn connections(count: u16, transactions: usize) -> Vec<u8> {
    let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, 101].map(u32::to_le_bytes).concat();
    let mut wire = Wire { file: header, now_us: 0, port: 0, next: [100, 900] };
    for port in 40000..40000 + count {
        wire.port = port;
        connect(&mut wire, transactions);
    }
    wire.file
}

/// A login, and transactions of three calls. The server takes 2 ms for each turn, and the client 0.5 ms.
fn connect(wire: &mut Wire, transactions: usize) {
    wire.send(0, 0, SYN, &[]);
    wire.send(0, 1, SYN | ACK, &[]);
    wire.send(ROUND_TRIP_US, 0, ACK, &[]);
    wire.send(0, 0, ACK, &message("", "\0\x03\0\0user\0app\0\0"));
    wire.send(2000, 1, ACK, &[message("R", "\0\0\0\0"), message("Z", "I")].concat());
    for (sql, status) in [("BEGIN\0", "T"), ("LOCK t\0", "T"), ("COMMIT\0", "I")].repeat(transactions) {
        wire.send(ROUND_TRIP_US + 500, 0, ACK, &message("Q", sql));
        wire.send(2000, 1, ACK, &[message("C", sql), message("Z", status)].concat());
    }
}

#[test]
fn a_connection_for_each_transaction_has_its_handshake_and_login_counted() {
    let client = &clients(&Folder::with("input", connections(12, 1)), "input")[0];
    assert_figures(client, &[("/measured/round_trips", 5.0), ("/measured/network_s", 0.005)]);
}

#[test]
fn turns_transactions_and_times_come_from_the_packets() {
    let client = &clients(&Folder::with("input", pcap()), "input --address 10.0.0.7 --at 3ms")[0];
    assert_eq!(client["name"], "10.0.0.7 to 10.0.0.1:5432");
    assert_figures(
        client,
        &[
            ("/measured/count", 20.0),
            ("/measured/round_trips", 61.0 / 20.0),
            ("/measured/round_trip_s", 0.001),
            ("/measured/database_s", 61.0 * 0.002 / 20.0),
            ("/measured/client_s", 2.0 * 0.0005),
            ("/measured/pause_s", 0.0005),
            ("/predictions/0/per_second", 20.0 / (61.0 * 0.005 + 60.0 * 0.0005)),
        ],
    );
    assert_notes(client, &[]);
}

#[test]
fn every_kind_of_input_is_recognised_compressed_and_through_a_pipe() {
    for content in [pcap(), fixture("replay.trc").into_bytes()] {
        let folder = Folder::with("input", content);
        let plain = run(&folder, "input");
        for script in [
            "gzip -k input; $0 net model input.gz",
            "$0 net model - <input",
            "gzip <input | $0 net model -",
            "$0 net model <(cat input)",
        ] {
            assert_eq!(
                Run::of(&mut folder.command("bash", &["-c", script, PROGRAM])).result(),
                plain.result(),
                "{script}"
            );
        }
    }
}

#[test]
fn what_packets_cannot_answer_is_refused() {
    let folder = Folder::with("in.pcap", pcap());
    std::fs::write(folder.path("in.trc"), fixture("replay.trc")).unwrap();
    run(&folder, "in.pcap in.trc").assert_refused(2, &["one kind at a time"]);
    run(&folder, "in.pcap --application web").assert_refused(2, &["--address or --port"]);
    run(&folder, "in.pcap --port 1521").assert_refused(1, &["no TCP request"]);
    run(&Folder::with("in", "hello\n"), "in").assert_refused(1, &["looks like text", "SQL trace, or a pcap"]);
}
