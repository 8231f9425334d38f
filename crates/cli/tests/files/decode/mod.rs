//! `decode`, on the block that Frits Hoogland watched being decrypted.

mod article;
mod corpus;
mod datafiles;

use serde_json::Value;

use crate::program::Folder;

const SIZE: usize = 8192;
const CLEAR_START: &str = "06a200008b030000f49a4e0000000106dd46000001000000c37b0100ed9a4e000000000002003200\
                           8803000007001d00d0010000870900009003270001200000f49a4e00000000000000000000000000\
                           000000000000000000000000000000000000000000010100ffff14008a1f761f761f000001008a1f";
const CLEAR_END: &str = "2c01010a414141414141414141410106f49a";
const ENCRYPTED_START: &str = "06a200008b030000f49a4e00000001163af20000";

fn unhex(digits: &str) -> Vec<u8> {
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn clear() -> Vec<u8> {
    let (start, end) = (unhex(CLEAR_START), unhex(CLEAR_END));
    [&start[..], &vec![0; SIZE - start.len() - end.len()], &end].concat()
}

/// Changes the word at `at`, so that the block's words cancel out.
fn balanced(mut block: Vec<u8>, at: usize) -> Vec<u8> {
    for half in 0..2 {
        block[at + half] ^= block[half..].iter().step_by(2).fold(0, |sum, byte| sum ^ byte);
    }
    block
}

/// The published header and tail, around noise that suits their checksum.
fn encrypted() -> Vec<u8> {
    let mut noise = vec![0; SIZE - 24];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    balanced([&unhex(ENCRYPTED_START), &noise, &clear()[SIZE - 4..]].concat(), 100)
}

fn decode(content: impl AsRef<[u8]>, flags: &[&str]) -> Value {
    Folder::with("in", content).run(&[&["decode", "in", "--format=json"], flags].concat()).json()
}

/// The value at `pointer` in each block that is shown.
fn each(document: &Value, pointer: &str) -> Value {
    document["blocks"].as_array().unwrap().iter().map(|block| block.pointer(pointer).cloned()).collect()
}
