//! The page checksum: a variant of FNV-1a in 32 lanes, mixed with the block's number.

const LANES: usize = 32;
const PRIME: u32 = 16_777_619;
const SEEDS: [u32; LANES] = [
    0x5b1f36e9, 0xb8525960, 0x02ab50aa, 0x1de66d2a, 0x79ff467a, 0x9bb9f8a3, 0x217e7cd2, 0x83e13d2c,
    0xf8d4474f, 0xe39eb970, 0x42c6ae16, 0x993216fa, 0x7b093b5d, 0x98daff3c, 0xf718902a, 0x0b1c9cdb,
    0xe58f764b, 0x187636bc, 0x5d7b3bb1, 0xe73de7de, 0x92bec979, 0xcca6c0b2, 0x304a0979, 0x85aa43d4,
    0x783125bb, 0x6ca8eaa2, 0xe407eac6, 0x4b5cfc3e, 0x9fbf8c76, 0x15ca20be, 0xf2ca9fd3, 0x959bd756,
];

/// Of a page's bytes alone.
#[derive(Clone, Copy)]
pub struct Digest(u32);

impl Digest {
    pub fn of(page: &[u8]) -> Self {
        const STRIPE: usize = 4 * LANES;
        let mut lanes = SEEDS;
        let mut mix = |stripe: &[u8; STRIPE]| {
            for (lane, &word) in lanes.iter_mut().zip(stripe.as_chunks().0) {
                let mixed = *lane ^ u32::from_le_bytes(word);
                *lane = mixed.wrapping_mul(PRIME) ^ mixed >> 17;
            }
        };
        if let [first, rest @ ..] = page.as_chunks::<STRIPE>().0 {
            let mut without_checksum = *first;
            without_checksum[8..10].fill(0);
            mix(&without_checksum);
            rest.iter().chain(&[[0; STRIPE]; 2]).for_each(mix);
        }
        Self(lanes.into_iter().fold(0, |sum, lane| sum ^ lane))
    }

    /// Never 0.
    pub fn checksum(self, block: u64) -> u64 {
        u64::from((self.0 ^ block as u32) % 65535 + 1)
    }
}
