//! The names of an instance's wait events. Their numbers change with any patch, so they are never kept.

use crate::{Image, Query};

pub const SYMBOLS: [&str; 2] = ["ksledt_", "ksledt_size"];
const ENTRY_BYTES: u64 = 56;
const MOST_EVENTS: u32 = 8192;
const NAME_BYTES: usize = 128;
/// Every version has each of these once.
const EXPECTED: [&str; 5] =
    [super::CLIENT_WAIT, "db file sequential read", "log file sync", "log file parallel write", "pmon timer"];
/// In these a server process waits for its next piece of work.
const BETWEEN_CALLS: [&str; 7] = [
    super::CLIENT_WAIT,
    "SQL*Net vector message from client",
    "PX Idle Wait",
    "PX Deq: Execution Msg",
    "jobq slave wait",
    "shared server idle wait",
    "virtual circuit next request",
];

/// By their numbers.
#[derive(Clone, Default)]
pub struct Events(Vec<String>);

impl Events {
    fn checked(names: Vec<String>) -> Option<Self> {
        let is_there = |expected: &&str| names.iter().filter(|name| name == expected).count() == 1;
        EXPECTED.iter().all(is_there).then_some(Self(names))
    }

    /// From the table that X$KSLED shows, whose entries start with a pointer to the name.
    pub fn in_memory(image: &Image) -> Result<Self, String> {
        let table = image.pointer("ksledt_").ok_or("its table of events, `ksledt_`, was not found")?;
        let count = image.u32("ksledt_size");
        let name = |number: u32| {
            let address = image.memory.pointer(table.checked_add(ENTRY_BYTES * u64::from(number))?)?;
            let name = String::from_utf8(image.memory.text(address, NAME_BYTES)?).ok()?;
            (!name.is_empty() && !name.contains(char::is_control)).then_some(name)
        };
        let names: Vec<_> = (0..count.unwrap_or(MOST_EVENTS).min(MOST_EVENTS)).map_while(name).collect();
        let is_whole = count.is_none_or(|count| count as usize == names.len());
        let events = Self::checked(names).filter(|_| is_whole);
        events.ok_or_else(|| {
            "its table of events, `ksledt_`, is not laid out as in the known versions".to_owned()
        })
    }

    pub fn by_query(query: Query) -> Result<Self, String> {
        let rows = query("select event#, name from v$event_name order by event#")?;
        let name = |(at, row): (usize, Vec<Option<String>>)| match &row[..] {
            [Some(number), Some(name)] if number.parse() == Ok(at) => Some(name.clone()),
            _ => None,
        };
        let names = rows.into_iter().enumerate().map(name).collect::<Option<_>>();
        names.and_then(Self::checked).ok_or_else(|| "V$EVENT_NAME does not hold the usual events".to_owned())
    }

    /// A wait's word is its event's number plus one.
    pub fn name(&self, word: u32) -> Option<&str> {
        self.0.get(word.checked_sub(1)? as usize).map(String::as_str)
    }

    pub fn between_calls(&self) -> Vec<u32> {
        (1..)
            .zip(&self.0)
            .filter(|(_, name)| BETWEEN_CALLS.contains(&&name[..]))
            .map(|(word, _)| word)
            .collect()
    }
}
