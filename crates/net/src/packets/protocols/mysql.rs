//! The protocol of MySQL and MariaDB. A call is a command that the server answers.

use std::collections::VecDeque;

use waitscope_analysis::net::packets::Protocol;

use super::framing::{Counts, Grammar, LONGEST_HEAD, Role, Stop, first, require};

const HEADER: usize = 4;
const COMPRESSED_HEADER: usize = 7;
/// A packet of this length goes on in the next.
const FULL: usize = 0xff_ffff;
const MOST_PIPELINED: usize = 1024;

/// Query, statement execute, statement fetch, and MariaDB's bulk execute.
const STATEMENTS: [u8; 4] = [0x03, 0x17, FETCH, 0xfa];
const FETCH: u8 = 0x1c;
/// Init DB, ping, statement reset and connection reset, whose reply is one packet.
const BRIEF: [u8; 4] = [0x02, 0x0e, 0x1a, 0x1f];
/// Change user and connection reset, which roll an open transaction back.
const RENEWING: [u8; 2] = [0x11, 0x1f];
/// Quit, statement send long data, statement close, and a semi-synchronous replica's acknowledgement.
const UNANSWERED: [u8; 4] = [0x01, 0x18, 0x19, 0xef];
const DEADLOCK: [u8; 2] = 1213u16.to_le_bytes();

/// Capabilities: zlib or zstd, and TLS.
const COMPRESSES: u32 = 0x20 | 1 << 26;
const ENCRYPTS: u32 = 0x800;
/// Status flags.
const IN_TRANSACTION: u16 = 0x01;
const MORE_RESULTS: u16 = 0x08;
const HAS_CURSOR: u16 = 0x40;

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    Greeting,
    Greeted,
    LoggingIn {
        compresses: bool,
    },
    #[default]
    Commands,
    Compressed,
}

/// What the server's next packet is.
#[derive(Clone, Copy, Default, PartialEq)]
enum Reply {
    #[default]
    Nothing,
    Result,
    Columns,
    Rows,
    /// Rows of a cursor, whose statement has ended.
    Fetched,
    /// The result, once the client has sent a file.
    AfterFile,
    /// Part of a reply that runs no statement.
    Other,
}

#[derive(Default)]
pub struct MySql {
    phase: Phase,
    unanswered: VecDeque<u8>,
    reply: Reply,
    next_number: u8,
    /// By role.
    goes_on: [bool; 2],
    has_stray_packet: bool,
    /// The last packet began a command that could not be read, or went on with one.
    follows_packed_command: bool,
}

fn length_of(bytes: [u8; 3]) -> usize {
    u32::from_le_bytes([bytes[0], bytes[1], bytes[2], 0]) as usize
}

fn is_command(byte: u8) -> bool {
    matches!(byte, 0x01..=0x20 | 0xef | 0xfa)
}

/// Of an OK packet, where two numbers of any length come first, or of an EOF packet.
fn status(body: &[u8]) -> Result<u16, Stop> {
    let after_number = |at: usize| {
        body.get(at).map(|byte| match byte {
            0xfc => at + 3,
            0xfd => at + 4,
            0xfe => at + 9,
            _ => at + 1,
        })
    };
    let at = if body.len() == 5 { Some(3) } else { after_number(1).and_then(after_number) };
    at.and_then(|at| body.get(at..)?.first_chunk().copied()).map(u16::from_le_bytes).ok_or(Stop::Invalid)
}

impl MySql {
    pub fn at_greeting() -> Self {
        Self { phase: Phase::Greeting, ..Self::default() }
    }

    pub fn compressed() -> Self {
        Self { phase: Phase::Compressed, ..Self::default() }
    }

    /// Only short commands are sent as they are. The others have an answer, except for a parameter's long data.
    fn read_compressed(&mut self, from: Role, bytes: &[u8], counts: &mut Counts) -> Result<usize, Stop> {
        let [a, b, c, number, unpacked @ ..] = first::<COMPRESSED_HEADER>(bytes)?;
        let length = length_of([a, b, c]);
        let begins_command = from == Role::Client && number == 0 && !self.goes_on[0];
        if begins_command && length_of(unpacked) == 0 {
            require(length > HEADER)?;
            let [.., inner_number, command] = first::<{ COMPRESSED_HEADER + HEADER + 1 }>(bytes)?;
            require(inner_number == 0 && is_command(command))?;
            counts.calls += u64::from(!UNANSWERED.contains(&command));
        } else if begins_command {
            require(length > 0)?;
            // How zlib and zstd begin.
            require(matches!(first::<{ COMPRESSED_HEADER + 1 }>(bytes)?, [.., 0x78 | 0x28]))?;
            counts.calls += 1;
        }
        // Only with long data and with pipelining does the next command come at once.
        counts.unread_requests += u64::from(begins_command && self.follows_packed_command);
        self.follows_packed_command = match begins_command {
            true => length_of(unpacked) != 0,
            false => from == Role::Client && self.follows_packed_command,
        };
        // The numbers start again after 256 packets of one command.
        self.goes_on[0] = from == Role::Client && number == u8::MAX;
        Ok(COMPRESSED_HEADER + length)
    }

    fn request(&mut self, number: u8, body: &[u8], counts: &mut Counts) -> Result<(), Stop> {
        if self.phase == Phase::Greeted {
            let capabilities = u32::from_le_bytes(body.first_chunk().copied().ok_or(Stop::Invalid)?);
            counts.is_encrypted = capabilities & ENCRYPTS != 0;
            self.phase = Phase::LoggingIn { compresses: capabilities & COMPRESSES != 0 };
        } else if number != 0 || self.reply == Reply::AfterFile {
            self.has_stray_packet = true;
        } else {
            let command = body.first().copied().filter(|&byte| is_command(byte)).ok_or(Stop::Invalid)?;
            self.phase = Phase::Commands;
            if self.reply == Reply::Other && self.unanswered.is_empty() {
                self.reply = Reply::Nothing;
            }
            if !UNANSWERED.contains(&command) {
                counts.calls += 1;
                if self.unanswered.len() < MOST_PIPELINED {
                    self.unanswered.push_back(command);
                }
            }
        }
        Ok(())
    }

    /// `body` is the start of a packet of this `length`.
    fn answer(&mut self, number: u8, length: usize, body: &[u8], counts: &mut Counts) -> Result<(), Stop> {
        let follows = number == self.next_number;
        // After 256 packets that describe a prepared statement, the next reply's number follows too.
        let describes = matches!(body, [0xfe, ..]) || (matches!(body, [0x03, ..]) && length > 2);
        let is_next = !follows || (number == 1 && !describes && !self.unanswered.is_empty());
        if self.reply == Reply::Nothing || (self.reply == Reply::Other && is_next) {
            let command = self.unanswered.pop_front();
            if command.is_some_and(|command| RENEWING.contains(&command)) {
                counts.transactions += u64::from(std::mem::take(&mut counts.is_in_transaction));
            }
            self.reply = match command {
                Some(FETCH) => Reply::Fetched,
                Some(command) if STATEMENTS.contains(&command) => Reply::Result,
                Some(command) if BRIEF.contains(&command) => Reply::Nothing,
                _ => Reply::Other,
            };
        } else {
            require(follows || self.reply == Reply::AfterFile)?;
        }
        let mut end = |status: u16| {
            counts.is_in_transaction = status & IN_TRANSACTION != 0;
            counts.transactions += u64::from(status & (IN_TRANSACTION | MORE_RESULTS) == 0);
            if status & MORE_RESULTS == 0 { Reply::Nothing } else { Reply::Result }
        };
        self.reply = match (self.reply, body) {
            // The second is MariaDB's report of progress.
            (Reply::Nothing | Reply::Other, _) | (_, [0xff, 0xff, 0xff, ..]) => self.reply,
            (Reply::Fetched, [0xfe | 0xff, ..]) if length < FULL => Reply::Nothing,
            // An error has no status, and mostly leaves the transaction as it was. After a deadlock, the client's
            // ROLLBACK is what counts.
            (_, [0xff, code @ ..]) => {
                counts.transactions += u64::from(!counts.is_in_transaction);
                counts.is_in_transaction &= !code.starts_with(&DEADLOCK);
                Reply::Nothing
            }
            (Reply::Result | Reply::AfterFile, [0x00, ..]) => end(status(body)?),
            (Reply::Result, [0xfb, ..]) => Reply::AfterFile,
            (Reply::Result, _) => Reply::Columns,
            // Only the old form of EOF also stands between columns and rows.
            (Reply::Columns, [0xfe, ..]) if length == 5 && status(body)? & HAS_CURSOR == 0 => Reply::Rows,
            (Reply::Columns | Reply::Rows, [0xfe, ..]) if length < FULL => end(status(body)?),
            (reply, _) => reply,
        };
        Ok(())
    }
}

impl Grammar for MySql {
    fn protocol(&self) -> Protocol {
        Protocol::MySql
    }

    fn read(&mut self, from: Role, bytes: &[u8], counts: &mut Counts) -> Result<usize, Stop> {
        if self.phase == Phase::Compressed {
            return self.read_compressed(from, bytes, counts);
        }
        let [length @ .., number] = first::<HEADER>(bytes)?;
        let length = length_of(length);
        // As little as will do, since packets may be cut short.
        let wanted = match (from, self.phase, bytes.get(HEADER)) {
            (_, Phase::Greeting | Phase::Greeted, _) => 4,
            (Role::Server, _, Some(0x00 | 0xfe | 0xff)) => LONGEST_HEAD - HEADER,
            _ => 1,
        };
        let needed = HEADER + wanted.min(length);
        let body = bytes.get(HEADER..needed).ok_or(Stop::Needs(needed))?;
        let is_continued = std::mem::replace(&mut self.goes_on[from as usize], length == FULL);
        match (from, self.phase) {
            _ if is_continued => {}
            (Role::Client, _) => self.request(number, body, counts)?,
            (Role::Server, Phase::Greeting) => {
                require(number == 0 && matches!(body, [10, b'1'..=b'9', ..]))?;
                self.phase = Phase::Greeted;
            }
            (Role::Server, Phase::LoggingIn { compresses }) if body.first() == Some(&0) => {
                self.phase = if compresses { Phase::Compressed } else { Phase::Commands };
            }
            (Role::Server, Phase::Commands) => self.answer(number, length, body, counts)?,
            (Role::Server, _) => {}
        }
        if from == Role::Server {
            self.next_number = number.wrapping_add(1);
        }
        Ok(HEADER + length)
    }

    fn is_evident(&self, counts: &Counts, _: bool) -> bool {
        self.phase == Phase::Greeted || (counts.calls > 0 && !self.has_stray_packet)
    }

    fn shows_transactions(&self) -> bool {
        self.phase != Phase::Compressed
    }

    fn owes_nothing(&self) -> bool {
        self.phase == Phase::Commands && self.reply == Reply::Nothing && self.unanswered.is_empty()
    }

    fn lose_track(&mut self, of: Role) {
        (self.goes_on, self.follows_packed_command) = ([false; 2], false);
        self.reply = Reply::Nothing;
        self.unanswered.clear();
        match (of, self.phase) {
            (_, Phase::Greeted) => self.phase = Phase::Commands,
            // Most commands are queries, and the reply to this one may still be read.
            (Role::Client, Phase::Commands) => self.unanswered.push_back(STATEMENTS[0]),
            _ => {}
        }
    }
}
