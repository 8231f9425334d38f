//! Dividing a tally's time by nested statement and cause, without changing any sum.

use waitscope_model::{Accuracy, CauseId, LabelId, MILLISECOND, Nanos, State, StatementId, Work};

use super::{
    cpu_split::CpuSplits,
    ledger::{Owner, Time},
};

/// Less queue time than this goes whole to one cause, which keeps captures small.
const LEAST_DIVIDED: Nanos = 50 * MILLISECOND;

/// Where within its owner's time something lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub nested: Option<StatementId>,
    pub label: Option<LabelId>,
    pub cause: Option<CauseId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share {
    pub spot: Spot,
    pub accuracy: Accuracy,
    pub nanos: Nanos,
    pub count: u64,
}

/// Scales `parts` to `whole` if they exceed it or all but fill it. Otherwise gives what they leave.
pub fn fit(parts: &mut [Nanos], whole: Nanos) -> Nanos {
    let sum: Nanos = parts.iter().sum();
    if sum == 0 || sum < whole - whole / 200 {
        return whole - sum;
    }
    let (mut running, mut given) = (0, 0);
    for part in parts {
        running += *part;
        let due = (u128::from(running) * u128::from(whole) / u128::from(sum)) as Nanos;
        (*part, given) = (due - given, due);
    }
    0
}

/// Sums those of one spot. A cause that is partly estimated is so as a whole.
pub fn merge(shares: &mut Vec<Share>) {
    shares.sort_unstable_by_key(|share| share.spot);
    shares.dedup_by(|next, kept| {
        let same = next.spot == kept.spot;
        if same {
            (kept.nanos, kept.count) = (kept.nanos + next.nanos, kept.count + next.count);
            kept.accuracy = kept.accuracy.max(next.accuracy);
        }
        same
    });
}

#[derive(Default)]
pub struct Divider {
    pub cpu: CpuSplits,
    /// Each cause of queueing with its share, and the time that it is owed.
    pub queue_mix: Vec<(Option<CauseId>, f64, f64)>,
}

impl Divider {
    /// Gives shares that sum to `time`. `sleeps` are the tally's explained ones.
    pub fn divide(&mut self, owner: Owner, time: Time, sleeps: &[Share], out: &mut Vec<Share>) {
        let whole = Share {
            spot: Spot { label: time.label, ..Spot::default() },
            nanos: time.nanos,
            ..Share::default()
        };
        let sleeps = sleeps.iter().filter(|share| share.spot.label == time.label).copied();
        out.clear();
        match time.state {
            Some(State::OnCpu) => {
                self.cpu.divide(owner, time.nanos, out);
                if self.cpu.waits_are_exact && time.label.is_some() {
                    out.iter_mut().for_each(|share| share.spot.label = time.label);
                    out.iter_mut()
                        .max_by_key(|share| share.nanos)
                        .into_iter()
                        .for_each(|share| share.count = time.count);
                }
            }
            Some(State::Blocked) => {
                out.extend(sleeps);
                let mut lengths: Vec<_> = out.iter().map(|share| share.nanos).collect();
                let (rest, mut uncounted) = (fit(&mut lengths, time.nanos), time.count);
                for (share, nanos) in out.iter_mut().zip(lengths) {
                    (share.nanos, share.count) = (nanos, share.count.min(uncounted));
                    uncounted -= share.count;
                    if share.spot.cause.is_none() {
                        share.accuracy = Accuracy::Exact;
                    }
                }
                out.push(Share { nanos: rest, count: uncounted, ..whole });
            }
            Some(State::RunQueue) if matches!(owner.work, Work::Call | Work::Background) => {
                // It queued where it ran, or where it had slept.
                match time.label {
                    None => self.cpu.divide(owner, time.nanos, out),
                    Some(_) => out.extend(sleeps),
                }
                out.iter_mut().for_each(|share| {
                    *share = Share {
                        spot: Spot { nested: share.spot.nested, ..whole.spot },
                        nanos: share.nanos,
                        ..whole
                    }
                });
                merge(out);
                let sum = out.iter().map(|share| u128::from(share.nanos)).sum::<u128>().max(1);
                let mut rest = time.nanos;
                for mut share in std::mem::take(out).into_iter().filter(|share| share.spot.nested.is_some()) {
                    share.nanos = (u128::from(share.nanos) * u128::from(time.nanos) / sum) as Nanos;
                    rest -= share.nanos;
                    self.divide_queue(share, out);
                }
                self.divide_queue(Share { nanos: rest, ..whole }, out);
            }
            _ => out.push(whole),
        }
    }

    fn divide_queue(&mut self, whole: Share, out: &mut Vec<Share>) {
        let part = |cause: Option<CauseId>, nanos| Share {
            spot: Spot { cause, ..whole.spot },
            accuracy: if cause.is_some() { Accuracy::Sampled } else { Accuracy::Exact },
            nanos,
            count: 0,
        };
        if whole.nanos >= LEAST_DIVIDED {
            let mut lengths: Vec<_> =
                self.queue_mix.iter().map(|it| (whole.nanos as f64 * it.1) as Nanos).collect();
            let rest = fit(&mut lengths, whole.nanos);
            out.extend(self.queue_mix.iter().zip(lengths).map(|(it, nanos)| part(it.0, nanos)));
            return out.push(part(None, rest));
        }
        // Giving each to the cause that is owed most keeps the shares right over all of them.
        self.queue_mix.iter_mut().for_each(|(_, share, owed)| *owed += whole.nanos as f64 * *share);
        let most_owed = self.queue_mix.iter_mut().max_by(|a, b| a.2.total_cmp(&b.2));
        let cause = most_owed.and_then(|(cause, _, owed)| {
            *owed -= whole.nanos as f64;
            *cause
        });
        out.push(part(cause, whole.nanos));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use waitscope_model::SessionId;

    use super::*;

    proptest! {
        #[test]
        fn whatever_explains_it_time_keeps_its_sum(
            nanos in 0..200_000_000u64,
            state in prop::sample::select(vec![State::Blocked, State::RunQueue]),
            sleeps in prop::collection::vec((0..3u32, 0..100_000_000u64, 0..5u64), 0..6),
        ) {
            let label = Some(LabelId(1));
            let share = |&(id, nanos, count): &(u32, Nanos, u64)| {
                let spot = Spot { nested: (id > 0).then_some(StatementId(id)), label, cause: Some(CauseId(id)) };
                Share { spot, nanos, count, ..Share::default() }
            };
            let owner = Owner { session: SessionId(1), statement: None, work: Work::Call };
            let queue_mix = vec![(Some(CauseId(8)), 0.3, 0.0), (Some(CauseId(9)), 0.7, 0.0)];
            let (sleeps, mut out) = (sleeps.iter().map(share).collect::<Vec<_>>(), Vec::new());
            let time = Time { label, state: Some(state), nanos, count: 7 };
            Divider { queue_mix, ..Divider::default() }.divide(owner, time, &sleeps, &mut out);
            prop_assert_eq!(out.iter().map(|it| it.nanos).sum::<Nanos>(), nanos);
            prop_assert_eq!(out.iter().map(|it| it.count).sum::<u64>(), if state == State::Blocked { 7 } else { 0 });
        }
    }
}
