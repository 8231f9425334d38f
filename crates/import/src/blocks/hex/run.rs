//! Rows that follow one another. Only all together tell the radix of their addresses and the order of their bytes.

use std::ops::Range;

use waitscope_engines::blocks::{Bytes, Medium, begins_a_block};
use waitscope_model::block::Printed;

use super::{
    Dump, LONGEST_DUMP,
    line::{Family, ORACLE, Row},
};

/// After a longer jump, rows are not of the same block.
const LONGEST_GAP: u64 = 64 << 10;

struct Entry {
    line: u64,
    address: u64,
    bytes: Range<usize>,
    width: usize,
    /// How often it comes again. `None` is until the next address.
    repeats: Option<u64>,
    /// Another dump may begin here, though no address says so.
    is_seam: bool,
}

pub struct Run {
    pub family: Family,
    pub style: &'static str,
    pub address_digits: usize,
    medium: Option<Medium>,
    entries: Vec<Entry>,
    printed: Vec<u8>,
    /// Rows whose text shows their groups to be little-endian words, less those that show the opposite.
    votes_for_words: i64,
    has_text: bool,
}

fn in_memory_order(printed: &[u8], width: usize, are_words: bool) -> impl Iterator<Item = u8> {
    printed.chunks(if are_words { width } else { 1 }).flat_map(|word| word.iter().rev()).copied()
}

/// `None` if it has a digit that this radix lacks.
fn in_radix(digits: u64, radix: u64) -> Option<u64> {
    let mut each = (0..16).rev().map(|place| digits >> (4 * place) & 15);
    each.try_fold(0, |value, digit| (digit < radix).then(|| value * radix + digit))
}

impl Run {
    pub fn of(row: &Row, medium: Option<Medium>) -> Self {
        let Row { family, style, address_digits, .. } = *row;
        let (entries, printed) = Default::default();
        Self { family, style, address_digits, medium, entries, printed, votes_for_words: 0, has_text: false }
    }

    pub fn line(&self) -> u64 {
        self.entries.first().map_or(0, |first| first.line)
    }

    pub fn is_too_long(&self) -> bool {
        self.printed.len() > LONGEST_DUMP || self.entries.len() > LONGEST_DUMP / 8
    }

    /// Numbers in prose or in a table can look like the other styles.
    pub fn is_surely_a_dump(&self) -> bool {
        self.has_text || self.medium.is_some()
    }

    pub fn goes_on_with(&self, row: &Row) -> bool {
        let is_later = self.entries.last().is_none_or(|last| row.address > last.address);
        row.family == self.family && (is_later || row.family == Family::Plain)
    }

    pub fn add(&mut self, line: u64, row: &Row, follows_break: bool) {
        let letters = || row.text.bytes().filter(u8::is_ascii_alphanumeric);
        let agrees = |are_words| {
            in_memory_order(&row.bytes, row.width, are_words).filter(u8::is_ascii_alphanumeric).eq(letters())
        };
        self.votes_for_words += i64::from(agrees(true)) - i64::from(agrees(false));
        self.has_text |= !row.text.is_empty();
        let follows_short_row = self.entries.last().is_some_and(|last| last.bytes.len() < row.bytes.len());
        let is_seam = self.family == Family::Plain && (follows_break || follows_short_row);
        let bytes = self.printed.len()..self.printed.len() + row.bytes.len();
        self.printed.extend(&row.bytes);
        self.entries.push(Entry {
            line,
            address: row.address,
            bytes,
            width: row.width,
            repeats: Some(0),
            is_seam,
        });
    }

    /// For the end of a row that was wrapped.
    pub fn lengthen(&mut self, bytes: &[u8], width: usize) {
        if let Some(last) = self.entries.last_mut().filter(|last| last.width == width) {
            self.printed.extend(bytes);
            last.bytes.end = self.printed.len();
        }
    }

    pub fn repeat(&mut self, times: Option<u64>) {
        if let Some(last) = self.entries.last_mut() {
            last.repeats = times;
        }
    }

    pub fn repeats_without_end(&self) -> bool {
        self.entries.last().is_some_and(|last| last.repeats.is_none())
    }

    /// The one in which most rows begin where the one before ends.
    fn radix(&self) -> u64 {
        let fitting = |radix| {
            let addresses: Option<Vec<_>> =
                self.entries.iter().map(|it| in_radix(it.address, radix)).collect();
            let steps = addresses?.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>();
            Some(
                steps
                    .iter()
                    .zip(&self.entries)
                    .filter(|(step, row)| **step == row.bytes.len() as u64)
                    .count(),
            )
        };
        let is_hex = self.family == Family::Gdb || self.style == ORACLE;
        [10, 8, 16].into_iter().filter(|_| !is_hex).max_by_key(|&radix| fitting(radix)).unwrap_or(16)
    }

    /// `None` if they would be too long.
    pub fn dumps(&self) -> Option<Vec<Dump>> {
        let are_words = match self.votes_for_words {
            0 => matches!(self.family, Family::Gdb | Family::Words),
            votes => votes > 0,
        };
        let dumps = self.assemble(are_words)?;
        let is_open = self.votes_for_words == 0 && self.family != Family::Gdb && self.entries[0].width > 1;
        if is_open && !dumps.iter().any(Dump::begins_a_block) {
            let others = self.assemble(!are_words)?;
            return Some(if others.iter().any(Dump::begins_a_block) { others } else { dumps });
        }
        Some(dumps)
    }

    fn assemble(&self, are_words: bool) -> Option<Vec<Dump>> {
        let (radix, has_addresses) = (self.radix(), self.family != Family::Plain);
        let address = |entry: &Entry| in_radix(entry.address, radix).filter(|_| has_addresses);
        let (mut bytes, mut gaps, mut seams) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_far = true;
        for (at, entry) in self.entries.iter().enumerate() {
            let start = bytes.len();
            if is_far || entry.is_seam || gaps.last().is_some_and(|gap: &Range<usize>| gap.end == start) {
                seams.push((
                    start,
                    is_far,
                    Printed { line: entry.line, style: self.style, address: address(entry) },
                ));
            }
            let row: Vec<_> =
                in_memory_order(&self.printed[entry.bytes.clone()], entry.width, are_words).collect();
            let room = self.entries.get(at + 1).and_then(|next| Some(address(next)? - address(entry)?));
            let once = row.len() as u64;
            let length = entry
                .repeats
                .map_or(room.unwrap_or(once), |times| times.saturating_add(1).saturating_mul(once));
            let length = length.min(room.unwrap_or(u64::MAX));
            let missing = room.map_or(0, |room| room - length);
            is_far = missing > LONGEST_GAP;
            let missing = if is_far { 0 } else { missing as usize };
            if length.saturating_add((start + missing) as u64) > LONGEST_DUMP as u64 {
                return None;
            }
            bytes.extend(row.iter().cycle().take(length as usize));
            gaps.extend(Some(bytes.len()..bytes.len() + missing).filter(|gap| !gap.is_empty()));
            bytes.resize(bytes.len() + missing, 0);
        }
        let all = Bytes::new(&bytes, &gaps);
        seams.retain(|&(start, is_far, _)| is_far || begins_a_block(all.part(start, usize::MAX)));
        let ends = seams.iter().skip(1).map(|seam| seam.0).chain([bytes.len()]);
        let dumps = seams.iter().zip(ends).map(|(&(start, _, printed), end)| {
            let within = &gaps
                [gaps.partition_point(|gap| gap.start < start)..gaps.partition_point(|gap| gap.start < end)];
            let mut gaps: Vec<_> = within.iter().map(|gap| gap.start - start..gap.end - start).collect();
            let length = gaps.pop_if(|gap| gap.end == end - start).map_or(end - start, |gap| gap.start);
            Dump {
                bytes: bytes[start..][..length].to_vec(),
                gaps,
                printed,
                medium: self.medium,
                header_of: None,
            }
        });
        Some(dumps.filter(|dump| !dump.bytes.is_empty()).collect())
    }
}
