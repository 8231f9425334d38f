//! MySQL and MariaDB answer nothing but a login, so one is tried, with no password, and carried to its end.
//!
//! To hang up sooner would count towards `max_connect_errors`, at which the server blocks this host. A
//! refusal does not, but fail2ban and proxies count those, so there is only one in a run.

use std::{
    io::{self, ErrorKind, Read, Write},
    time::Instant,
};

use waitscope_analysis::net::probe::{Reply, Tally};

use super::SETTLING;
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
const TLS: u32 = 1 << 11;
const UTF8: u8 = 33;
const LONGEST_PACKET: u32 = 4096;
const MOST_EXCHANGES: usize = 5;

/// A server that does not admit this host sends an error in its place.
pub fn is_greeting(start: &[u8]) -> bool {
    matches!(start, [_, 0..=3, 0, 0, PROTOCOL_VERSION | ERROR, ..])
}

/// With its sequence number.
fn receive(stream: &mut impl Read) -> io::Result<(u8, Vec<u8>)> {
    let mut fill = |bytes: &mut [u8]| {
        stream.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => unexpected("the far end closed the connection"),
            _ => error,
        })
    };
    let mut header = [0; 4];
    fill(&mut header)?;
    let [low, middle, high, sequence] = header;
    let length = u32::from_le_bytes([low, middle, high, 0]);
    if length > LONGEST_PACKET {
        return Err(unexpected("the answer is not MySQL's"));
    }
    let mut payload = vec![0; length as usize];
    fill(&mut payload).map(|()| (sequence, payload))
}

fn packet(sequence: u8, payload: &[u8]) -> Vec<u8> {
    let [low, middle, high, _] = (payload.len() as u32).to_le_bytes();
    [&[low, middle, high, sequence], payload].concat()
}

/// From 11 on, MariaDB with `require_secure_transport` takes a login in the clear for a broken handshake. Older ones,
/// whose versions start with 5.5.5, do not, and may have no TLS in common with us.
fn needs_tls(greeting: &[u8]) -> bool {
    const ID_AND_SCRAMBLE: usize = 13;
    let mut parts = greeting.get(1..).unwrap_or_default().splitn(2, |&byte| byte == 0);
    let version = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let capabilities = parts.next().and_then(|rest| rest.get(ID_AND_SCRAMBLE..)?.first_chunk());
    let is_offered = capabilities.is_some_and(|&it| u32::from(u16::from_le_bytes(it)) & TLS != 0);
    is_offered && version.contains("MariaDB") && !version.starts_with("5.")
}

/// Alone, it asks for TLS.
fn start_of_login(capabilities: u32) -> Vec<u8> {
    [&capabilities.to_le_bytes()[..], &LONGEST_PACKET.to_le_bytes(), &[UTF8], &[0; 23]].concat()
}

/// It names a plugin that no server has. The server then asks for another, which gives a second round trip.
fn login_request(capabilities: u32) -> Vec<u8> {
    let no_password = [0];
    [&start_of_login(capabilities)[..], USER.as_bytes(), b"\0", &no_password, b"none\0"].concat()
}

/// For a user that it lacks, the server plays through the plugin of any other. Each gets an answer that it refuses
/// without counting a broken handshake.
fn harmless_answer(challenge: &[u8]) -> Vec<u8> {
    match challenge {
        // It counts a signature of another length.
        [SWITCH_PLUGIN, plugin @ ..] if plugin.starts_with(b"client_ed25519\0") => vec![0; 64],
        // It counts any wrong signature, but ends before that unless this packet is empty.
        [SWITCH_PLUGIN, plugin @ ..] if plugin.starts_with(b"parsec\0") => vec![0],
        _ => Vec::new(),
    }
}

fn log_in(
    line: &Line,
    mut stream: impl Read + Write,
    (mut sequence, mut request): (u8, Vec<u8>),
    replies: &mut Vec<Reply>,
) -> io::Result<()> {
    for _ in 0..MOST_EXCHANGES {
        let bytes = packet(sequence.wrapping_add(1), &request);
        let (reply, (last, answer)) =
            line.time(|| stream.write_all(&bytes).and_then(|()| receive(&mut stream)))?;
        replies.push(reply);
        sequence = last;
        request = match &answer[..] {
            [ERROR, ..] => return Ok(()),
            // An anonymous account let us in.
            [OK, ..] => return stream.write_all(&packet(0, &[QUIT])),
            challenge => harmless_answer(challenge),
        };
    }
    Ok(())
}

fn converse(mut line: &Line, replies: &mut Vec<Reply>) -> io::Result<()> {
    let (sequence, greeting) = receive(&mut line)?;
    if let [ERROR, _, _, words @ ..] = &greeting[..] {
        return Err(unexpected(format!("the server says: {}", String::from_utf8_lossy(words))));
    }
    if !needs_tls(&greeting) {
        return log_in(line, line, (sequence, login_request(CAPABILITIES)), replies);
    }
    let sequence = sequence.wrapping_add(1);
    line.send(&packet(sequence, &start_of_login(CAPABILITIES | TLS)))?;
    let mut stream = waitscope_sql::encrypt_unverified(line)?;
    // The server's end of the handshake is not to be timed.
    stream.flush()?;
    line.patience.sleep_until(Instant::now() + SETTLING)?;
    log_in(line, stream, (sequence, login_request(CAPABILITIES | TLS)), replies)
}

pub fn be_refused(line: &Line) -> Tally {
    let mut replies = Vec::new();
    let obstacle = converse(line, &mut replies).err().as_ref().map(obstacle);
    Tally { replies, obstacle }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_mariadb_that_offers_tls_gets_it() {
        let greeting = |version: &str, capabilities: u16| {
            [&[PROTOCOL_VERSION], version.as_bytes(), &[0; 14], &capabilities.to_le_bytes(), &[45]].concat()
        };
        assert!(needs_tls(&greeting("11.8.9-MariaDB-0+deb13u1", 0xfffe)));
        assert!(!needs_tls(&greeting("11.8.9-MariaDB", 0xf7fe)));
        assert!(!needs_tls(&greeting("5.5.5-10.11.18-MariaDB", 0xfffe)));
        assert!(!needs_tls(&greeting("8.4.3", 0xffff)) && !needs_tls(&[]));
    }

    #[test]
    fn parsec_is_not_led_on_to_ask_for_a_signature() {
        let length = |plugin: &[u8]| harmless_answer(&[&[SWITCH_PLUGIN], plugin, &[0; 33]].concat()).len();
        assert_eq!(
            [length(b"parsec"), length(b"client_ed25519"), length(b"mysql_native_password")],
            [1, 64, 0]
        );
    }
}
