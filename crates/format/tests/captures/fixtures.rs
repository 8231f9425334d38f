use std::collections::BTreeMap;
use std::ops::Range;

use waitscope_format::{Reader, Resolution, Writer};
use waitscope_model::*;

pub const BOTH: [Resolution; 2] = [Resolution::Finest, Resolution::Segments];
pub const START: Nanos = 5_000 * SECOND + 123;

pub const SOURCE_KIND: u16 = 1;
pub const ENTITY_KIND: u16 = 2;
pub const TOTAL_KIND: u16 = 3;
pub const ROLLUP_KIND: u16 = 9;

pub fn source(id: u64) -> Record {
    Source { id, engine: "PostgreSQL".into(), start: START, ..Source::default() }.into()
}

pub fn session(id: u32) -> Record {
    Entity::Session(Session { id: SessionId(id), pid: Some(id), ..Session::default() }).into()
}

pub fn second(index: u64) -> Interval {
    Interval::new(START + index * SECOND, START + (index + 1) * SECOND)
}

pub fn subject(session: u32) -> Subject {
    Subject { session: Some(SessionId(session)), ..Subject::default() }
}

pub fn total(at: u64, session: u32, nanos: i64) -> Record {
    let key = TotalKey { subject: subject(session), ..TotalKey::default() };
    Record::Total(Total { interval: second(at), key, nanos, count: Some(1) })
}

/// Flushes after each batch.
pub fn capture(batches: impl IntoIterator<Item = Vec<Record>>) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    for batch in batches {
        batch.into_iter().for_each(|record| writer.write(record).unwrap());
        writer.flush().unwrap();
    }
    writer.finish().unwrap()
}

/// Three segments, each with totals for two seconds.
pub fn three_minutes(id: u64) -> Vec<u8> {
    let seconds = [0, 30, 60, 90, 120, 150].map(|at| vec![total(at, 1, 1000 + at as i64), total(at, 2, 7)]);
    capture([vec![source(id), session(1), session(2)]].into_iter().chain(seconds))
}

pub fn read(bytes: &[u8], resolution: Resolution) -> Vec<Record> {
    Reader::new(bytes, resolution).collect::<Result<_, _>>().unwrap()
}

pub fn losses(records: &[Record]) -> Vec<&Loss> {
    records
        .iter()
        .filter_map(|record| if let Record::Loss(loss) = record { Some(loss) } else { None })
        .collect()
}

pub fn loss_kinds(records: &[Record]) -> Vec<LossKind> {
    losses(records).iter().map(|loss| loss.kind).collect()
}

/// Everything that adds up, by source, minute and key.
pub fn sums(records: &[Record]) -> BTreeMap<String, i128> {
    let (mut sums, mut source) = (BTreeMap::new(), 0);
    for record in records {
        let minute = record
            .interval()
            .map(|it| (i128::from(it.start) - i128::from(START)).div_euclid((60 * SECOND).into()));
        let parts: Vec<(String, i128)> = match record {
            Record::Source(next) => {
                source = next.id;
                continue;
            }
            Record::Total(Total { key, nanos, count, .. }) => vec![
                (format!("{key:?} nanos, counted: {}", count.is_some()), (*nanos).into()),
                (format!("{key:?} count"), count.unwrap_or(0).into()),
            ],
            Record::Counter(Counter { subject, metric, value, .. }) => {
                vec![(format!("{subject:?} {metric:?}"), (*value).into())]
            }
            Record::Histogram(Histogram { subject, distribution, .. }) => {
                let buckets = distribution.buckets.iter();
                buckets.map(|&(bucket, count)| (format!("{subject:?} {bucket}"), count.into())).collect()
            }
            _ => continue,
        };
        for (key, value) in parts {
            *sums.entry(format!("{source} {minute:?} {key}")).or_default() += value;
        }
    }
    sums
}

/// The kind and bytes of each chunk, found by the documented layout.
pub fn chunks(bytes: &[u8]) -> Vec<(u16, Range<usize>)> {
    let (mut chunks, mut at) = (Vec::new(), 16);
    while at < bytes.len() {
        let end = at + 54 + u32::from_le_bytes(bytes[at + 38..at + 42].try_into().unwrap()) as usize;
        chunks.push((u16::from_le_bytes([bytes[at + 4], bytes[at + 5]]), at..end));
        at = end;
    }
    chunks
}

pub fn nth_chunk(bytes: &[u8], kind: u16, index: usize) -> Range<usize> {
    chunks(bytes).into_iter().filter(|chunk| chunk.0 == kind).nth(index).unwrap().1
}
