use waitscope_model::*;

use crate::fixtures::*;

/// A minute of a busy server, in which every measured value is noise.
fn busy_minute(sessions: u32) -> Vec<u8> {
    let mut state = 1u64;
    let mut noise = |limit: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % limit
    };
    let seconds = (0..60).map(|at| {
        let (interval, mut records) = (second(at), Vec::new());
        for id in 0..sessions {
            let subject = Subject { statement: Some(StatementId(1)), ..subject(id) };
            for part in 0..6u32 {
                let subject = Subject { label: part.checked_sub(2).map(LabelId), ..subject };
                let state = Some([State::OnCpu, State::RunQueue, State::Blocked][part as usize % 3]);
                let key = TotalKey { subject, state, ..TotalKey::default() };
                let (nanos, count) = (noise(SECOND / 3) as i64, Some(noise(1000)));
                records.push(Record::Total(Total { interval, key, nanos, count }));
            }
            for metric in [
                Metric::Executions,
                Metric::BuffersHit,
                Metric::BuffersRead,
                Metric::TempBytes,
                Metric::WalBytes,
            ] {
                records.push(Record::Counter(Counter { interval, subject, metric, value: noise(10_000) }));
            }
            let mut distribution = Distribution::default();
            (0..400).for_each(|_| distribution.record((20_000 + noise(20_000)) << noise(6)));
            records.push(Record::Histogram(Histogram::new(interval, subject, distribution)));
        }
        records
    });
    capture([[source(1)].into_iter().chain((0..sessions).map(session)).collect()].into_iter().chain(seconds))
}

#[test]
fn a_busy_minute_of_64_sessions_stays_near_one_megabyte() {
    let [_, bytes, _] = [10, 64, 500].map(|sessions| {
        let bytes = busy_minute(sessions);
        let of_kind = |kind| {
            chunks(&bytes).iter().filter(|chunk| chunk.0 == kind).map(|chunk| chunk.1.len()).sum::<usize>()
        };
        println!(
            "{sessions} sessions: {} bytes a minute, by chunk kind {:?}",
            bytes.len(),
            [3, 4, 5, 9].map(of_kind)
        );
        bytes.len()
    });
    assert!(bytes < 1_200_000, "{bytes}");
}
