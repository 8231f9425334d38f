//! What holds for any bytes, and the tools of each engine's tests.

use proptest::{collection::vec, prelude::*};
use waitscope_model::block::{Fields, Value};

use super::*;

pub fn noise(length: usize, seed: u64) -> Vec<u8> {
    let next = |state: &u64| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407))
    };
    std::iter::successors(Some(seed), next).skip(2).map(|state| (state >> 56) as u8).take(length).collect()
}

pub fn put(block: &mut [u8], at: usize, bytes: &[u8]) {
    block[at..][..bytes.len()].copy_from_slice(bytes);
}

pub fn checks_from(file: &[u8], origin: Origin) -> Vec<Check> {
    let file = Bytes::new(file, &[]);
    let layout = Layout::of(file, Forced::default(), origin);
    (0..).zip(file.blocks(layout.size)).map(|(index, block)| layout.check(block, index)).collect()
}

pub fn checks(file: &[u8]) -> Vec<Check> {
    checks_from(file, Origin { medium: Some(Medium::Disk), ..Origin::default() })
}

pub fn states(file: &[u8]) -> Vec<Integrity> {
    checks(file).iter().map(|check| check.integrity.state).collect()
}

/// The field `key` in every item of the first block's section `name`.
pub fn field(block: &[u8], name: &str, key: &str) -> Vec<Value> {
    let block = Bytes::new(block, &[]);
    let sections = Layout::of(block, Forced::default(), Origin::default()).sections(block, 0);
    let items = sections.into_iter().flat_map(|section| match section {
        Section::Fields(title, fields) if title == name => vec![fields],
        Section::List(title, items) if title == name => items,
        _ => Vec::new(),
    });
    items.filter_map(|fields: Fields| Some(fields.into_iter().find(|it| it.0 == key)?.1)).collect()
}

#[test]
fn only_ciphertext_looks_random() {
    for length in [36, 52, 256, 8168, 65536] {
        assert!((0..200).all(|seed| looks_random(&noise(length, seed))), "{length}");
        let text = "Größere Straßen führen über Köln. ".chars().cycle().map(|it| it as u8).take(length);
        assert!(!looks_random(&text.collect::<Vec<_>>()), "{length}");
        assert!(!looks_random(&[noise(length / 2, 1), vec![0; length / 2]].concat()), "{length}");
    }
    assert!(!looks_random(&noise(16, 1)), "too few to tell");
}

#[test]
fn noise_and_a_short_header_are_no_engines() {
    for bytes in [noise(1 << 20, 7), noise(64, 8), oracle::data_block::tests::table()[..12].to_vec()] {
        assert!(recognise(Bytes::new(&bytes, &[]), Forced::default()).is_none());
        assert!(checks(&bytes).iter().all(|it| it.kind.starts_with("unknown") && !it.is_damaged()));
    }
}

fn samples() -> [Vec<u8>; 3] {
    [oracle::data_block::tests::table(), postgres::page::tests::heap(3), mariadb::page::tests::index(3, 0)]
}

#[test]
fn no_part_of_a_good_block_is_called_damaged() {
    for sample in samples() {
        for length in (1..200).chain([4096, 8191]) {
            assert!(!checks(&sample[..length])[0].is_damaged(), "{length}: {:?}", checks(&sample[..length]));
        }
    }
}

proptest! {
    #[test]
    fn nothing_panics(
        sample in 0..3usize,
        changes in vec((prop_oneof![0..140usize, 8000..8192usize], any::<u8>()), 0..24),
        length in prop_oneof![Just(usize::MAX), 0..200usize, 0..20000usize],
        gap in (0..9000usize, 0..200usize),
        (format, size) in (0..6usize, 0..14usize),
    ) {
        let mut bytes = samples()[sample].clone();
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        bytes.truncate(length);
        let gaps = Vec::from_iter(Some(gap.0..gap.0 + gap.1).filter(|gap| !gap.is_empty() && gap.end < bytes.len()));
        let bytes = Bytes::new(&bytes, &gaps);
        let forced = Forced { format: FORMATS.get(format).copied(), size: (size < 7).then_some(1024 << size) };
        let layout = Layout::of(bytes, forced, Origin::default());
        for (index, block) in (0..).zip(bytes.blocks(layout.size)) {
            let check = layout.check(block, index);
            let is_whole = block.present() == layout.size;
            prop_assert!(is_whole || check.integrity.state != Integrity::Intact);
            layout.sections(block, index);
        }
    }
}
