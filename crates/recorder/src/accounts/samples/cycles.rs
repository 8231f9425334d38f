//! How much time a sample of the PMU stands for, which changes with the processor's speed.

use rustc_hash::FxHashMap;
use waitscope_model::Nanos;

/// The mean is of about so many.
const REMEMBERED: u64 = 500;
const MOST_THREADS: usize = 10_000;

pub struct Cycles {
    /// Each thread's CPU time at its latest sample.
    latest: FxHashMap<u32, Nanos>,
    mean: Nanos,
    seen: u64,
}

impl Cycles {
    pub fn new(guess: Nanos) -> Self {
        Self { latest: FxHashMap::default(), mean: guess, seen: 1 }
    }

    /// The mean CPU time of a thread from one sample of it to the next.
    pub fn time_of_sample(&mut self, tid: u32, cpu_time: Nanos) -> Nanos {
        if self.latest.len() > MOST_THREADS {
            self.latest.clear();
        }
        if let Some(between) =
            self.latest.insert(tid, cpu_time).and_then(|before| cpu_time.checked_sub(before))
        {
            self.mean = (self.mean * self.seen + between) / (self.seen + 1);
            self.seen = REMEMBERED.min(self.seen + 1);
        }
        self.mean
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_sum_to_the_cpu_time_of_a_faster_processor() {
        let mut cycles = Cycles::new(10_000_000);
        // The scheduler's total moves in ticks of 4 ms.
        let sample =
            |at: u64| cycles.time_of_sample(at as u32 % 2, at / 2 * 6_000_000 / 4_000_000 * 4_000_000);
        let sum: Nanos = (0..1000).map(sample).sum();
        assert!(sum.abs_diff(6_000_000_000) < 60_000_000, "{sum}");
    }
}
