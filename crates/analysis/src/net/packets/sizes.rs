//! How many packets there were, and how large.

use serde::Serialize;
use waitscope_model::{Interval, Nanos};

use super::wall_time;
use crate::{Seconds, WallTime};

#[derive(Clone, Copy, Debug, Default)]
pub struct SizeSums {
    count: u64,
    bytes: u64,
    squares: u128,
    least: u32,
    greatest: u32,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sizes {
    pub count: u64,
    pub bytes: u64,
    pub per_second: Option<f64>,
    pub bytes_per_second: Option<f64>,
    pub min: Option<u32>,
    pub mean: Option<f64>,
    pub max: Option<u32>,
    /// The standard deviation of the population.
    pub deviation: Option<f64>,
}

impl SizeSums {
    #[inline]
    pub fn add(&mut self, size: u32) {
        self.least = if self.count == 0 { size } else { self.least.min(size) };
        self.greatest = self.greatest.max(size);
        self.count += 1;
        self.bytes = self.bytes.saturating_add(size.into());
        self.squares += u128::from(u64::from(size).pow(2));
    }

    fn over(&self, duration: Seconds) -> Sizes {
        let (count, has_any) = (self.count as f64, self.count > 0);
        let rate = |amount: u64| (duration.0 > 0).then(|| amount as f64 / duration.as_f64());
        let mean = has_any.then(|| self.bytes as f64 / count);
        Sizes {
            count: self.count,
            bytes: self.bytes,
            per_second: rate(self.count),
            bytes_per_second: rate(self.bytes),
            min: has_any.then_some(self.least),
            mean,
            max: has_any.then_some(self.greatest),
            deviation: mean.map(|mean| (self.squares as f64 / count - mean * mean).max(0.0).sqrt()),
        }
    }
}

/// The sums behind a [`Period`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Volume {
    frames: SizeSums,
    payloads: SizeSums,
}

#[derive(Clone, Debug, Serialize)]
pub struct Period {
    pub from: Option<WallTime>,
    pub to: Option<WallTime>,
    /// Without the time between files that do not follow each other.
    pub duration_s: Seconds,
    /// Every packet, with its headers.
    pub frames: Sizes,
    /// The TCP payload of the packets that have any.
    pub payloads: Sizes,
}

impl Volume {
    #[inline]
    pub fn add(&mut self, frame: u32, payload: u32) {
        self.frames.add(frame);
        if payload > 0 {
            self.payloads.add(payload);
        }
    }

    /// `span` is in nanoseconds since 1970.
    pub fn period(&self, span: Option<Interval>, duration: Nanos) -> Period {
        let duration_s = Seconds(duration.into());
        Period {
            from: span.and_then(|span| wall_time(span.start)),
            to: span.and_then(|span| wall_time(span.end)),
            duration_s,
            frames: self.frames.over(duration_s),
            payloads: self.payloads.over(duration_s),
        }
    }
}
