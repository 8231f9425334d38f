//! The CONNECT packet of `tnsping`, which Oracle's listener answers itself.

use std::io;

use crate::probe::line::{Line, unexpected};

const COMMAND: &[u8] = b"(CONNECT_DATA=(COMMAND=ping))";
const COMMAND_AT: u16 = 58;
const HEADER: usize = 8;
const CONNECT: u8 = 1;
const ACCEPT: u8 = 2;
const REFUSE: u8 = 4;
const REDIRECT: u8 = 5;
const RESEND: u8 = 11;

pub fn ping() -> Vec<u8> {
    let (version, lowest_version, session_unit, transport_unit, abilities) = (312, 300, 2048, 32767, 0x7f08);
    let (length, one_in_our_byte_order) = (COMMAND.len() as u16, 0x0100);
    let header = [COMMAND_AT + length, 0, u16::from(CONNECT) << 8, 0];
    let options =
        [version, lowest_version, 0, session_unit, transport_unit, abilities, 0, one_in_our_byte_order];
    let fields = header.into_iter().chain(options).chain([length, COMMAND_AT]);
    let mut packet: Vec<_> = fields.flat_map(u16::to_be_bytes).collect();
    packet.resize(COMMAND_AT.into(), 0);
    packet.extend(COMMAND);
    packet
}

/// The usual one is a refusal with `ERR=0`. Any is one round trip, and a redirection is not followed.
pub fn answer(line: &Line) -> io::Result<()> {
    let [high, low, _, _, kind, ..] = line.receive_array::<HEADER>()?;
    match usize::from(u16::from_be_bytes([high, low])).checked_sub(HEADER) {
        Some(rest @ ..=4096) if [ACCEPT, REFUSE, REDIRECT, RESEND].contains(&kind) => {
            line.receive(&mut vec![0; rest])
        }
        _ => Err(unexpected("the answer is not a TNS packet")),
    }
}
