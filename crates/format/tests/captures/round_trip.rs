use std::collections::HashSet;

use proptest::prelude::*;
use waitscope_format::{EntityRef, Resolution, Writer};
use waitscope_model::*;

use crate::fixtures::*;

/// Records in any order of time, so that many are late.
fn timed_record() -> impl Strategy<Value = Record> {
    (0..5u8, 0..200u64, 0..3u32, 0..1_000_000u64).prop_map(|(kind, at, id, value)| {
        let (interval, subject) = (second(at), subject(id));
        let mut distribution = Distribution::default();
        distribution.record(value);
        match kind {
            0 => total(at, id, value as i64),
            1 => Record::Total(Total {
                interval,
                nanos: -(value as i64),
                count: None,
                key: TotalKey { subject, ..TotalKey::default() },
            }),
            2 => Record::Counter(Counter { interval, subject, metric: Metric::Executions, value: value % 2 }),
            3 => Record::Histogram(Histogram::new(interval, subject, distribution)),
            _ => Record::Loss(Loss { interval, kind: LossKind::BufferFull, count: value, note: None }),
        }
    })
}

fn batches(id: u64) -> impl Strategy<Value = Vec<Vec<Record>>> {
    prop::collection::vec(prop::collection::vec(timed_record(), 0..12), 0..8).prop_map(move |mut batches| {
        batches.insert(0, vec![source(id), session(0), session(1), session(2)]);
        batches
    })
}

fn timed(records: &[Record]) -> Vec<String> {
    let mut timed: Vec<_> =
        records.iter().filter(|r| r.interval().is_some()).map(|r| format!("{r:?}")).collect();
    timed.sort();
    timed
}

fn assert_sessions_come_first(records: &[Record]) {
    let mut known = HashSet::new();
    for record in records {
        match record {
            Record::Entity(entity) => {
                let Entity::Session(session) = &**entity else { continue };
                known.insert(session.id);
            }
            Record::Total(total) => {
                assert!(known.contains(&total.key.subject.session.unwrap()), "{total:?}");
            }
            _ => {}
        }
    }
}

proptest! {
    #[test]
    fn records_come_back_once_in_both_resolutions(first in batches(1), second in batches(2)) {
        let batches = [first, second].concat();
        let (written, bytes) = (batches.concat(), capture(batches));
        prop_assert_eq!(timed(&read(&bytes, Resolution::Finest)), timed(&written));
        for resolution in BOTH {
            let records = read(&bytes, resolution);
            prop_assert_eq!(sums(&records), sums(&written));
            prop_assert_eq!(losses(&records).len(), losses(&written).len());
            assert_sessions_come_first(&records);
        }
    }
}

#[test]
fn rollups_replace_detail() {
    let records = read(&three_minutes(1), Resolution::Segments);
    let totals: Vec<_> = records.iter().filter(|record| matches!(record, Record::Total(_))).collect();
    assert_eq!(totals.len(), 6);
    assert_eq!(totals[0].interval(), Some(second(0).hull(second(30))));
}

#[test]
fn a_segment_opens_alone() {
    let Record::Total(mut blocked) = total(61, 1, 5) else { unreachable!() };
    blocked.key.cause = Some(CauseId(2));
    let cause = || Record::from(Entity::Cause(Cause { id: CauseId(2), steps: vec![Step::Timer] }));
    let first = vec![source(1), session(1), cause(), session(3), total(0, 3, 1)];
    let bytes = capture([first, vec![Record::Total(blocked)]]);
    let alone = [&bytes[..16], &bytes[nth_chunk(&bytes, ROLLUP_KIND, 0).end..]].concat();
    for resolution in BOTH {
        assert_eq!(read(&alone, resolution), [source(1), session(1), cause(), Record::Total(blocked)]);
    }
}

#[test]
fn a_changed_entity_is_stored_though_nothing_names_it_again() {
    let renamed = Record::from(Entity::Session(Session { id: SessionId(1), ..Session::default() }));
    let bytes = capture([vec![source(1), session(1), total(0, 1, 1)], vec![renamed.clone()]]);
    assert_eq!(read(&bytes, Resolution::Finest).last(), Some(&renamed));
}

#[test]
fn a_forgotten_entity_serves_buffered_records_and_is_then_dropped() {
    let mut writer = Writer::new(Vec::new()).unwrap();
    for record in [source(1), session(1), total(0, 1, 1), total(60, 1, 1)] {
        writer.write(record).unwrap();
    }
    writer.forget(EntityRef::Session(SessionId(1)));
    writer.flush().unwrap();
    writer.write(total(120, 1, 1)).unwrap();
    let records = read(&writer.finish().unwrap(), Resolution::Finest);
    let expected = [source(1), session(1), total(0, 1, 1), session(1), total(60, 1, 1), total(120, 1, 1)];
    assert_eq!(records, expected);
}

#[test]
fn a_crowded_minute_is_split_to_keep_chunks_small() {
    let totals = (0..120_000).map(|id| total(0, id, 1));
    let bytes = capture([[source(1)].into_iter().chain(totals).collect()]);
    assert!(chunks(&bytes).iter().filter(|chunk| chunk.0 == ROLLUP_KIND).count() > 1);
    for resolution in BOTH {
        assert_eq!(read(&bytes, resolution).len(), 1 + 120_000);
    }
}

#[test]
fn a_record_before_any_source_is_refused() {
    assert!(Writer::new(Vec::new()).unwrap().write(total(0, 1, 1)).is_err());
}

#[test]
fn concatenated_captures_read_whole() {
    let (first, second) = (three_minutes(1), three_minutes(2));
    for resolution in BOTH {
        let expected = [read(&first, resolution), read(&second, resolution)].concat();
        assert_eq!(read(&[&first[..], &second].concat(), resolution), expected);
    }
}
