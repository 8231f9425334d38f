//! Measurements that are typed in, and how well one processing time explains them all.

use serde::Serialize;

use super::{Baseline, Error, Origin, Per};
use crate::units::{seconds, share, three_digits};

/// A model that misses its own measurements by more is not to be trusted elsewhere.
const WORST_GOOD_FIT: f64 = 0.15;
/// Round-trip times that differ by less say nothing about a slope.
const LEAST_SPREAD_S: f64 = 1e-6;

#[derive(Clone, Debug)]
pub struct Figures {
    /// Each round-trip time with a transaction's latency there, in seconds. The first is the present.
    pub pairs: Vec<(f64, f64)>,
    /// For each transaction.
    pub round_trips: f64,
    pub clients: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fit {
    pub points: Vec<Point>,
    /// The slope of latency against round-trip time: the round trips that the measurements behave as if they had.
    pub implied_round_trips: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Point {
    pub round_trip_s: f64,
    pub per_second: f64,
    pub latency_s: f64,
    pub processing_s: f64,
    pub model_per_second: f64,
    /// Of the model's throughput, as a share of the measured.
    pub error: f64,
}

impl Figures {
    fn mean(&self, of: impl Fn(f64, f64) -> f64) -> f64 {
        self.pairs.iter().map(|&(round_trip, latency)| of(round_trip, latency)).sum::<f64>()
            / self.pairs.len() as f64
    }

    fn processing(&self, round_trip: f64, latency: f64) -> f64 {
        latency - self.round_trips * round_trip
    }

    fn slope(&self) -> Option<f64> {
        let middle = self.mean(|round_trip, _| round_trip);
        let variance = self.mean(|round_trip, _| (round_trip - middle).powi(2));
        (variance.sqrt() >= LEAST_SPREAD_S)
            .then(|| self.mean(|round_trip, latency| (round_trip - middle) * latency) / variance)
    }

    pub(super) fn baseline(&self) -> Result<(Baseline, Option<Fit>), Error> {
        let &(now, _) = self.pairs.first().ok_or(Error::NoRoundTrips)?;
        if let Some(&(round_trip, latency)) = self.pairs.iter().find(|it| self.processing(it.0, it.1) <= 0.0)
        {
            return Err(Error::Contradiction(format!(
                "a transaction of {} has no room for {} × {} on the network. Check --round-trips and --rtt, and \
                 give --clients if several made that throughput",
                seconds(latency),
                self.round_trips,
                seconds(round_trip)
            )));
        }
        // With the slope given, the mean is the least-squares fit.
        let processing_s = self.mean(|round_trip, latency| self.processing(round_trip, latency));
        let baseline = Baseline {
            per: Per::Transaction,
            count: None,
            duration_s: None,
            sessions: self.clients,
            round_trips: self.round_trips,
            round_trips_are_stated: true,
            round_trip_s: Some(now),
            round_trip_from: Some(Origin::Stated),
            database_s: None,
            client_s: None,
            processing_s,
            network_s: Some(self.round_trips * now),
            pause_s: 0.0,
            is_one_run: false,
        };
        let point = |&(round_trip_s, latency_s): &(f64, f64)| {
            let (per_second, model_per_second) =
                (self.clients / latency_s, baseline.predict(round_trip_s - now).per_second);
            let (processing_s, error) =
                (self.processing(round_trip_s, latency_s), model_per_second / per_second - 1.0);
            Point { round_trip_s, per_second, latency_s, processing_s, model_per_second, error }
        };
        let fit = (self.pairs.len() > 1).then(|| Fit {
            points: self.pairs.iter().map(point).collect(),
            implied_round_trips: self.slope(),
        });
        Ok((baseline, fit))
    }
}

impl Fit {
    pub fn worst_error(&self) -> f64 {
        self.points.iter().map(|it| it.error.abs()).fold(0.0, f64::max)
    }

    pub(super) fn doubt(&self, round_trips: f64) -> Option<String> {
        let worst = Some(self.worst_error()).filter(|&it| it > WORST_GOOD_FIT)?;
        let slope = self.implied_round_trips.filter(|&it| it > 0.0).map_or(String::new(), |implied| {
            format!(
                " They behave like {} round trips a transaction, not {round_trips}.",
                three_digits(implied)
            )
        });
        Some(format!(
            "The model misses these measurements by up to {}, so do not trust its predictions.{slope} Check \
             --round-trips, and that the work was the same each time.",
            share(worst)
        ))
    }
}
