//! Sessions in each protocol, with the counts that they were written to have.

use super::wire::Side::{self, Client, Server};

pub struct Script {
    pub protocol: &'static str,
    pub port: u16,
    pub speeches: Vec<(Side, Vec<u8>)>,
    /// The speeches before the first call.
    pub login: usize,
    pub calls: u64,
    pub transactions: Option<u64>,
}

impl Script {
    pub fn turns(&self) -> u64 {
        self.speeches.windows(2).filter(|pair| (pair[0].0, pair[1].0) == (Client, Server)).count() as u64
    }
}

pub fn all() -> [Script; 5] {
    [postgres(), mysql(false), mysql(true), tns(314), tns(319)]
}

pub fn message(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag], &(body.len() as u32 + 4).to_be_bytes()[..], body].concat()
}

pub fn query(text: &str) -> Vec<u8> {
    message(b'Q', format!("{text}\0").as_bytes())
}

/// Rows of this width, and then the status.
pub fn result(rows: usize, width: usize, status: u8) -> Vec<u8> {
    // A value that looks like the end of a reply must not be taken for one.
    let value: Vec<u8> = message(b'Z', b"I").into_iter().cycle().take(width).collect();
    let row = message(b'D', &[&[0, 1], &(width as u32).to_be_bytes()[..], &value].concat());
    [row.repeat(rows), message(b'C', b"SELECT 1\0"), message(b'Z', &[status])].concat()
}

pub fn postgres() -> Script {
    let (sync, ready) = (message(b'S', b""), message(b'Z', b"I"));
    let execute = [message(b'B', &[0; 8]), message(b'E', &[0; 5]), sync.clone()].concat();
    let speeches = vec![
        (Client, vec![0, 0, 0, 8, 4, 210, 22, 47]),
        (Server, b"N".to_vec()),
        (Client, b"\0\0\0\x12\0\x03\0\0user\0app\0\0".to_vec()),
        (Server, [message(b'R', &[0; 4]), ready.clone()].concat()),
        // Its length reads as MySQL's command to execute.
        (Client, query("select a, b from t")),
        (Server, result(40, 100, b'I')),
        (Client, query("begin")),
        (Server, result(0, 0, b'T')),
        (Client, query(&format!("update t set v = '{}'", "top secret ".repeat(300)))),
        (Server, [message(b'E', b"SERROR\0\0"), message(b'Z', b"E")].concat()),
        (Client, query("rollback")),
        (Server, result(0, 0, b'I')),
        (Client, [message(b'P', b"\0select 1\0\0\0"), sync].concat()),
        (Server, [message(b'1', b""), ready].concat()),
        (Client, execute.repeat(3)),
        (Server, [message(b'2', b""), result(1, 5, b'I')].concat().repeat(3)),
        (Client, message(b'X', b"")),
    ];
    Script { protocol: "postgresql", port: 5432, speeches, login: 4, calls: 8, transactions: Some(5) }
}

/// Numbered from `first`.
pub fn packets(first: u8, bodies: &[&[u8]]) -> Vec<u8> {
    let packet = |(index, body): (usize, &&[u8])| {
        [&body.len().to_le_bytes()[..3], &[first.wrapping_add(index as u8)], body].concat()
    };
    bodies.iter().enumerate().flat_map(packet).collect()
}

pub fn mysql(deprecates_eof: bool) -> Script {
    const COLUMN: &[u8] = b"\x03def\0\0\0\x01a\0\x0c\x21\0\x09\0\0\0\xfd\0\0\0\0\0";
    let ok = |status: u8| [0, 0xfc, 1, 1, 0, status, 0, 0, 0];
    let rows = |count: usize, status: u8| {
        let (old, new) = ([0xfe, 0, 0, status, 0], [0xfe, 0, 0, status, 0, 0, 0]);
        let mut bodies: Vec<&[u8]> = vec![&[1], COLUMN];
        bodies.extend((!deprecates_eof).then_some(&old[..]));
        // An empty value begins as an OK packet does.
        bodies.extend([&b"\0"[..], b"\x0atop secret"].into_iter().cycle().take(count));
        bodies.push(if deprecates_eof { &new } else { &old });
        packets(1, &bodies)
    };
    let command = |body: &[u8]| packets(0, &[body]);
    let greeting =
        b"\x0a8.0.36\0\x01\0\0\0saltsalt\0\xff\xf7\x21\x02\0\x00\x01\x15\0\0\0\0\0\0\0\0\0\0saltsaltsalt\0";
    let login = [&[0, 0x82, 0, deprecates_eof.into()][..], &[0; 28], b"app\0\0"].concat();
    let speeches = vec![
        (Server, packets(0, &[greeting])),
        (Client, packets(1, &[&login])),
        (Server, packets(2, &[&ok(2)])),
        (Client, command(b"\x03select a from t")),
        (Server, rows(600, 2)),
        (Client, command(b"\x03begin")),
        (Server, packets(1, &[&ok(3)])),
        (Client, command(b"\x03select a from t")),
        (Server, rows(2, 3)),
        (Client, command(b"\x03selekt")),
        (Server, packets(1, &[b"\xff\x28\x04#42000bad"])),
        (Client, [command(b"\x19\x01\0\0\0"), command(b"\x03commit")].concat()),
        (Server, packets(1, &[&ok(2)])),
        (Client, command(b"\x0e")),
        (Server, packets(1, &[&ok(2)])),
        (Client, command(b"\x03do 1; do 2")),
        (Server, packets(1, &[&ok(2 | 8), &ok(2)])),
        (Client, [command(b"\x03do 1"), command(b"\x03do 2")].concat()),
        (Server, packets(1, &[&ok(2)]).repeat(2)),
        (Client, command(b"\x01")),
    ];
    Script { protocol: "mysql", port: 3306, speeches, login: 3, calls: 9, transactions: Some(5) }
}

pub fn tns(version: u16) -> Script {
    let short = |kind: u8, body: &[u8]| {
        [&(body.len() as u16 + 8).to_be_bytes()[..], &[0, 0, kind, 0, 0, 0], body].concat()
    };
    let packet = |kind: u8, body: &[u8]| match version {
        315.. => [&(body.len() as u32 + 8).to_be_bytes()[..], &[kind, 0, 0, 0], body].concat(),
        _ => short(kind, body),
    };
    let data = |start: &[u8], length: usize| packet(6, &[&[0, 0], start, &vec![0; length]].concat());
    let versioned =
        |kind: u8, length: usize| short(kind, &[&version.to_be_bytes()[..], &vec![0; length]].concat());
    let connect = [versioned(1, 64), short(6, b"\0\0(DESCRIPTION=(CONNECT_DATA=(SID=top secret)))")].concat();
    let marker = packet(12, &[1, 0, 2]);
    let speeches = vec![
        (Client, connect.clone()),
        (Server, short(11, &[])),
        (Client, connect),
        (Server, versioned(2, 31)),
        (Client, data(&[1, 6], 20)),
        (Server, data(&[1, 6], 200)),
        (Client, data(&[3, 94], 200)),
        // Only the long form can hold the second.
        (Server, [data(&[6], 8000), data(&[7], if version >= 315 { 70_000 } else { 100 })].concat()),
        (Client, [data(&[3, 94], 8000), data(&[9, 9], 500)].concat()),
        (Server, marker.repeat(2)),
        (Client, marker),
        (Server, data(&[4], 60)),
        (Client, data(&[3, 14], 1)),
        (Server, data(&[9], 6)),
        (Client, packet(6, &[0, 0x40])),
    ];
    Script { protocol: "tns", port: 1521, speeches, login: 6, calls: 3, transactions: None }
}
