//! Changes that keep most of an input as it was, so that they get past its recognition.

use std::ops::Range;

use fastrand::Rng;

const NUMBERS: [&str; 16] = [
    "0",
    "1",
    "-1",
    "255",
    "65536",
    "2147483648",
    "4294967295",
    "9999999999999",
    "999999999999999999",
    "9223372036854775807",
    "18446744073709551615",
    "99999999999999999999999999999999999999999",
    "ffffffffffffffff",
    "1e308",
    "0.0000000000001",
    "NaN",
];
/// Some are longer in another case, or look like a space or a digit.
const LETTERS: [&str; 10] = ["é", "İ", "ẞ", "\u{a0}", "\u{2003}", "٣", "😀", "\0", "\x1b[", "&#10;"];
const WORDS: [u64; 8] = [0, 1, 0x7f, 0x8000, 0xffff_fff0, 1 << 40, i64::MAX as u64, u64::MAX];
/// MessagePack's mark of a number with eight bytes.
const WIDE: u8 = 0xcf;

/// The same for the same seed.
pub fn changed(input: &[u8], seed: u64) -> Vec<u8> {
    let (mut bytes, random) = (input.to_vec(), &mut Rng::with_seed(seed));
    for _ in 0..random.usize(1..=3) {
        if !bytes.is_empty() {
            let (range, new) = change(&bytes, random);
            bytes.splice(range, new);
        }
    }
    bytes
}

fn change(bytes: &[u8], random: &mut Rng) -> (Range<usize>, Vec<u8>) {
    let [at, other] = [(); 2].map(|()| random.usize(..bytes.len()));
    let line = |at| run_at(bytes, at, |byte| byte != b'\n');
    let token = |at| run_at(bytes, at, |byte| byte.is_ascii_alphanumeric());
    let word = WORDS[random.usize(..WORDS.len())];
    let width = (1 << random.usize(..4)).min(bytes.len() - at);
    match random.u8(..13) {
        0..4 => {
            let digit = (at..bytes.len()).find(|&at| bytes[at].is_ascii_digit()).unwrap_or(at);
            (
                run_at(bytes, digit, |byte| byte.is_ascii_digit()),
                NUMBERS[random.usize(..NUMBERS.len())].into(),
            )
        }
        4 => (at..at + random.usize(..2), LETTERS[random.usize(..LETTERS.len())].into()),
        5 => (line(at), bytes[line(other)].to_vec()),
        6 => (at..line(at).end, Vec::new()),
        7 => (token(at), bytes[token(other)].repeat(random.usize(..3))),
        8 => (at..at + width, word.to_le_bytes()[..width].to_vec()),
        9 => (at..at + width, word.to_be_bytes()[8 - width..].to_vec()),
        10 => {
            let replaced = if bytes[at] == WIDE { bytes.len().min(at + 9) } else { at + 1 };
            (at..replaced, [&[WIDE][..], &word.to_be_bytes()].concat())
        }
        11 => (at..at + 1, vec![random.u8(..)]),
        _ => (at.max(other)..bytes.len(), Vec::new()),
    }
}

fn run_at(bytes: &[u8], at: usize, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    let count = |bytes: &mut dyn Iterator<Item = &u8>| bytes.take_while(|&&byte| belongs(byte)).count();
    at - count(&mut bytes[..at].iter().rev())..at + count(&mut bytes[at..].iter())
}
