//! What the recording costs, and what to do when that is too much.

use waitscope_model::Nanos;

/// One second over the limit may be a burst of logins. Two in a row are the load.
const STRIKES: u32 = 2;

pub fn percent(used: Nanos, elapsed: Nanos, cpus: usize) -> f64 {
    100.0 * used as f64 / (elapsed.max(1) as f64 * cpus.max(1) as f64)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Continue,
    Shed,
    Stop,
}

pub struct CostLimit {
    pub percent: f64,
    strikes: u32,
    shed: bool,
}

impl CostLimit {
    /// There was something else to give up, so that the next verdict is again to shed.
    pub fn forgive(&mut self) {
        self.shed = false;
    }

    pub fn new(percent: f64) -> Self {
        Self { percent, strikes: 0, shed: false }
    }

    /// Takes the cost of the latest second.
    pub fn judge(&mut self, percent: f64) -> Verdict {
        self.strikes = if percent > self.percent { self.strikes + 1 } else { 0 };
        if self.strikes < STRIKES {
            return Verdict::Continue;
        }
        self.strikes = 0;
        if std::mem::replace(&mut self.shed, true) { Verdict::Stop } else { Verdict::Shed }
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    #[test]
    fn a_burst_is_forgiven_and_a_load_sheds_before_it_stops() {
        let mut limit = CostLimit::new(10.0);
        let verdicts = [30.0, 5.0, 11.0, 11.0, 11.0, 2.0, 11.0, 11.0].map(|percent| limit.judge(percent));
        assert_eq!(verdicts, [Continue, Continue, Continue, Shed, Continue, Continue, Continue, Stop]);
    }
}
