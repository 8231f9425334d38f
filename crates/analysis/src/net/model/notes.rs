//! What a reader should know about the model of one client.

use super::{Baseline, Origin, Per, Workload};
use crate::units::{bytes, plural, seconds, share};

/// TCP's initial window of ten segments, which a connection also goes back to after a pause.
const ONE_FLIGHT_BYTES: f64 = 14_600.0;
/// A smaller share of a client's time needs no remark.
const NOTABLE: f64 = 0.05;
const MUCH: f64 = 0.2;
/// Sessions whose round trips differ by this factor and this time are not in one place.
const APART: (f64, f64) = (2.0, 0.0005);

impl Workload {
    pub fn note_spread(&mut self, round_trips: impl Iterator<Item = f64>) {
        let (least, most) =
            round_trips.fold((f64::MAX, 0.0), |(least, most), it| (it.min(least), it.max(most)));
        if most > APART.0 * least && most > APART.1 + least {
            self.notes.push(format!(
                "Its sessions' round trips range from {} to {}, and this is their mean. If they are in different \
                 places, model each by itself.",
                seconds(least),
                seconds(most)
            ));
        }
    }

    pub fn note_retransmits(&mut self, count: u64) {
        if count > 0 {
            let segments = plural(count as usize, "segment");
            self.notes
                .push(format!("{segments} had to be sent again. The model keeps the time that this cost."));
        }
    }

    /// `waited` is a share of its time.
    pub fn note_transfers(&mut self, waited: f64) {
        if waited > MUCH {
            self.notes.push(format!(
                "For {} of its time a call waited for data to come or go, as in COPY or a large result. That counts \
                 as the database's time here, and is not predicted to change.",
                share(waited.min(1.0))
            ));
        }
    }

    /// `stalled` is a share of its time.
    pub fn note_stalls(&mut self, stalled: f64) {
        if stalled > NOTABLE {
            self.notes.push(format!(
                "For {} of its time the client's window was full. That counts as processing here, but may grow \
                 with the round trip.",
                share(stalled.min(1.0))
            ));
        }
    }

    /// These come first.
    pub fn note_grounds(&mut self, baseline: &Baseline, duration_s: f64) {
        let remarks = [
            self.on_transactions(baseline),
            self.on_round_trip(),
            self.on_size(),
            self.on_pauses(),
            self.on_spells(duration_s),
        ];
        self.notes.splice(0..0, remarks.into_iter().flatten());
    }

    fn on_transactions(&self, baseline: &Baseline) -> Option<String> {
        let remark = match baseline.per {
            Per::Call => {
                "The input shows no transactions, so figures are for one call. If you know how many round trips a \
                 transaction has, give --round-trips."
            }
            Per::Transaction if self.is_trace && !baseline.round_trips_are_stated => {
                "A trace shows only the transactions that commit changes, so calls that only read count toward those."
            }
            Per::Transaction => return None,
        };
        Some(remark.to_owned())
    }

    fn on_round_trip(&self) -> Option<String> {
        let remark = match self.round_trip.map(|it| it.1) {
            None => {
                "The input does not show the present round trip, so its time is among the client's or the pauses. \
                 Measure it with `waitscope net probe`, and give it as --rtt."
            }
            Some(Origin::UnixSocket) => {
                "A Unix socket has no network, so its round trip is taken as 0. TCP itself will add some tens of \
                 microseconds to each call."
            }
            Some(Origin::Floor) => {
                "The floor of a trace's waits includes the least that the client does, and leaves the network's \
                 jitter to the client. If you know the mean round trip, give it as --rtt. --farther needs neither."
            }
            Some(Origin::Kernel | Origin::Packets | Origin::Stated) => return None,
        };
        Some(remark.to_owned())
    }

    fn on_size(&self) -> Option<String> {
        let each = self.bytes? as f64 / self.round_trips as f64;
        (each > ONE_FLIGHT_BYTES).then(|| {
            format!(
                "A call moves {} on average. TCP may need several round trips for that, so a far client may do \
                 worse than this.",
                bytes(each.round())
            )
        })
    }

    /// Sums do not tell whether short sessions ran together or one after another.
    fn on_spells(&self, duration_s: f64) -> Option<String> {
        (self.longest_session_s > 0.0 && self.longest_session_s < (1.0 - MUCH) * duration_s).then(|| {
            format!(
                "Throughput is the mean over {}, and no session lasted over {}. If they ran together in one spell, \
                 it was higher then: model that spell alone. Latency and the change are the same either way.",
                seconds(duration_s),
                seconds(self.longest_session_s)
            )
        })
    }

    fn on_pauses(&self) -> Option<String> {
        let idle = self.pauses_s / self.connected_s();
        (idle > MUCH).then(|| {
            format!(
                "Its sessions paused for {} of their time. Pauses are no part of latency, but they hold throughput \
                 down and cushion its change. A busy spell alone tells more.",
                share(idle)
            )
        })
    }
}
