//! What an application would get at other round-trip times, by Frits Hoogland's method: a transaction takes
//! its processing time, and a round-trip time for each of its round trips.

mod baseline;
mod figures;
mod notes;
mod packets;
mod workload;

pub use baseline::{Baseline, Origin, Per, Prediction, Target};
pub use figures::{Figures, Fit, Point};
use serde::Serialize;
pub use workload::Stated;
use workload::Workload;

use crate::Report;
use crate::filter::no_match;
use crate::net::packets::PacketReport;
use crate::units::plural;

/// From one rack to another city.
const USUAL_ROUND_TRIPS_S: [f64; 7] = [0.0001, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02];

const ASSUMPTIONS: [&str; 6] = [
    "A closed loop: each session waits for every reply, makes the same calls, and pauses as long as before. \
     Where work arrives at its own rate, throughput stays, and more sessions are busy instead.",
    "Only the round-trip time changes. Bandwidth is no limit, no more packets are lost, and a reply takes one \
     round trip however large it is.",
    "Processing takes as long as before. After a longer wait caches are colder, so it often takes a little more.",
    "Locks cost no more. But a transaction holds them across its round trips, so sessions that want the same \
     rows will do worse than this.",
    "The server has room. Near saturation, a nearer client or more sessions only lengthen its queues, and a \
     farther client shortens them.",
    "Busy sessions are how many must be at work at once, on average, to keep the present throughput. A pool \
     needs more, for its peaks.",
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "the input counts no round trips: no client made a call, or it is an AWR report, a trace without waits, \
         or a capture from `snap` or an earlier release. Record again with `waitscope record`, or type in --rtt, \
         --tps and --round-trips"
    )]
    NoRoundTrips,
    #[error(
        "the packets hold no TCP request with its reply. Check any --port, and capture both directions while the \
         application works"
    )]
    NoTurns,
    #[error(
        "no round trips are left by {0}. Widen or leave out the filters; a capture counts them by session, not by statement"
    )]
    FilteredOut(String),
    #[error(transparent)]
    Filter(#[from] crate::Error),
    /// With the cause and the remedy.
    #[error("{0}")]
    Contradiction(String),
}

impl Error {
    pub fn is_usage(&self) -> bool {
        !matches!(self, Self::NoRoundTrips | Self::NoTurns)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Question {
    /// None stands for the usual ones.
    pub targets: Vec<Target>,
    /// None stands for all.
    pub addresses: Vec<String>,
    pub stated: Stated,
}

#[derive(Clone, Debug, Serialize)]
pub struct Model {
    pub schema: u32,
    pub filters: Vec<String>,
    /// The busiest first. Each has a model of its own.
    pub clients: Vec<Forecast>,
    pub not_predicted: Vec<Withheld>,
    pub assumptions: &'static [&'static str],
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Forecast {
    pub name: String,
    pub address: Option<String>,
    pub application: Option<String>,
    pub measured: Baseline,
    /// Of several typed measurements.
    pub fit: Option<Fit>,
    /// The model at the measured round trip.
    pub now: Prediction,
    /// The nearest first.
    pub predictions: Vec<Prediction>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Withheld {
    pub name: String,
    pub reason: String,
}

impl Forecast {
    fn new(name: String, measured: Baseline, targets: &[Target], mut notes: Vec<String>) -> Self {
        let usual = if measured.round_trip_s.is_some() { Target::InAll } else { Target::Added };
        let usual = USUAL_ROUND_TRIPS_S.map(usual);
        let mut added = Vec::new();
        for &target in if targets.is_empty() { &usual } else { targets } {
            match measured.added_by(target) {
                Ok(seconds) => added.push(seconds),
                Err(reason) if !notes.contains(&reason) => notes.push(reason),
                Err(_) => {}
            }
        }
        added.sort_by(f64::total_cmp);
        added.dedup();
        let (now, predictions) =
            (measured.predict(0.0), added.iter().map(|&it| measured.predict(it)).collect());
        Self { name, address: None, application: None, measured, fit: None, now, predictions, notes }
    }

    /// The present among the predictions, each with whether it is the present.
    pub fn rows(&self) -> Vec<(&Prediction, bool)> {
        let mut rows: Vec<_> = self.predictions.iter().map(|it| (it, false)).collect();
        rows.insert(self.predictions.partition_point(|it| it.added_s < 0.0), (&self.now, true));
        rows
    }
}

impl Model {
    fn new(filters: Vec<String>, warnings: Vec<String>) -> Self {
        let (clients, not_predicted) = (Vec::new(), Vec::new());
        Self { schema: 1, filters, clients, not_predicted, assumptions: &ASSUMPTIONS, warnings }
    }

    pub fn of_figures(figures: &Figures, targets: &[Target]) -> Result<Self, Error> {
        let (measured, fit) = figures.baseline()?;
        let mut model =
            Self::new(Vec::new(), fit.iter().filter_map(|it| it.doubt(figures.round_trips)).collect());
        model.clients.push(Forecast {
            fit,
            ..Forecast::new("Typed figures".to_owned(), measured, targets, Vec::new())
        });
        Ok(model)
    }

    /// Of captures or SQL traces.
    pub fn of_report(report: &Report, question: &Question) -> Result<Self, Error> {
        let workloads = report.clients.iter().map(|client| Workload::of_client(client, report));
        Self::new(report.filters.clone(), report.warnings.clone()).with(workloads.collect(), question)
    }

    pub fn of_packets(report: &PacketReport, question: &Question) -> Result<Self, Error> {
        let left_out = report.folded.as_ref().map(|it| {
            let connections = plural(it.connection_count as usize, "connection");
            format!("The {connections} with the least server time are left out, so throughput is too low.")
        });
        let model = Self::new(Vec::new(), report.warnings.iter().cloned().chain(left_out).collect());
        model.with(packets::workloads(report), question).map_err(|error| match error {
            Error::NoRoundTrips => Error::NoTurns,
            other => other,
        })
    }

    fn with(mut self, mut workloads: Vec<Workload>, question: &Question) -> Result<Self, Error> {
        workloads.retain(|it| it.round_trips > 0 && it.connected_s() > 0.0);
        if workloads.is_empty() {
            return Err(match self.filters.is_empty() {
                true => Error::NoRoundTrips,
                false => Error::FilteredOut(self.filters.join(" ")),
            });
        }
        let known = || workloads.iter().filter_map(|it| it.address.as_ref());
        for address in &question.addresses {
            if !known().any(|it| it == address) {
                return Err(no_match("--address", address, known().collect()).into());
            }
            self.filters.push(format!("--address {address}"));
        }
        let is_asked = |it: &Workload| it.address.as_ref().is_some_and(|it| question.addresses.contains(it));
        workloads.retain(|it| question.addresses.is_empty() || is_asked(it));
        if workloads.len() > 1 && question.stated != Stated::default() {
            return Err(Error::Contradiction(format!(
                "--rtt and --round-trips describe one client, and the input has {}, such as {} and {}. Choose one \
                 with --address, --application, --session or --port",
                workloads.len(),
                workloads[0].name,
                workloads[1].name
            )));
        }
        for mut workload in workloads {
            if let Some(reason) = workload.withheld {
                self.not_predicted.push(Withheld { name: workload.name, reason });
                continue;
            }
            let measured = workload.baseline(question.stated)?;
            let Workload { name, address, application, notes, .. } = workload;
            self.clients.push(Forecast {
                address,
                application,
                ..Forecast::new(name, measured, &question.targets, notes)
            });
        }
        Ok(self)
    }
}
