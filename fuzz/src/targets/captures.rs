//! The capture format.

use waitscope_analysis::{
    Filter, Fold,
    cpu::CpuOptions,
    events::{EventFilter, Events},
};
use waitscope_format::{Reader, Resolution, Writer};
use waitscope_model::Record;

const SYNC: &[u8] = b"\x89WSK";
/// A chunk's kind, source, segment, sequence and interval.
const FIELDS: usize = 34;

fn records(capture: &[u8], resolution: Resolution) -> Option<Vec<Record>> {
    Reader::new(capture, resolution).collect::<Result<_, _>>().ok()
}

pub fn file(input: &[u8]) -> bool {
    records(input, Resolution::Finest).is_some() & records(input, Resolution::Segments).is_some()
}

/// No change gets past a checksum, so this takes chunks without lengths, checksums or compression, and adds those.
pub fn payloads(input: &[u8]) -> bool {
    let mut capture = Writer::new(Vec::new()).and_then(Writer::finish).unwrap();
    let starts = Vec::from_iter((0..input.len()).filter(|&at| input[at..].starts_with(SYNC)));
    for (&start, &end) in starts.iter().zip(starts.iter().skip(1).chain([&input.len()])) {
        let Some((fields, plain)) = input[start..end].split_at_checked(SYNC.len() + FIELDS) else { continue };
        let stored = zstd::bulk::compress(plain, 1).unwrap();
        let figures = [stored.len() as u32, plain.len() as u32, crc32fast::hash(&stored)];
        let header = [fields, &figures.map(u32::to_le_bytes).concat()].concat();
        capture.extend([&header[..], &crc32fast::hash(&header).to_le_bytes(), &stored].concat());
    }
    let Some(records) = records(&capture, Resolution::Finest) else { return false };
    let mut report = Fold::new(Filter::default(), true);
    let mut stacks = Fold::for_stacks(Filter::default(), CpuOptions::default());
    let mut export = Fold::for_export(Filter::default());
    let mut events = Events::new(Filter::default(), EventFilter::default());
    for record in records {
        report.add_borrowed(&record);
        stacks.add_borrowed(&record);
        export.export(record.clone(), &mut |_| {});
        _ = events.add(record, &mut |_| {});
    }
    report.finish().is_ok() | stacks.finish_stacks().is_ok()
}
