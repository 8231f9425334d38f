//! Means with their 95% confidence intervals, by Student's t.

use std::f64::consts::FRAC_PI_2;

use serde::Serialize;

/// A figure and the range that holds its true value 19 times in 20.
const RISK: f64 = 0.05;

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

    pub fn around(value: f64, margin: f64) -> Self {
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
            _ => Some(Self::around(
                mean,
                critical_t(values.len() - 1, 1) * (squares / (count - 1.0) / count).sqrt(),
            )),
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

/// The t that any of so many `figures` passes by chance at most once in 20 times, by Bonferroni's bound.
pub fn critical_t(degrees_of_freedom: usize, figures: usize) -> f64 {
    let wanted = 1.0 - RISK / figures.max(1) as f64;
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..48 {
        let middle = (low + high) / 2.0;
        *if chance_within(degrees_of_freedom, middle) < wanted { &mut low } else { &mut high } = middle;
    }
    high.tan() * (degrees_of_freedom as f64).sqrt()
}

/// Of |t| being under `tan(angle) * sqrt(freedom)`. The finite series of Student's distribution.
fn chance_within(freedom: usize, angle: f64) -> f64 {
    let ((sine, cosine), is_odd) = (angle.sin_cos(), freedom % 2 == 1);
    let (mut term, mut sum) = (if is_odd { cosine } else { 1.0 }, 0.0);
    for power in (freedom % 2..freedom.saturating_sub(1)).step_by(2) {
        sum += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd { (angle + sine * sum) / FRAC_PI_2 } else { sine * sum }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_printed_tables() {
        let printed =
            [(1, 1, 12.706), (2, 1, 4.303), (7, 1, 2.365), (120, 1, 1.980), (8, 5, 3.355), (9, 50, 4.781)];
        for (freedom, figures, t) in printed {
            assert!((critical_t(freedom, figures) - t).abs() < 0.001, "{freedom}, {figures}");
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
