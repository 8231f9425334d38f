//! PostgreSQL answers a GSSENCRequest with one byte, before any login.
//!
//! It logs nothing if the client then leaves, whichever the answer was. After an SSLRequest, a server that
//! has TLS would log an error.

use std::io::{self, ErrorKind};

use crate::probe::line::{Line, unexpected};

const GSSENC_REQUEST: u32 = 1234 << 16 | 5680;

pub fn question() -> Vec<u8> {
    [8, GSSENC_REQUEST].map(u32::to_be_bytes).concat()
}

pub fn answer(line: &Line) -> io::Result<()> {
    let mut answer = [0; 8];
    let length = line.receive_some(&mut answer)?;
    match &answer[..length] {
        b"G" | b"N" => Ok(()),
        [b'E', 0 | b'F' | b'c', ..] => Err(io::Error::new(
            ErrorKind::Unsupported,
            "PostgreSQL answered with an error: it is older than 12, or cannot start a process. Add --user",
        )),
        [] => Err(unexpected("the far end closed the connection")),
        _ => Err(unexpected("the answer is not PostgreSQL's")),
    }
}
