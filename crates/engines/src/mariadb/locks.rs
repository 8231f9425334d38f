//! Whom an InnoDB transaction waits for. From 10.6 on it points to the lock that it asks for, and next to
//! the transaction in its way. No function gives these members, so they are found by how they point at
//! each other, and that is checked again with every answer.

use std::cell::Cell;

use waitscope_host::Memory;

use crate::Image;

/// As much as is searched of what a session keeps for its storage engines, and of a transaction.
const ENGINE_WORDS: usize = 512;
const TRANSACTION_WORDS: usize = 1024;
/// Memory that is all pointers would offer half a million.
const MOST_GUESSES: usize = 50_000;

/// In words.
#[derive(Clone, Copy)]
struct Offsets {
    transaction_in_session: usize,
    session_in_transaction: usize,
    wanted_lock: usize,
}

pub struct Locks {
    /// In words, within a session.
    engines: usize,
    offsets: Cell<Option<Offsets>>,
}

impl Offsets {
    fn holder(self, memory: &Memory, session: u64) -> Option<u64> {
        let member = |object: u64, word: usize| memory.pointer(object.checked_add(8 * word as u64)?);
        let own = member(session, self.transaction_in_session)?;
        let (lock, other) = (member(own, self.wanted_lock)?, member(own, self.wanted_lock + 1)?);
        let holder = member(other, self.session_in_transaction).filter(|&holder| holder != session)?;
        let is_sound = member(own, self.session_in_transaction)? == session
            && member(lock, 0)? == own
            && member(holder, self.transaction_in_session)? == other;
        is_sound.then_some(holder)
    }

    fn find(memory: &Memory, session: u64, engines: usize) -> Option<Self> {
        let is_near = |pointer: u64| pointer.is_multiple_of(8) && (1 << 32..1 << 47).contains(&pointer);
        let pointers = (engines..).zip(memory.words(session + 8 * engines as u64, ENGINE_WORDS));
        let guesses = |(transaction_in_session, pointer): (usize, u64)| {
            let words = memory.words(pointer, TRANSACTION_WORDS);
            let session_in_transaction = words.iter().position(|&word| word == session)?;
            // It starts with its neighbours in a list.
            let places = (2..words.len() - 1).filter(move |&at| is_near(words[at]) && is_near(words[at + 1]));
            Some(places.map(move |wanted_lock| Self {
                transaction_in_session,
                session_in_transaction,
                wanted_lock,
            }))
        };
        let all = pointers.filter(|&(_, pointer)| is_near(pointer)).filter_map(guesses).flatten();
        all.take(MOST_GUESSES).find(|offsets| offsets.holder(memory, session).is_some())
    }
}

impl Locks {
    pub fn of(image: &Image) -> Self {
        let engines = image.program.members("thd_get_ha_data").last().and_then(|&it| u16::try_from(it).ok());
        Self { engines: usize::from(engines.unwrap_or(0)) / 8, offsets: Cell::new(None) }
    }

    /// The session in this one's way, if it waits for a lock.
    pub fn holder(&self, memory: &Memory, session: u64) -> Option<u64> {
        let offsets = self.offsets.get().or_else(|| Offsets::find(memory, session, self.engines))?;
        self.offsets.set(Some(offsets));
        offsets.holder(memory, session)
    }
}
