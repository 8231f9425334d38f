//! MySQL and MariaDB answer nothing but a login, so one is tried, with no password, and carried to its end.
//!
//! To hang up sooner would count towards `max_connect_errors`, at which the server blocks this host. A
//! refusal does not, but fail2ban and proxies count those, so there is only one in a run.

use std::io;

use waitscope_analysis::net::probe::{Reply, Tally};

use crate::probe::{
    line::{Line, unexpected},
    pace::obstacle,
};

pub const USER: &str = "waitscope_probe";

const PROTOCOL_VERSION: u8 = 10;
const OK: u8 = 0;
const SWITCH_PLUGIN: u8 = 0xfe;
const ERROR: u8 = 0xff;
const QUIT: u8 = 1;
/// LONG_PASSWORD, PROTOCOL_41, SECURE_CONNECTION and PLUGIN_AUTH.
const CAPABILITIES: u32 = 1 | 1 << 9 | 1 << 15 | 1 << 19;
const UTF8: u8 = 33;
const LONGEST_PACKET: u32 = 4096;
const MOST_EXCHANGES: usize = 5;

/// A server that does not admit this host sends an error in its place.
pub fn is_greeting(start: &[u8]) -> bool {
    matches!(start, [_, 0..=3, 0, 0, PROTOCOL_VERSION | ERROR, ..])
}

/// With its sequence number.
fn receive(line: &Line) -> io::Result<(u8, Vec<u8>)> {
    let [low, middle, high, sequence] = line.receive_array()?;
    let length = u32::from_le_bytes([low, middle, high, 0]);
    if length > LONGEST_PACKET {
        return Err(unexpected("the answer is not MySQL's"));
    }
    let mut payload = vec![0; length as usize];
    line.receive(&mut payload).map(|()| (sequence, payload))
}

fn packet(sequence: u8, payload: &[u8]) -> Vec<u8> {
    let [low, middle, high, _] = (payload.len() as u32).to_le_bytes();
    [&[low, middle, high, sequence], payload].concat()
}

/// It names a plugin that no server has. The server then asks for another, which gives a second round trip.
fn login_request() -> Vec<u8> {
    let (limit, no_password) = (LONGEST_PACKET.to_le_bytes(), [0]);
    [
        &CAPABILITIES.to_le_bytes()[..],
        &limit,
        &[UTF8],
        &[0; 23],
        USER.as_bytes(),
        b"\0",
        &no_password,
        b"none\0",
    ]
    .concat()
}

fn converse(line: &Line, replies: &mut Vec<Reply>) -> io::Result<()> {
    let (mut sequence, greeting) = receive(line)?;
    if let [ERROR, _, _, words @ ..] = &greeting[..] {
        return Err(unexpected(format!("the server says: {}", String::from_utf8_lossy(words))));
    }
    let mut request = login_request();
    for _ in 0..MOST_EXCHANGES {
        let bytes = packet(sequence.wrapping_add(1), &request);
        let (reply, (last, answer)) = line.time(|| line.send(&bytes).and_then(|()| receive(line)))?;
        replies.push(reply);
        sequence = last;
        request = match &answer[..] {
            [ERROR, ..] => return Ok(()),
            // An anonymous account let us in.
            [OK, ..] => return line.send(&packet(0, &[QUIT])),
            // A signature of another length would count as a broken handshake.
            [SWITCH_PLUGIN, plugin @ ..] if plugin.starts_with(b"client_ed25519\0") => vec![0; 64],
            _ => Vec::new(),
        };
    }
    Ok(())
}

pub fn be_refused(line: &Line) -> Tally {
    let mut replies = Vec::new();
    let obstacle = converse(line, &mut replies).err().as_ref().map(obstacle);
    Tally { replies, obstacle }
}
