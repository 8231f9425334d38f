//! How long one subject's waits and block requests took, for heat maps.

use std::sync::Arc;

use waitscope_model::{Bounds, Distribution, Histogram, Interval, LabelId, Nanos, Record, Subject};

#[derive(Clone, Debug, PartialEq)]
pub enum Awaited {
    Wait(LabelId),
    Device(Arc<str>),
}

#[derive(Default)]
pub struct Latencies(Vec<(Awaited, Distribution)>);

impl Latencies {
    pub fn record(&mut self, awaited: Awaited, nanos: Nanos) {
        let at = self.0.iter().position(|(known, _)| *known == awaited).unwrap_or_else(|| {
            // Finer buckets would make these most of a capture.
            self.0.push((awaited, Distribution::new(Bounds::Doublings)));
            self.0.len() - 1
        });
        self.0[at].1.record(nanos);
    }

    pub fn into_records(self, interval: Interval, subject: Subject) -> impl Iterator<Item = Record> {
        self.0.into_iter().map(move |(awaited, distribution)| {
            let (label, device) = match awaited {
                Awaited::Wait(label) => (Some(label), None),
                Awaited::Device(name) => (None, Some(name)),
            };
            Record::Histogram(Histogram {
                interval,
                subject: Subject { label, ..subject },
                distribution,
                device,
            })
        })
    }
}
