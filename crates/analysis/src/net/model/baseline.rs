//! One transaction as it was measured, and the arithmetic that moves it.

use serde::Serialize;

use crate::units::seconds;

/// What the figures are for each of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    Transaction,
    /// Where transactions are not known.
    Call,
}

impl Per {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Transaction => "transaction",
            Self::Call => "call",
        }
    }
}

/// Where the present round-trip time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Kernel,
    Floor,
    Packets,
    UnixSocket,
    Stated,
}

/// A round-trip time to predict for, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    InAll(f64),
    /// To the present one. It is negative for a nearer client.
    Added(f64),
}

/// Times are means, for each of `per`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Baseline {
    pub per: Per,
    /// How many of them the input has, and in how long.
    pub count: Option<f64>,
    pub duration_s: Option<f64>,
    /// Connected at once, on average.
    pub sessions: f64,
    pub round_trips: f64,
    pub round_trips_are_stated: bool,
    pub round_trip_s: Option<f64>,
    pub round_trip_from: Option<Origin>,
    pub database_s: Option<f64>,
    pub client_s: Option<f64>,
    /// Those two. Where the network's time is not known, it is in here.
    pub processing_s: f64,
    pub network_s: Option<f64>,
    /// Until the next begins. It is no part of the latency.
    pub pause_s: f64,
    /// A trace is of one run, whose length is what its user asks about.
    #[serde(skip)]
    pub is_one_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prediction {
    pub round_trip_s: Option<f64>,
    pub added_s: f64,
    pub latency_s: f64,
    pub network_s: Option<f64>,
    pub per_second: f64,
    /// As a multiple of the present throughput.
    pub relative_throughput: f64,
    /// At the present throughput.
    pub busy_sessions: f64,
    /// All that a trace holds, without its pauses.
    pub whole_run_s: Option<f64>,
}

impl Baseline {
    /// Or else a sentence on why there is no such prediction.
    pub(super) fn added_by(&self, target: Target) -> Result<f64, String> {
        match (target, self.round_trip_s) {
            (Target::Added(added @ 0.0..), _) => Ok(added),
            (Target::InAll(all), Some(now)) => Ok(all - now),
            (Target::Added(added), Some(now)) if now + added >= 0.0 => Ok(added),
            (Target::Added(added), Some(now)) => Err(format!(
                "It cannot come {} nearer: its round trip is only {}.",
                seconds(-added),
                seconds(now)
            )),
            (_, None) => Err("Without the present round trip, only --farther can be predicted.".to_owned()),
        }
    }

    pub fn predict(&self, added_s: f64) -> Prediction {
        // Starting from the network's measured time keeps what lost packets cost.
        let network = |added: f64| (self.network_s.unwrap_or(0.0) + self.round_trips * added).max(0.0);
        // No call takes no time, whatever a coarse clock says.
        let latency = |added| (self.processing_s + network(added)).max(1e-9);
        let per_second = |added| self.sessions / (latency(added) + self.pause_s);
        Prediction {
            round_trip_s: self.round_trip_s.map(|now| now + added_s),
            added_s,
            latency_s: latency(added_s),
            network_s: self.network_s.map(|_| network(added_s)),
            per_second: per_second(added_s),
            relative_throughput: per_second(added_s) / per_second(0.0),
            // Little's law.
            busy_sessions: per_second(0.0) * latency(added_s),
            whole_run_s: self.count.filter(|_| self.is_one_run).map(|count| count * latency(added_s)),
        }
    }
}
