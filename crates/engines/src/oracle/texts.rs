//! Finding a statement's text. A session shows only its hash value, which is made from the text, so no
//! text is ever taken on trust.

use std::collections::{HashMap, HashSet};

use waitscope_host::Memory;

use super::{sql_hash, sql_id};

/// Where 19c has the text, in a cursor's handle.
const TEXT_IN_HANDLE: u64 = 0x1c0;
const HANDLE_WORDS: usize = 80;
const LONGEST_TEXT: usize = 32 << 10;
const MOST_BYTES: usize = 4 << 20;
const MOST_FAILURES: usize = 50_000;

#[derive(Default)]
pub struct Texts {
    /// Of recent hard parses, by hash value: this generation's and the one's before.
    parsed: [HashMap<u32, Vec<u8>>; 2],
    bytes: usize,
    searched_in_vain: HashSet<(u32, u64)>,
}

/// Some clients send a closing NUL, which is then hashed too.
fn hashes(text: &[u8]) -> [u64; 2] {
    [sql_hash(text), sql_hash(&[text, b"\0"].concat())]
}

fn proven(text: Vec<u8>, hash_value: u32) -> Option<(Vec<u8>, String)> {
    let hash = hashes(&text).into_iter().find(|&hash| hash as u32 == hash_value)?;
    Some((text, sql_id(hash)))
}

/// Other versions have it nearby, or point to it.
fn in_handle(memory: &Memory, handle: u64, hash_value: u32) -> Option<(Vec<u8>, String)> {
    let text_at = |address: u64| {
        let start = memory.text(address, 256).filter(|it| it.len() > 2 && it[..3].is_ascii())?;
        proven(if start.len() < 255 { start } else { memory.text(address, LONGEST_TEXT)? }, hash_value)
    };
    text_at(handle.checked_add(TEXT_IN_HANDLE)?).or_else(|| {
        let words = (0..).zip(memory.words(handle, HANDLE_WORDS)).filter(|&(_, word)| word != 0);
        let is_text = |word: u64| word.to_le_bytes()[..6].iter().all(|byte| (b'\t'..=b'~').contains(byte));
        words.map(|(at, word)| if is_text(word) { handle + 8 * at } else { word }).find_map(text_at)
    })
}

impl Texts {
    pub fn note_parse(&mut self, text: &[u8]) {
        let text = text.strip_suffix(b"\0").unwrap_or(text);
        self.bytes += 2 * (text.len() + 64);
        if self.bytes > MOST_BYTES {
            (self.parsed[1], self.bytes) = (std::mem::take(&mut self.parsed[0]), 0);
        }
        self.parsed[0].extend(hashes(text).map(|hash| (hash as u32, text.to_vec())));
    }

    /// With its `sql_id`.
    pub fn find(&mut self, memory: &Memory, hash_value: u32, handle: u64) -> Option<(Vec<u8>, String)> {
        if let Some(text) = self.parsed.iter().find_map(|texts| texts.get(&hash_value)) {
            return proven(text.clone(), hash_value);
        }
        if handle == 0 || self.searched_in_vain.contains(&(hash_value, handle)) {
            return None;
        }
        if self.searched_in_vain.len() >= MOST_FAILURES {
            self.searched_in_vain.clear();
        }
        let found = in_handle(memory, handle, hash_value);
        self.searched_in_vain.extend(found.is_none().then_some((hash_value, handle)));
        found
    }
}

#[cfg(test)]
mod tests {
    use waitscope_host::Host;

    use super::*;

    #[test]
    fn only_a_text_with_the_sessions_hash_value_is_taken() {
        let (text, hash_value) = (c"select * from dual", 942_515_969);
        let memory = Host::local().process(std::process::id()).memory().unwrap();
        let mut handle = [0u64; HANDLE_WORDS];
        (handle[3], handle[9]) = (c"select 1 from dual".as_ptr() as u64, text.as_ptr() as u64);
        let find = |hash_value| {
            Texts::default().find(&memory, hash_value, std::hint::black_box(&handle).as_ptr() as u64)
        };
        assert_eq!(find(hash_value), Some((text.to_bytes().to_vec(), "a5ks9fhw2v9s1".to_owned())));
        assert_eq!(find(hash_value + 1), None);
    }
}
