use std::io::{self, Read, Write};

use proptest::prelude::*;
use waitscope_format::{Error, Reader, Resolution, Writer, is_capture};
use waitscope_model::*;

use crate::fixtures::*;

fn assert_losses_do_not_widen(records: &[Record]) {
    let real = records.iter().filter(|record| !matches!(record, Record::Loss(_)));
    let range =
        real.filter_map(Record::interval).reduce(Interval::hull).unwrap_or(Interval::new(START, START));
    losses(records).iter().for_each(|loss| assert_eq!(range.hull(loss.interval), range, "{loss:?}"));
}

#[test]
fn a_cut_at_any_byte_gives_every_whole_chunk_and_one_warning() {
    let (bytes, other) = (three_minutes(1), three_minutes(2));
    let totals: Vec<_> = read(&bytes, Resolution::Finest)
        .into_iter()
        .filter(|record| matches!(record, Record::Total(_)))
        .collect();
    for (cut, resolution) in (0..bytes.len()).flat_map(|cut| BOTH.map(|resolution| (cut, resolution))) {
        if cut < nth_chunk(&bytes, SOURCE_KIND, 0).end {
            assert!(matches!(
                Reader::new(&bytes[..cut], resolution).next(),
                Some(Err(Error::NothingReadable))
            ));
            continue;
        }
        let whole =
            chunks(&bytes).iter().filter(|(kind, range)| *kind == TOTAL_KIND && range.end <= cut).count();
        let records = read(&bytes[..cut], resolution);
        assert_eq!(sums(&records), sums(&[&[source(1)], &totals[..2 * whole]].concat()), "cut at {cut}");
        assert_eq!(loss_kinds(&records), [LossKind::Incomplete], "cut at {cut}");
        assert_losses_do_not_widen(&records);
        let followed = read(&[&bytes[..cut], &other].concat(), resolution);
        assert_eq!(followed, [records, read(&other, resolution)].concat(), "cut at {cut}");
    }
}

#[test]
fn any_flipped_bit_is_reported_and_costs_at_most_its_chunk() {
    let bytes = three_minutes(1);
    let sound = read(&bytes, Resolution::Finest);
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 1 << (at % 8);
        assert!(is_capture(&damaged));
        let [finest, segments] = BOTH.map(|resolution| read(&damaged, resolution));
        // Either the detail or the rollup is intact.
        assert_eq!(sums(&segments), sums(&sound), "flip at {at}");
        let totals: Vec<_> = finest.iter().filter(|record| matches!(record, Record::Total(_))).collect();
        assert!(totals.len() >= 10 && totals.iter().all(|total| sound.contains(total)), "flip at {at}");
        for records in [finest, segments] {
            assert!(matches!(&records[0], Record::Source(source) if source.id == 1));
            assert!(records.contains(&source(1)));
            assert_eq!(loss_kinds(&records)[0], LossKind::Damage, "flip at {at}");
            assert_losses_do_not_widen(&records);
        }
    }
}

proptest! {
    #[test]
    fn overwriting_any_stretch_invents_nothing(
        at in any::<prop::sample::Index>(),
        removed in 0..600usize,
        junk in prop::collection::vec(any::<u8>(), 0..300),
    ) {
        let mut bytes = three_minutes(1);
        let sound = sums(&read(&bytes, Resolution::Finest));
        let at = at.index(bytes.len());
        bytes.splice(at..bytes.len().min(at + removed), junk);
        for resolution in BOTH {
            let records = read(&bytes, resolution);
            let found = sums(&records);
            prop_assert!(found.iter().all(|(key, sum)| *sum <= sound[key]));
            prop_assert!(found == sound || !losses(&records).is_empty());
        }
    }
}

#[test]
fn the_note_gives_the_place_and_the_time() {
    let mut bytes = three_minutes(1);
    let chunk = nth_chunk(&bytes, TOTAL_KIND, 3);
    bytes[chunk.end - 1] ^= 1;
    let records = read(&bytes, Resolution::Finest);
    let note = losses(&records)[0].note.clone().unwrap();
    let expected =
        format!("from byte {} to byte {}, so records between 90.0 s and 91.0 s", chunk.start, chunk.end);
    assert!(note.contains(&expected), "{note}");
}

#[test]
fn a_chunk_removed_cleanly_is_noticed() {
    let mut bytes = three_minutes(1);
    bytes.drain(nth_chunk(&bytes, ENTITY_KIND, 0));
    let records = read(&bytes, Resolution::Finest);
    assert_eq!(loss_kinds(&records), [LossKind::Damage]);
    assert!(records.contains(&total(0, 1, 1000)));
}

/// Fails in the middle of its third write, as a disk that is full for a moment does.
#[derive(Default)]
struct FlakyDisk {
    bytes: Vec<u8>,
    writes: usize,
}

impl Write for FlakyDisk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writes += 1;
        match self.writes {
            3 => self.bytes.write(&bytes[..20]),
            4 => Err(io::ErrorKind::StorageFull.into()),
            _ => self.bytes.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn writing_goes_on_after_a_failed_flush() {
    let mut writer = Writer::new(FlakyDisk::default()).unwrap();
    let flushed = [vec![source(1)], vec![session(1), total(0, 1, 1)], vec![total(1, 1, 2)]].map(|batch| {
        batch.into_iter().for_each(|record| writer.write(record).unwrap());
        writer.flush().is_ok()
    });
    assert_eq!(flushed, [true, false, true]);
    let mut records = read(&writer.finish().unwrap().bytes, Resolution::Finest);
    assert_eq!(loss_kinds(&records), [LossKind::Damage]);
    records.retain(|record| !matches!(record, Record::Loss(_)));
    assert_eq!(records, [source(1), session(1), total(1, 1, 2)]);
}

#[test]
fn a_read_error_is_not_taken_for_the_end() {
    let (bytes, folder) = (three_minutes(1), std::fs::File::open("/").unwrap());
    let last = Reader::new(bytes[..500].chain(folder), Resolution::Finest).last();
    assert!(matches!(last, Some(Err(Error::Io(_)))));
}
