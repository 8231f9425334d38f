//! Finds which session of a capture waited when the trace's did, and how far apart their clocks are.
//!
//! Only times are used, since names and parameters are what is being checked.

use rustc_hash::FxHashMap;

use super::{
    MICROSECOND, Time,
    report::Clock,
    waits::{During, Who},
};

const MOST_LANDMARKS: usize = 1 << 16;
const MOST_TALLIES: usize = 1 << 18;
/// How far a probe's time usually is from Oracle's, at most.
const NOISE: Time = 16 * MICROSECOND;
/// Where more landmarks have one shape, they say too little about where in the trace a wait is.
const MOST_ALIKE: usize = 4;
const FEWEST_VOTES: u64 = 3;

/// A wait by its end, and by its shape, which is the same on any clock.
#[derive(Clone, Copy)]
pub struct Landmark {
    end: Time,
    length: Time,
    since_last_end: Time,
}

impl Landmark {
    pub fn new(wait: During, last_end: Option<Time>) -> Self {
        Self {
            end: wait.end,
            length: wait.length(),
            since_last_end: wait.end - last_end.unwrap_or(wait.start),
        }
    }
}

/// Whatever is within `NOISE` of a time lies in the cell of `time - NOISE`, or in the next.
fn cell(time: Time) -> Time {
    time.div_euclid(2 * NOISE)
}

/// An even sample of a trace's waits.
#[derive(Default)]
pub struct Landmarks {
    kept: Vec<Landmark>,
    seen: u64,
    halvings: u32,
}

impl Landmarks {
    pub fn add(&mut self, landmark: Landmark) {
        if self.seen.trailing_zeros() >= self.halvings {
            if self.kept.len() == MOST_LANDMARKS {
                self.kept = self.kept.iter().copied().step_by(2).collect();
                self.halvings += 1;
            }
            self.kept.push(landmark);
        }
        self.seen += 1;
    }
}

/// What is added to the capture's clock to give the trace's.
#[derive(Clone, Copy)]
pub struct Offset {
    pub clock: Clock,
    pub nanos: Time,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    votes: u64,
    /// Of the offsets that were voted for.
    sum: Time,
}

/// Each wait of the capture that looks like a landmark votes for its session, and for the offset between the two.
pub struct Votes {
    by_end: Vec<Landmark>,
    by_shape: FxHashMap<(Time, Time), Vec<Landmark>>,
    /// The offsets of the clocks that Oracle is known to use. These need no landmark to be unlike the others.
    pub usual: Vec<Offset>,
    /// By the position in `usual`, each with the last landmark that it counted.
    for_usual: FxHashMap<(Who, usize), (u64, Option<usize>)>,
    /// By the offset's cell.
    for_any: FxHashMap<(Who, Time), Tally>,
}

impl Votes {
    pub fn new(Landmarks { kept: mut by_end, .. }: Landmarks) -> Self {
        by_end.sort_by_key(|it| it.end);
        let mut by_shape = FxHashMap::<_, Vec<_>>::default();
        for &landmark in &by_end {
            by_shape
                .entry((cell(landmark.length), cell(landmark.since_last_end)))
                .or_default()
                .push(landmark);
        }
        by_shape.retain(|_, alike| alike.len() <= MOST_ALIKE);
        let (usual, for_usual, for_any) = Default::default();
        Self { by_end, by_shape, usual, for_usual, for_any }
    }

    pub fn add(&mut self, who: Who, wait: Landmark) {
        let is_as_long = |other: &Landmark| (other.length - wait.length).abs() <= NOISE;
        for (clock, offset) in self.usual.iter().enumerate() {
            let end = wait.end + offset.nanos;
            let at = self.by_end.partition_point(|it| it.end < end - NOISE);
            if self.by_end.get(at).is_some_and(|it| it.end <= end + NOISE && is_as_long(it)) {
                let (votes, last) = self.for_usual.entry((who, clock)).or_default();
                *votes += u64::from(last.replace(at) != Some(at));
            }
        }
        let (length, period) = (cell(wait.length - NOISE), cell(wait.since_last_end - NOISE));
        let near = [(length, period), (length + 1, period), (length, period + 1), (length + 1, period + 1)];
        for landmark in near.iter().filter_map(|cells| self.by_shape.get(cells)).flatten() {
            if is_as_long(landmark) && (landmark.since_last_end - wait.since_last_end).abs() <= NOISE {
                let offset = landmark.end - wait.end;
                let tally = self.for_any.entry((who, cell(offset))).or_default();
                *tally = Tally { votes: tally.votes + 1, sum: tally.sum + offset };
            }
        }
        if self.for_any.len() > MOST_TALLIES {
            self.forget_weaker_half();
        }
    }

    fn forget_weaker_half(&mut self) {
        let mut votes = Vec::from_iter(self.for_any.values().map(|it| it.votes));
        let (_, &mut middle, _) = votes.select_nth_unstable(MOST_TALLIES / 2);
        self.for_any.retain(|_, tally| tally.votes > middle);
    }

    /// Of a cell and the next, since noise spreads one offset over two.
    fn tally(&self, who: Who, cell: Time) -> Tally {
        let [own, next] =
            [cell, cell + 1].map(|it| self.for_any.get(&(who, it)).copied().unwrap_or_default());
        Tally { votes: own.votes + next.votes, sum: own.sum + next.sum }
    }

    /// The best of the sessions that it `admits`, if that agrees more than chance would.
    pub fn winner(&self, recorded: During, admits: impl Fn(Who) -> bool) -> Option<(Who, Offset)> {
        let at_any_offset = || {
            let admitted = self.for_any.keys().filter(|(who, _)| admits(*who));
            let (votes, who, at) = admitted.map(|&(who, at)| (self.tally(who, at).votes, who, at)).max()?;
            let nanos = self.tally(who, at).sum / Time::from(votes);
            // A usual offset is exact, and a loop's waits fit at other offsets too.
            let fits = |usual: &Offset| 2 * self.tally(who, cell(usual.nanos - NOISE)).votes > votes;
            let offset =
                self.usual.iter().copied().find(fits).unwrap_or(Offset { clock: Clock::Estimated, nanos });
            convince(votes, self.by_shape.values().flatten(), recorded.moved(nanos)).then_some((who, offset))
        };
        at_any_offset().or_else(|| {
            let admitted = self.for_usual.iter().filter(|((who, _), _)| admits(*who));
            let (votes, (who, clock)) = admitted.map(|(&key, &(votes, _))| (votes, key)).max()?;
            let offset = self.usual[clock];
            convince(votes, self.by_end.iter(), recorded.moved(offset.nanos)).then_some((who, offset))
        })
    }
}

/// Whether a quarter of the landmarks were found that could have been.
fn convince<'a>(votes: u64, landmarks: impl Iterator<Item = &'a Landmark>, recorded: During) -> bool {
    let chances = landmarks.filter(|it| (recorded.start..=recorded.end).contains(&it.end)).count();
    votes >= FEWEST_VOTES && 4 * votes >= chances as u64
}
