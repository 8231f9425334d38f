//! What the watch and the editor say to each other. A message is two lengths, JSON, and a text's bytes.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use waitscope_model::Nanos;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub deadline: Nanos,
    pub signal: i32,
    /// The id of the probes' table.
    pub holds: u32,
    pub stops: Vec<Stop>,
}

/// How a process stands when it has been stopped at a gate. Registers go by their position.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stop {
    pub address: u64,
    /// It holds the pointer to the text, or with an `offset`, leads to that.
    pub register: u8,
    pub offset: Option<i64>,
    pub length: Option<u8>,
}

/// Names a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket {
    pub pid: u32,
    pub at: Nanos,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Begin(Setup),
    /// With `forks`, also its children from now on.
    Seize {
        pid: u32,
        forks: bool,
    },
    Release(Ticket),
    /// It comes with the new text.
    Edit(Ticket),
}

/// Each order to seize or to edit gets one of the first two.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Seized {
        pid: u32,
        errno: Option<i32>,
    },
    /// Or why not.
    Edited(Ticket, Result<(), String>),
    /// Of a process that was ever held. Its pid may be another's from now on.
    Ended(u32),
}

pub fn put(message: &impl Serialize, text: &[u8], out: &mut Vec<u8>) {
    let json = serde_json::to_vec(message).expect("messages are plain data");
    [json.len(), text.len()].iter().for_each(|&length| out.extend((length as u32).to_ne_bytes()));
    out.extend(json);
    out.extend(text);
}

/// Takes all whole messages off the front.
pub fn take<T: DeserializeOwned>(bytes: &mut Vec<u8>) -> serde_json::Result<Vec<(T, Vec<u8>)>> {
    fn first(bytes: &[u8]) -> Option<[&[u8]; 3]> {
        let (json, rest) = bytes.split_first_chunk()?;
        let (text, rest) = rest.split_first_chunk()?;
        let (json, rest) = rest.split_at_checked(u32::from_ne_bytes(*json) as usize)?;
        let (text, rest) = rest.split_at_checked(u32::from_ne_bytes(*text) as usize)?;
        Some([json, text, rest])
    }
    let (mut messages, mut rest) = (Vec::new(), &bytes[..]);
    while let Some([json, text, after]) = first(rest) {
        messages.push((serde_json::from_slice(json)?, text.to_vec()));
        rest = after;
    }
    bytes.drain(..bytes.len() - rest.len());
    Ok(messages)
}

/// Appends what has come, and gives whether the other end is still there.
pub fn receive(socket: &std::os::unix::net::UnixStream, bytes: &mut Vec<u8>) -> bool {
    use std::os::fd::AsRawFd;

    use nix::{errno::Errno, sys::socket};
    let mut buffer = [0; 16 << 10];
    // A flood must not keep the reader from its other work.
    for _ in 0..64 {
        match socket::recv(socket.as_raw_fd(), &mut buffer, socket::MsgFlags::MSG_DONTWAIT) {
            Err(Errno::EAGAIN | Errno::EINTR) => break,
            Ok(0) | Err(_) => return false,
            Ok(count) => bytes.extend(&buffer[..count]),
        }
    }
    true
}
