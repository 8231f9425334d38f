//! Bytes of which some may be missing, since dumps are cut short and have lines left out.

use std::ops::Range;

use waitscope_model::block::Value;

/// No reading panics: what lies outside, or in a gap, is `None`.
#[derive(Clone, Copy, Debug)]
pub struct Bytes<'a> {
    data: &'a [u8],
    /// In order, and counted from `start` bytes before `data`.
    gaps: &'a [Range<usize>],
    start: usize,
    is_big_endian: bool,
}

impl<'a> Bytes<'a> {
    /// `data` has zeros in the gaps.
    pub fn new(data: &'a [u8], gaps: &'a [Range<usize>]) -> Self {
        Self { data, gaps, start: 0, is_big_endian: false }
    }

    pub(crate) fn big_endian(self) -> Self {
        Self { is_big_endian: true, ..self }
    }

    /// Other bytes, to be read in the same order.
    pub(crate) fn alike(self, data: &[u8]) -> Bytes<'_> {
        Bytes { is_big_endian: self.is_big_endian, ..Bytes::new(data, &[]) }
    }

    /// With its gaps.
    pub fn len(self) -> usize {
        self.data.len()
    }

    pub fn is_empty(self) -> bool {
        self.data.is_empty()
    }

    /// As much as there is of it.
    pub fn part(self, at: usize, length: usize) -> Self {
        let at = at.min(self.len());
        let data = &self.data[at..][..length.min(self.len() - at)];
        let start = self.start + at;
        let gaps = &self.gaps[self.gaps.partition_point(|gap| gap.end <= start)..];
        let gaps = &gaps[..gaps.partition_point(|gap| gap.start < start + data.len())];
        Self { data, gaps, start, ..self }
    }

    pub fn blocks(self, size: usize) -> impl Iterator<Item = Self> {
        (0..self.len()).step_by(size).map(move |at| self.part(at, size))
    }

    pub fn present(self) -> usize {
        let end = self.start + self.len();
        let missing = self.gaps.iter().map(|gap| gap.end.min(end).saturating_sub(gap.start.max(self.start)));
        self.len() - missing.sum::<usize>()
    }

    pub fn is_zero(self) -> bool {
        self.data.chunks(64).all(|chunk| chunk.iter().fold(0, |all, byte| all | byte) == 0)
    }

    pub fn until_gap(self) -> &'a [u8] {
        let end = self.gaps.first().map_or(self.len(), |gap| gap.start.saturating_sub(self.start));
        &self.data[..end.min(self.len())]
    }

    pub(crate) fn get(self, at: usize, length: usize) -> Option<&'a [u8]> {
        Some(self.part(at, length).until_gap()).filter(|bytes| bytes.len() == length)
    }

    pub(crate) fn uint(self, at: usize, width: usize) -> Option<u64> {
        let (bytes, shift_in) = (self.get(at, width)?.iter(), |sum, &byte| sum << 8 | u64::from(byte));
        Some(if self.is_big_endian { bytes.fold(0, shift_in) } else { bytes.rfold(0, shift_in) })
    }

    /// An offset or a count, in two bytes.
    pub(crate) fn short(self, at: usize) -> Option<usize> {
        self.uint(at, 2).map(|it| it as usize)
    }

    pub(crate) fn number(self, at: usize, width: usize) -> Value {
        self.uint(at, width).map_or(Value::Missing, Value::Number)
    }

    pub(crate) fn hex(self, at: usize, width: usize) -> Value {
        self.uint(at, width).map_or(Value::Missing, |it| Value::Hex(it, width))
    }

    pub(crate) fn flags(self, at: usize, width: usize, names: &[(u64, &'static str)]) -> Value {
        self.uint(at, width).map_or(Value::Missing, |bits| {
            Value::Flags(bits, width, names.iter().filter(|it| bits & it.0 != 0).map(|it| it.1).collect())
        })
    }

    /// What `spell` makes of some numbers, each given by its offset and width.
    pub(crate) fn text<const N: usize>(
        self,
        places: [(usize, usize); N],
        spell: impl FnOnce([u64; N]) -> String,
    ) -> Value {
        let numbers = places.map(|(at, width)| self.uint(at, width));
        match numbers.contains(&None) {
            true => Value::Missing,
            false => Value::Text(spell(numbers.map(Option::unwrap_or_default))),
        }
    }
}
