//! Files that this release would not write.

use proptest::prelude::*;
use waitscope_format::{Error, Reader, Resolution};
use waitscope_model::*;

use crate::fixtures::*;

/// Gives the first chunk of totals another kind and content, with sound checksums.
fn with_first_totals(kind: u16, plain: &[u8], claimed_len: usize) -> Vec<u8> {
    let mut bytes = three_minutes(1);
    let range = nth_chunk(&bytes, TOTAL_KIND, 0);
    let stored = zstd::bulk::compress(plain, 1).unwrap();
    let mut chunk = bytes[range.clone()][..38].to_vec();
    chunk[4..6].copy_from_slice(&kind.to_le_bytes());
    chunk.extend(
        [stored.len() as u32, claimed_len as u32, crc32fast::hash(&stored)].map(u32::to_le_bytes).concat(),
    );
    chunk.extend(crc32fast::hash(&chunk).to_le_bytes());
    bytes.splice(range, [chunk, stored].concat());
    bytes
}

#[test]
fn a_newer_version_is_refused() {
    let mut bytes = three_minutes(1);
    bytes[8] = 2;
    let checksum = crc32fast::hash(&bytes[..12]);
    bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
    let results: Vec<_> = Reader::new(&bytes[..], Resolution::Finest).collect();
    assert!(matches!(results[..], [Err(Error::NewerVersion { found: 2 })]));
}

#[test]
fn an_unknown_kind_is_skipped_with_a_warning() {
    let records = read(&with_first_totals(999, b"later", 5), Resolution::Finest);
    assert!(records.contains(&total(30, 2, 7)));
    assert!(matches!(losses(&records)[..], [loss] if loss.note.as_ref().unwrap().contains("upgrade")));
}

#[test]
fn an_unknown_record_does_not_take_its_neighbours() {
    let Record::Total(known) = total(0, 1, 42) else { unreachable!() };
    let later = (known.interval, known.key, known.nanos, known.count, "a later field");
    let plain = [rmp_serde::to_vec(&later).unwrap(), rmp_serde::to_vec(&known).unwrap()].concat();
    let records = read(&with_first_totals(TOTAL_KIND, &plain, plain.len()), Resolution::Finest);
    assert!(records.contains(&Record::Total(known)));
    assert_eq!(losses(&records).len(), 1);
}

#[test]
fn oversized_and_overnested_payloads_are_skipped() {
    let nested_arrays = vec![0x91; 1 << 20];
    for claimed_len in [nested_arrays.len(), 10, u32::MAX as usize] {
        let records = read(&with_first_totals(TOTAL_KIND, &nested_arrays, claimed_len), Resolution::Finest);
        assert_eq!(loss_kinds(&records), [LossKind::Damage]);
    }
}

#[test]
fn noise_that_reads_as_a_record_from_before_the_start_leaves_later_segments_readable() {
    let bytes = with_first_totals(7, &[0x93, 0, 0x80, 0], 4);
    let records = read(&bytes, Resolution::Segments);
    assert!(records.iter().filter_map(Record::interval).any(|it| it.start == 0));
    assert!(!sums(&records).is_empty());
    assert!(read(&bytes, Resolution::Finest).contains(&total(150, 2, 7)));
}

proptest! {
    #[test]
    fn any_payload_leaves_later_segments_readable(kind in 0..12u16, plain in prop::collection::vec(any::<u8>(), 0..200)) {
        let bytes = with_first_totals(kind, &plain, plain.len());
        prop_assert!(read(&bytes, Resolution::Finest).contains(&total(150, 2, 7)));
        prop_assert!(!sums(&read(&bytes, Resolution::Segments)).is_empty());
    }
}
