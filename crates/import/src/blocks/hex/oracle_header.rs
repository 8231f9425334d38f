//! The three lines in which Oracle prints a block's header and tail. Of an encrypted block it prints no more.

use waitscope_model::block::Printed;

use super::{Dump, line::number};

/// Each with its place and width. The tail is put right after the header.
const FIELDS: [(&str, usize, usize); 8] = [
    ("type:", 0, 1),
    ("frmt:", 1, 1),
    ("rdba:", 4, 4),
    ("scn:", 8, 6),
    ("seq:", 14, 1),
    ("flg:", 15, 1),
    ("chkval:", 16, 2),
    ("tail:", 20, 4),
];

pub struct OracleHeader {
    line: u64,
    values: [Option<u64>; FIELDS.len()],
}

/// An SCN may be printed as its wrap, a dot, and its base.
fn value(word: &str) -> Option<u64> {
    let word = word.split('=').next()?;
    word.split_once('.').map_or(number(word), |(wrap, base)| Some(number(wrap)? << 32 | number(base)?))
}

impl OracleHeader {
    pub fn begun_by(line: u64, text: &str) -> Option<Self> {
        text.contains("buffer tsn:").then_some(Self { line, values: Default::default() })
    }

    pub fn add(&mut self, text: &str) {
        for ((label, ..), found) in FIELDS.iter().zip(&mut self.values) {
            let word = || text.split_whitespace().skip_while(|word| word != label).nth(1);
            *found = found.or_else(|| value(word()?));
        }
    }

    pub fn dump(&self) -> Option<Dump> {
        let mut bytes = vec![0; 24];
        for (&(_, at, width), value) in FIELDS.iter().zip(self.values) {
            bytes[at..][..width].copy_from_slice(&value?.to_le_bytes()[..width]);
        }
        let printed = Printed { line: self.line, style: "Oracle's header", address: None };
        Some(Dump { bytes, gaps: vec![2..4, 18..20], printed, medium: None, header_of: Some("Oracle") })
    }
}
