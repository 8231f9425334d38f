//! How long one subject's calls, waits and block requests took.

use std::sync::Arc;

use waitscope_model::{Bounds, Distribution, Histogram, Interval, LabelId, Nanos, Record, Subject};

#[derive(Clone, Debug, PartialEq)]
pub enum Awaited {
    Wait(LabelId),
    Device(Arc<str>),
}

/// Lengths are filed in sorted batches. Singly, each would miss the cache and move the buckets behind its own.
#[derive(Default)]
pub struct CallLengths {
    filed: Distribution,
    batch: Vec<Nanos>,
}

impl CallLengths {
    const BATCH: usize = 256;

    #[inline]
    pub fn record(&mut self, nanos: Nanos) {
        self.batch.push(nanos);
        if self.batch.len() == Self::BATCH {
            self.file();
        }
    }

    fn file(&mut self) {
        self.batch.sort_unstable();
        self.batch.drain(..).for_each(|nanos| self.filed.record(nanos));
    }

    pub fn into_record(mut self, interval: Interval, subject: Subject) -> Option<Record> {
        self.file();
        let has_any = !self.filed.buckets.is_empty();
        has_any.then(|| Record::Histogram(Histogram::new(interval, subject, self.filed)))
    }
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
