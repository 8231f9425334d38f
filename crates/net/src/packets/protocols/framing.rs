//! Cuts both streams into messages, keeping no more of each than its first few bytes.

use waitscope_analysis::net::packets::Protocol;

use crate::packets::{stream::Piece, turns::End};

/// The most of a message that a grammar may ask for.
pub const LONGEST_HEAD: usize = 28;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Client,
    Server,
}

/// Why a message's start could not be read.
pub enum Stop {
    /// So many of its bytes are needed, which is no more than it has.
    Needs(usize),
    Invalid,
}

pub fn first<const N: usize>(bytes: &[u8]) -> Result<[u8; N], Stop> {
    bytes.first_chunk().copied().ok_or(Stop::Needs(N))
}

pub fn require(holds: bool) -> Result<(), Stop> {
    if holds { Ok(()) } else { Err(Stop::Invalid) }
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub calls: u64,
    pub transactions: u64,
    pub is_in_transaction: bool,
    /// Nothing more can be read.
    pub is_encrypted: bool,
    /// Speeches that could not be followed to their end.
    pub unread_requests: u64,
    pub unread_replies: u64,
}

pub trait Grammar {
    fn protocol(&self) -> Protocol;

    /// Takes the message that `bytes` begin, and gives its length. If it needs more, it changes nothing.
    fn read(&mut self, from: Role, bytes: &[u8], counts: &mut Counts) -> Result<usize, Stop>;

    /// Whether the one speech that it has read is surely of this protocol.
    fn is_evident(&self, counts: &Counts, knows_roles: bool) -> bool;

    fn tells_roles(&self) -> bool {
        true
    }

    fn shows_transactions(&self) -> bool {
        false
    }

    /// Whether the server is known to have answered everything, so that what it sends was not waited for.
    fn owes_nothing(&self) -> bool {
        false
    }

    /// Whether both ends send when they like, so that nothing is an answer.
    fn is_streaming(&self) -> bool {
        false
    }

    fn begin_speech(&mut self, _from: Role) {}

    /// Some messages will never be seen.
    fn lose_track(&mut self, _of: Role) {}
}

#[derive(Default)]
struct Framer {
    head: [u8; LONGEST_HEAD],
    filled: usize,
    /// How far `head` has to be filled.
    needed: usize,
    /// What remains of a message that has been read.
    to_skip: u64,
    is_lost: bool,
}

impl Framer {
    fn add(&mut self, piece: &Piece, mut read: impl FnMut(&[u8]) -> Result<usize, Stop>) -> Option<()> {
        let mut bytes = piece.bytes;
        loop {
            let skipped = self.to_skip.min(bytes.len() as u64);
            (self.to_skip, bytes) = (self.to_skip - skipped, &bytes[skipped as usize..]);
            if bytes.is_empty() {
                break;
            }
            let outcome = if self.filled == 0 {
                read(bytes)
            } else {
                let (taken, rest) = bytes.split_at(bytes.len().min(self.needed - self.filled));
                self.head[self.filled..][..taken.len()].copy_from_slice(taken);
                (self.filled, bytes) = (self.filled + taken.len(), rest);
                read(&self.head[..self.filled])
            };
            match outcome {
                Ok(length) => self.to_skip = length.checked_sub(std::mem::take(&mut self.filled))? as u64,
                Err(Stop::Needs(needed)) if self.filled == 0 => {
                    self.head[..bytes.len()].copy_from_slice(bytes);
                    (self.filled, self.needed, bytes) = (bytes.len(), needed, &[]);
                }
                Err(Stop::Needs(needed)) => self.needed = needed,
                Err(Stop::Invalid) => return None,
            }
        }
        // What was not captured does no harm inside a message.
        self.to_skip = self.to_skip.checked_sub(piece.length - piece.bytes.len() as u64)?;
        Some(())
    }
}

pub struct Dialogue {
    pub grammar: Box<dyn Grammar>,
    pub server: End,
    pub counts: Counts,
    framers: [Framer; 2],
    calls_before_speech: u64,
}

impl Dialogue {
    pub fn new(grammar: Box<dyn Grammar>, server: End) -> Self {
        Self {
            grammar,
            server,
            counts: Counts::default(),
            framers: Default::default(),
            calls_before_speech: 0,
        }
    }

    pub fn add(&mut self, from: End, piece: &Piece, begins_speech: bool) {
        let role = if from == self.server { Role::Server } else { Role::Client };
        if begins_speech {
            self.end_speech();
            self.grammar.begin_speech(role);
        }
        let Self { grammar, counts, framers, .. } = self;
        let framer = &mut framers[from];
        if framer.is_lost || counts.is_encrypted {
            return;
        }
        let read =
            |bytes: &[u8]| require(!counts.is_encrypted).and_then(|()| grammar.read(role, bytes, counts));
        if framer.add(piece, read).is_none() {
            *framer = Framer { is_lost: true, ..Framer::default() };
            grammar.lose_track(role);
        }
    }

    pub fn end_speech(&mut self) {
        if std::mem::take(&mut self.framers[1 - self.server].is_lost) {
            self.counts.unread_requests += 1;
            // Nearly every request holds one call.
            self.counts.calls = self.counts.calls.max(self.calls_before_speech + 1);
        }
        self.counts.unread_replies += u64::from(std::mem::take(&mut self.framers[self.server].is_lost));
        self.calls_before_speech = self.counts.calls;
    }

    pub fn is_unbroken(&self) -> bool {
        self.framers.iter().all(|framer| !framer.is_lost)
    }

    pub fn server_is_idle(&self) -> bool {
        self.grammar.owes_nothing() && self.is_unbroken() && self.is_between_messages()
    }

    pub fn is_between_messages(&self) -> bool {
        self.framers.iter().all(|framer| framer.filled == 0 && framer.to_skip == 0)
    }
}
