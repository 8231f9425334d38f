//! What can be said of bytes that are no block of a known engine.

use waitscope_model::block::{Check, Encryption, Holds, Integrity, Section, Value, Verdict};

use super::{
    Bytes, looks_random,
    randomness::{counts, entropy},
};

const SHOWN: usize = 64;

pub(super) fn check(block: Bytes) -> Check {
    let (kind, encryption) = match looks_random(block.until_gap()) {
        true => (
            "unknown, random",
            Verdict::inferred(
                Encryption::Unknown,
                "its bytes look random, as encrypted or compressed ones do",
            ),
        ),
        false => ("unknown", Verdict::new(Encryption::Unknown, "there is no header to say so")),
    };
    let integrity =
        Verdict::new(Integrity::Unknown, "it does not begin with the whole header of a known kind of block");
    Check { kind, holds: Holds::Data, number: None, integrity, encryption }
}

pub(super) fn describe(block: Bytes) -> Section {
    let bytes = block.until_gap();
    let counts = counts(bytes).map(u64::from);
    let fields = vec![
        ("bytes_examined", Value::Number(bytes.len() as u64)),
        ("zero_bytes", Value::Number(counts[0])),
        ("printable_bytes", Value::Number(counts[0x20..0x7f].iter().sum())),
        ("entropy", Value::Text(format!("{:.2} bits of 8", entropy(bytes).abs()))),
        ("start", Value::Bytes(bytes[..bytes.len().min(SHOWN)].to_vec())),
    ];
    Section::Fields("contents", fields)
}
