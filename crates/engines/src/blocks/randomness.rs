//! Telling ciphertext from data by how evenly its bytes are spread.

const FEWEST: usize = 32;

pub(super) fn counts(bytes: &[u8]) -> [u32; 256] {
    let mut counts = [0; 256];
    bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    counts
}

/// Of random bytes, one pair in 256 is equal. Unlike entropy, that holds for a few dozen bytes too.
pub(crate) fn looks_random(bytes: &[u8]) -> bool {
    let pairs = |count: f64| count * (count - 1.0) / 2.0;
    let equal: f64 = counts(bytes).iter().map(|&count| pairs(count.into())).sum();
    let expected = pairs(bytes.len() as f64) / 256.0;
    bytes.len() >= FEWEST
        && equal <= 1.05 * expected + 7.0 * expected.sqrt()
        && str::from_utf8(bytes).is_err()
}

/// In bits for each byte.
pub(super) fn entropy(bytes: &[u8]) -> f64 {
    let shares = counts(bytes).into_iter().filter(|&it| it > 0).map(|it| f64::from(it) / bytes.len() as f64);
    shares.map(|share| share * share.recip().log2()).sum()
}
