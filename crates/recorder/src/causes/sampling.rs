//! Explaining many sleeps by a few instants of them, so that the cost is bounded however bad the pile-up.

use rustc_hash::FxHashMap;
use waitscope_model::{Interval, Nanos};

use super::{chains::Chains, explain::Waiter, path::Path};

/// In a second.
const INSTANTS: f64 = 300.0;
const MOST_INSTANTS_OF_A_GROUP: u64 = 16;

/// One waiter's sleeps, in order of time.
#[derive(Default)]
pub struct Group {
    /// Each with the position of its sleep.
    parts: Vec<(usize, Interval)>,
    nanos: Nanos,
    count: u64,
}

impl Group {
    pub fn add(&mut self, sleep: usize, part: Interval, count: u64) {
        self.parts.push((sleep, part));
        self.nanos += part.duration();
        self.count += count;
    }

    /// The pieces that lie in `range` when all parts are laid end to end.
    fn pieces(&self, range: Interval) -> impl Iterator<Item = (usize, Interval)> {
        let mut offset = 0;
        self.parts.iter().filter_map(move |&(sleep, part)| {
            let laid = Interval::new(offset, offset + part.duration());
            offset = laid.end;
            let start = part.start + range.start.saturating_sub(laid.start);
            Some((sleep, Interval::new(start, start + laid.overlap(range))))
                .filter(|(_, it)| it.duration() > 0)
        })
    }
}

/// The cause of one instant, and the time that it stands for.
pub struct Draw {
    pub waiter: Waiter,
    pub path: Path,
    pub parts: Vec<Interval>,
    pub count: u64,
}

impl Draw {
    pub fn nanos(&self) -> Nanos {
        self.parts.iter().map(|part| part.duration()).sum()
    }
}

/// Cuts each group into equal stretches, and takes a random instant of each.
pub fn draw(groups: &FxHashMap<Waiter, Group>, chains: &mut Chains) -> Vec<Draw> {
    let all = groups.values().map(|group| group.nanos as f64).sum::<f64>();
    let mut draws = Vec::new();
    let mut latest = FxHashMap::<_, Path>::default();
    for (&waiter, group) in groups {
        let due = INSTANTS * group.nanos as f64 / all;
        // With more groups than instants, most take the cause of another in the same statement and wait.
        let goes_without = groups.len() as f64 > INSTANTS && fastrand::f64() > due;
        if let Some(path) = latest.get(&(waiter.statement, waiter.wait)).filter(|_| goes_without) {
            let parts = group.parts.iter().map(|&(_, part)| part).collect();
            draws.push(Draw { waiter, path: path.clone(), parts, count: group.count });
            continue;
        }
        let instants = (due as u64).clamp(1, MOST_INSTANTS_OF_A_GROUP).min(group.nanos);
        for index in 0..instants {
            let share = |whole: u64| Interval::new(whole * index / instants, whole * (index + 1) / instants);
            let stretch = share(group.nanos);
            let instant = fastrand::u64(stretch.start..stretch.end);
            let Some((sleep, at)) = group.pieces(Interval::new(instant, instant + 1)).next() else {
                continue;
            };
            let Some(path) = chains.sample(waiter.pid, sleep, at.start, fastrand::f64()) else { continue };
            let parts = group.pieces(stretch).map(|(_, part)| part).collect();
            latest.insert((waiter.statement, waiter.wait), path.clone());
            draws.push(Draw { waiter, path, parts, count: share(group.count).duration() });
        }
    }
    draws
}

/// Picks by shares that sum to 1. There is at least one.
pub fn one_of<T>(choices: &[(T, f64)]) -> &T {
    let mut left = fastrand::f64();
    let is_drawn = |(_, share): &&(T, f64)| {
        left -= share;
        left < 0.0
    };
    &choices.iter().find(is_drawn).unwrap_or(&choices[0]).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_may_span_several_sleeps() {
        let mut group = Group::default();
        group.add(3, Interval::new(100, 110), 1);
        group.add(4, Interval::new(200, 230), 1);
        let pieces: Vec<_> = group.pieces(Interval::new(6, 15)).collect();
        assert_eq!(pieces, [(3, Interval::new(106, 110)), (4, Interval::new(200, 205))]);
    }
}
