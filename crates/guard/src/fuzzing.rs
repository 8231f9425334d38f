//! The way into this crate's private readers, for `fuzz/`.

use crate::{
    Rules,
    editor::wire::{self, Order, Reply},
    sieve,
    text::Text,
};

/// Whether the probes would pass on less than every statement.
pub fn make_sieve(rules: &Rules) -> bool {
    sieve::of(rules.0.iter(), true).always == 0
}

/// The bytes that the server would get for `new`, in place of `old`.
pub fn encode(old: &[u8], new: &str) -> Option<Vec<u8>> {
    Text::of(old).successor(new, false)
}

/// Whether the editor or the watch would take it for a message of the other's.
pub fn hear(bytes: &[u8]) -> bool {
    wire::take::<Order>(&mut bytes.to_vec()).is_ok_and(|it| !it.is_empty())
        || wire::take::<Reply>(&mut bytes.to_vec()).is_ok_and(|it| !it.is_empty())
}
