use std::io::{Cursor, Write};
use std::path::Path;

use waitscope_format::Writer;
use waitscope_import::{Cause, Error, Resolution};
use waitscope_model::*;
use zip::write::SimpleFileOptions;

type Pack = fn(&[u8]) -> Vec<u8>;

const PACKINGS: [(&str, Pack); 6] = [
    ("gzip", gzip),
    ("zstd", |bytes| zstd::encode_all(bytes, 1).unwrap()),
    ("xz", |bytes| {
        let encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0));
        filled(encoder.unwrap(), bytes).finish().unwrap()
    }),
    ("bzip2", |bytes| {
        filled(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast()), bytes).finish().unwrap()
    }),
    ("zip", |bytes| zip_of(&[("a.wsc", bytes)])),
    // Written to a pipe, so that sizes come after the data.
    ("zip", |bytes| {
        let mut archive = zip::ZipWriter::new_stream(Vec::new());
        archive.start_file("a.wsc", SimpleFileOptions::default()).unwrap();
        filled(archive, bytes).finish().unwrap().into_inner()
    }),
];

fn filled<W: Write>(mut encoder: W, bytes: &[u8]) -> W {
    encoder.write_all(bytes).unwrap();
    encoder
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    filled(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()), bytes).finish().unwrap()
}

fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn capture(id: u64, seconds: u64) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    writer.write(Source { id, start: SECOND, ..Source::default() }.into()).unwrap();
    for second in 1..=seconds {
        let interval = Interval::new(second * SECOND, (second + 1) * SECOND);
        writer.write(Record::Total(Total { interval, nanos: second as i64, ..Total::default() })).unwrap();
        writer.flush().unwrap();
    }
    writer.finish().unwrap()
}

fn read_path(path: &Path) -> Result<Vec<Record>, Error> {
    let mut records = Vec::new();
    waitscope_import::read(path, Resolution::Finest, &mut |record| records.push(record)).map(|()| records)
}

fn read(bytes: &[u8]) -> Result<Vec<Record>, Error> {
    read_path(filled(tempfile::NamedTempFile::new().unwrap(), bytes).path())
}

fn notes(records: &[Record]) -> String {
    records
        .iter()
        .filter_map(|record| if let Record::Loss(loss) = record { loss.note.clone() } else { None })
        .collect()
}

#[test]
fn packed_captures_read_as_plain_ones() {
    let plain = capture(1, 3);
    let expected = read(&plain).unwrap();
    assert_eq!(expected.len(), 4);
    for (name, pack) in PACKINGS {
        for bytes in [pack(&plain), gzip(&pack(&plain)), pack(&gzip(&plain))] {
            assert_eq!(read(&bytes).unwrap(), expected, "{name}");
        }
    }
}

#[test]
fn concatenated_streams_read_whole() {
    let (first, second) = (capture(1, 3), capture(2, 3));
    let expected = [read(&first).unwrap(), read(&second).unwrap()].concat();
    for (name, pack) in &PACKINGS[..4] {
        assert_eq!(read(&[pack(&first), pack(&second)].concat()).unwrap(), expected, "{name}");
    }
}

#[test]
fn a_cut_off_file_gives_its_start_and_a_warning() {
    let plain = capture(1, 6000);
    let whole = read(&plain).unwrap();
    for (name, pack) in PACKINGS {
        let packed = pack(&plain);
        let records = read(&packed[..packed.len() * 3 / 4]).expect(name);
        let read_len = records.iter().position(|record| matches!(record, Record::Loss(_))).unwrap();
        assert!(read_len > 2000 && records[..read_len] == whole[..read_len], "{name}: {read_len}");
        assert!(notes(&records).contains(&format!("The {name} data of")), "{}", notes(&records));
        let end = records[read_len - 1].interval().unwrap().end;
        assert_eq!(records.last().unwrap().interval(), Some(Interval::new(end, end)));
    }
}

#[test]
fn no_cut_or_flipped_bit_loses_records_silently() {
    let plain = capture(1, 2);
    let whole = read(&plain).unwrap();
    for (name, pack) in PACKINGS {
        let packed = pack(&plain);
        for at in 0..packed.len() {
            let mut flipped = packed.clone();
            flipped[at] ^= 1 << (at % 8);
            for records in [read(&packed[..at]), read(&flipped)].into_iter().flatten() {
                assert!(records == whole || !notes(&records).is_empty(), "{name} at {at}");
            }
        }
    }
}

#[test]
fn every_member_of_a_zip_is_read_and_strangers_are_named() {
    let (first, second) = (capture(1, 3), capture(2, 3));
    let members: [(&str, &[u8]); 4] =
        [("README", b"hello"), ("a.wsc", &first), ("__MACOSX/._a.wsc", b"\0"), ("b.gz", &gzip(&second))];
    let records = read(&zip_of(&members)).unwrap();
    assert_eq!(records[..records.len() - 1], [read(&first).unwrap(), read(&second).unwrap()].concat());
    assert!(notes(&records).starts_with("The member \"README\" in "));
}

#[test]
fn refusals_name_the_cause() {
    let plain = capture(1, 1);
    let tar = [&[0; 257][..], b"ustar", &[0; 250], &plain].concat();
    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (gzip(b""), "it is empty"),
        (zip_of(&[]), "it is empty"),
        (b"<!doctype html>".to_vec(), "it looks like HTML"),
        (zip_of(&[("perf.data", b"PERFILE2")]), "looks like a perf.data file"),
        (vec![0; 100], "its format is not known. Give"),
        (gzip(&tar), "tar -xf"),
        (plain[..20].to_vec(), "no readable records"),
        (gzip(&plain)[..12].to_vec(), "gzip data cannot be unpacked"),
        ((0..5).fold(plain.clone(), |bytes, _| gzip(&bytes)), "more than 4 times"),
    ] {
        let message = read(&bytes).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn paths_that_are_not_files_are_named() {
    let folder = tempfile::tempdir().unwrap();
    assert!(matches!(read_path(folder.path()).unwrap_err().cause, Cause::Folder));
    let missing = read_path(&folder.path().join("gone.wsc")).unwrap_err().to_string();
    assert!(missing.contains("gone.wsc: there is no such file"), "{missing}");
}
