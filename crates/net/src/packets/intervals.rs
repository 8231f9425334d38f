//! Rates and sizes for one interval after another.

use waitscope_analysis::net::packets::{Period, Volume};
use waitscope_model::{Interval, Nanos};

pub struct Intervals {
    length: Nanos,
    start: Option<Nanos>,
    pub volume: Volume,
}

impl Intervals {
    pub fn new(length: Nanos) -> Self {
        Self { length: length.max(1), start: None, volume: Volume::default() }
    }

    /// Gives the interval that has ended by `time`. Any empty ones after it are passed over.
    pub fn advance(&mut self, time: Nanos) -> Option<Period> {
        let start = *self.start.get_or_insert(time);
        let passed = Some(time.saturating_sub(start) / self.length).filter(|&passed| passed > 0)?;
        let period = self.cut(start + self.length);
        self.start = Some(start + passed * self.length);
        period
    }

    /// Ends the current interval early.
    pub fn cut(&mut self, end: Nanos) -> Option<Period> {
        let span = Interval::new(self.start.take()?, end);
        Some(std::mem::take(&mut self.volume).period(Some(span), span.duration()))
    }
}
