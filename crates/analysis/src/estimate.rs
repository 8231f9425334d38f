//! Means with their 95% confidence intervals, by Student's t.

use serde::Serialize;

/// A figure and the range that holds its true value 19 times in 20.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    /// Both are `None` with a single measurement.
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Estimate {
    pub fn without_interval(value: f64) -> Self {
        Self { value, low: None, high: None }
    }

    pub fn around(value: f64, standard_error: f64, degrees_of_freedom: f64) -> Self {
        let margin = critical_t(degrees_of_freedom) * standard_error;
        Self { value, low: Some(value - margin), high: Some(value + margin) }
    }

    /// The mean of independent measurements, if there are any.
    pub fn mean_of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
        match values.len() {
            0 => None,
            1 => Some(Self::without_interval(mean)),
            _ => Some(Self::around(mean, (squares / (count - 1.0) / count).sqrt(), count - 1.0)),
        }
    }

    /// Whether the interval leaves `value` out. Without an interval, nobody knows.
    pub fn excludes(&self, value: f64) -> Option<bool> {
        Some(value < self.low? || value > self.high?)
    }

    /// The same in another unit. `convert` must rise with its argument.
    pub fn map(self, convert: impl Fn(f64) -> f64) -> Self {
        Self { value: convert(self.value), low: self.low.map(&convert), high: self.high.map(&convert) }
    }
}

/// The 97.5th percentile of Student's t.
pub fn critical_t(degrees_of_freedom: f64) -> f64 {
    const FROM_ONE_TO_FIVE: [f64; 5] = [12.706, 4.303, 3.182, 2.776, 2.571];
    let freedom = degrees_of_freedom.max(1.0);
    if freedom < 5.0 {
        // The curve is convex, so a straight line between two points errs on the wide side.
        let below = freedom as usize - 1;
        let (from, to) = (FROM_ONE_TO_FIVE[below], FROM_ONE_TO_FIVE[below + 1]);
        return from + (to - from) * freedom.fract();
    }
    // Cornish and Fisher's series around the normal distribution's percentile.
    1.959_964 + (2.372_27 + (2.822_5 + (2.555_85 + 1.589_5 / freedom) / freedom) / freedom) / freedom
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_printed_tables() {
        for (freedom, printed) in [(1.0, 12.706), (4.0, 2.776), (5.0, 2.571), (10.0, 2.228), (120.0, 1.980)] {
            assert!((critical_t(freedom) - printed).abs() < 0.001, "{freedom}");
        }
    }

    #[test]
    fn one_measurement_has_no_interval() {
        assert_eq!(Estimate::mean_of(&[]), None);
        assert_eq!(Estimate::mean_of(&[3.0]).unwrap().excludes(0.0), None);
        let three = Estimate::mean_of(&[1.0, 2.0, 3.0]).unwrap();
        assert!((three.high.unwrap() - 4.484).abs() < 0.001);
        assert_eq!((three.excludes(0.0), three.excludes(5.0)), (Some(false), Some(true)));
    }
}
