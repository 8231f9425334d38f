//! The numbers in a line.

use memchr::memmem;
use waitscope_model::Nanos;

/// No call or wait takes a year. A longer one is a damaged figure.
const LONGEST_MICROSECONDS: u64 = 1 << 45;

/// The digits that `text` starts with, and the rest. Too many give the largest number.
#[inline(always)]
pub fn number(text: &[u8]) -> Option<(u64, &[u8])> {
    // Most figures have one digit.
    if let [digit @ b'0'..=b'9', b',' | b' ', ..] = *text {
        return Some((u64::from(digit - b'0'), &text[1..]));
    }
    let (mut value, mut length) = (0u64, 0);
    // Cursor numbers and times are long, so they are taken eight digits at once.
    loop {
        let digits = word_at(text, length) ^ 0x3030_3030_3030_3030;
        let count = ((digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080)
            .trailing_zeros() as usize
            / 8;
        let digits = digits.unbounded_shl(64 - 8 * count as u32);
        let pairs = digits.wrapping_mul(10).wrapping_add(digits >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100).wrapping_add(pairs >> 16) & 0x0000_ffff_0000_ffff;
        value = value.saturating_mul(POWERS[count]).saturating_add((fours & 0xffff) * 10_000 + (fours >> 32));
        length += count;
        if count < 8 {
            return (length > 0).then(|| (value, &text[length..]));
        }
    }
}

/// Eight bytes, with zeros past the end.
#[inline(always)]
fn word_at(text: &[u8], at: usize) -> u64 {
    match (text[at..].first_chunk(), text.last_chunk()) {
        (Some(&bytes), _) => u64::from_le_bytes(bytes),
        (None, Some(&last)) => u64::from_le_bytes(last).unbounded_shr(8 * (at + 8 - text.len()) as u32),
        (None, None) => text[at..].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

const POWERS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

#[inline(always)]
pub fn after<'a>(text: &'a [u8], key: &[u8]) -> Option<(u64, &'a [u8])> {
    number(text.strip_prefix(key)?)
}

#[inline(always)]
pub(super) fn cursor(text: &[u8]) -> Option<(u64, &[u8])> {
    let Some(hex) = text.strip_prefix(b"0x") else { return number(text) };
    let (digits, rest) = hex.split_at(hex.iter().take_while(|byte| byte.is_ascii_hexdigit()).count());
    Some((u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?, rest))
}

/// The number of `key=`, wherever that stands as a word.
pub fn field(text: &[u8], key: &str) -> Option<u64> {
    let starts_word = |at: &usize| *at == 0 || matches!(text[at - 1], b' ' | b'\t' | b',' | b':' | b'(');
    let value = |at: usize| {
        text[at + key.len()..].strip_prefix(b"=").and_then(|rest| number(rest.trim_ascii_start()))
    };
    memmem::find_iter(text, key).filter(starts_word).find_map(value).map(|(value, _)| value)
}

#[inline(always)]
pub(super) fn length(microseconds: u64) -> Option<i64> {
    (microseconds < LONGEST_MICROSECONDS).then(|| microseconds as i64 * 1000)
}

#[inline(always)]
pub(super) fn instant(microseconds: u64) -> Option<Nanos> {
    microseconds.checked_mul(1000).filter(|&nanos| nanos < 1 << 62)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_number_is_read_as_the_library_reads_it(value: u64, shift in 0..64u32, rest in "[^0-9].{0,9}|") {
            let text = format!("{}{rest}", value >> shift);
            prop_assert_eq!(number(text.as_bytes()), Some((value >> shift, rest.as_bytes())));
        }
    }
}
