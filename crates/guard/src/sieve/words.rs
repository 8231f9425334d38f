//! Aho and Corasick's automaton, which finds any number of needles in one pass, as the probe's table.

use std::collections::VecDeque;

use waitscope_capture::guard::WORD_STATES;

pub const MOST_NEEDLES: usize = WORD_STATES / 2;
const COLUMNS: usize = 128;

fn column(byte: u8) -> usize {
    (byte % 128).to_ascii_lowercase().into()
}

/// Each needle has the bits that its end sets.
pub fn table(needles: &[(Vec<u8>, u16)]) -> Vec<u16> {
    let (mut next, mut bits) = (vec![[0u16; COLUMNS]], vec![0u16]);
    let longest = (WORD_STATES - 1) / needles.len().max(1);
    for (needle, bit) in needles {
        let mut state = 0;
        // Statements differ more at their ends than at their starts.
        for &byte in &needle[needle.len().saturating_sub(longest)..] {
            if next[state][column(byte)] == 0 {
                next[state][column(byte)] = next.len() as u16;
                next.push([0; COLUMNS]);
                bits.push(0);
            }
            state = next[state][column(byte)].into();
        }
        bits[state] |= bit;
    }

    // Each state with that of its longest ending which starts a needle, and whose row is therefore done.
    let mut queue: VecDeque<_> =
        next[0].iter().filter(|&&it| it != 0).map(|&it| (usize::from(it), 0)).collect();
    while let Some((state, ending)) = queue.pop_front() {
        bits[state] |= bits[ending];
        let fallbacks = next[ending];
        for (target, fallback) in next[state].iter_mut().zip(fallbacks) {
            match *target {
                0 => *target = fallback,
                child => queue.push_back((child.into(), fallback.into())),
            }
        }
    }
    let entry = |state: u16| state | bits[usize::from(state)];
    next.iter().flat_map(|row| (0..COLUMNS as u8).map(|byte| entry(row[column(byte)]))).collect()
}
