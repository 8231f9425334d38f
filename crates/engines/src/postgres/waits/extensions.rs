//! Names that extensions give their waits, which are only in the server's shared memory.

use waitscope_host::Memory;
use waitscope_symbols::Reference;

use crate::Image;

const NAME_BYTES: usize = 64;
/// Bounds every walk, whatever the memory holds.
const MOST_ENTRIES: usize = 256;

fn name_at(memory: &Memory, address: u64) -> Option<String> {
    Some(String::from_utf8_lossy(&memory.text(address, NAME_BYTES)?).into_owned())
}

/// `NamedLWLockTrancheArray` holds pairs of a number and a pointer to a name.
pub fn tranche_name(image: &Image, tranche: u32) -> Option<String> {
    let (array, count) =
        (image.pointer("NamedLWLockTrancheArray")?, image.u32("NamedLWLockTrancheRequests")?);
    let mut entries = (0..u64::from(count)).take(MOST_ENTRIES).map(|index| array.wrapping_add(index * 16));
    let entry = entries.find(|&entry| image.memory.u32(entry) == Some(tranche))?;
    name_at(&image.memory, image.memory.pointer(entry.wrapping_add(8))?)
}

/// Since version 17, custom events are in a hash table that `GetWaitEventCustomNames` walks.
pub fn event_name(image: &Image, word: u32) -> Option<String> {
    image.references("GetWaitEventCustomNames").into_iter().find_map(|reference| match reference {
        Reference::Value(variable) => search_table(&image.memory, image.memory.pointer(variable)?, word),
        Reference::Array(_) => None,
    })
}

/// The table is small enough for one segment of buckets. An entry is a link, a hash, a name and a word.
fn search_table(memory: &Memory, table: u64, word: u32) -> Option<String> {
    const DIRECTORY: u64 = 8;
    const NAME: u64 = 16;
    let segment = memory.pointer(memory.pointer(table.wrapping_add(DIRECTORY))?)?;
    let buckets = (0..MOST_ENTRIES as u64).map(|bucket| memory.pointer(segment.wrapping_add(bucket * 8)));
    let entries = buckets.flat_map(|first| std::iter::successors(first, |&entry| memory.pointer(entry)));
    let mut names = entries.take(MOST_ENTRIES).map(|entry| entry.wrapping_add(NAME));
    name_at(memory, names.find(|name| memory.u32(name.wrapping_add(NAME_BYTES as u64)) == Some(word))?)
}
