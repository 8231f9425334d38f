//! Writing what `snap` sees as a capture.

mod counted;
mod entities;

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use entities::Entities;
use waitscope_analysis::snap::Attribute;
use waitscope_format::Writer;
use waitscope_model::{
    Accuracy, Dimension, Distribution, Histogram, Interval, Loss, LossKind, Nanos, Record, SECOND, SessionId,
    Source, State, Subject, TimeSum, Total, TotalKey, WaitCounts,
};

use crate::{
    calls::Calls,
    clock::Clock,
    counters::{self, Sums},
    engine::Server,
    samples::Active,
};

const SAMPLED: &str = "This capture is sampled, so its times are estimates. Counts of waits and executions are not known, \
                       and lengths of calls are only of those that a sample saw, which leaves out most short ones.";
const COUNTED: &str = "This capture holds no samples. Its profile is from the server's counters.";

pub struct Capture {
    writer: Writer<Box<dyn Write>>,
    entities: Entities,
    start: Nanos,
    is_sampled: bool,
    /// What has been seen of the second that is not yet written.
    second: Option<Interval>,
    totals: BTreeMap<TotalKey, Nanos>,
    lengths: BTreeMap<SessionId, Distribution>,
    calls: Calls,
}

fn dimensions(server: &Server) -> Vec<Dimension> {
    let by_attribute = [
        (Attribute::Session, Dimension::Session),
        (Attribute::User, Dimension::User),
        (Attribute::Database, Dimension::Database),
        (Attribute::Application, Dimension::Application),
        (Attribute::Statement, Dimension::Statement),
        (Attribute::Service, Dimension::Service),
        (Attribute::Action, Dimension::Action),
        (Attribute::ClientId, Dimension::ClientId),
    ];
    let known = by_attribute.into_iter().filter(|(attribute, _)| !server.lacks.contains(attribute));
    [Dimension::Time].into_iter().chain(known.map(|(_, dimension)| dimension)).collect()
}

impl Capture {
    pub fn new(
        out: Box<dyn Write>,
        server: &Server,
        clock: Clock,
        start: Nanos,
        is_sampled: bool,
    ) -> io::Result<Self> {
        let mut writer = Writer::new(out)?;
        let source = Source {
            id: fastrand::u64(..),
            method: if is_sampled { "snap, sampled" } else { "snap, counters only" }.to_owned(),
            host: server.host.clone(),
            engine: server.engine.to_owned(),
            engine_version: Some(server.version.clone()),
            instance: Some(server.instance.clone()),
            start,
            clock: Some(clock.anchor()),
            dimensions: if is_sampled { dimensions(server) } else { Vec::new() },
            wait_counts: if is_sampled { WaitCounts::Unknown } else { WaitCounts::All },
            ..Source::default()
        };
        writer.write(source.into())?;
        let (entities, totals, lengths, calls) = Default::default();
        let mut capture = Self { writer, entities, start, is_sampled, second: None, totals, lengths, calls };
        capture.warn(
            Interval::new(start, start),
            LossKind::Incomplete,
            if is_sampled { SAMPLED } else { COUNTED },
        )?;
        Ok(capture)
    }

    pub fn warn(&mut self, interval: Interval, kind: LossKind, note: &str) -> io::Result<()> {
        self.writer.write(Record::Loss(Loss { interval, kind, count: 1, note: Some(note.to_owned()) }))
    }

    /// No look stands for this time.
    pub fn lose(&mut self, interval: Interval, note: &str) -> io::Result<()> {
        self.calls = Calls::default();
        self.end_second()?;
        self.warn(interval, LossKind::Restart, note)
    }

    /// One look, which stands for `interval`.
    pub fn sample(&mut self, interval: Interval, actives: &[Active]) -> io::Result<()> {
        if self.entities.are_many() {
            self.end_second()?;
            self.calls = Calls::default();
            self.entities.forget(&mut self.writer);
        }
        let (mut keys, mut running) = (Vec::new(), BTreeMap::new());
        for active in actives {
            let subject = self.entities.subject(active, &mut self.writer)?;
            let state = subject.label.is_none().then_some(State::OnCpu);
            keys.push(TotalKey {
                subject,
                work: active.work,
                state,
                accuracy: Accuracy::Sampled,
                ..TotalKey::default()
            });
            running.extend(
                subject.session.zip(active.session.call).map(|(session, (call, age))| ((session, call), age)),
            );
        }
        let mut at = interval.start;
        while at < interval.end {
            let boundary = at + SECOND - (at - self.start) % SECOND;
            let piece = Interval::new(at, interval.end.min(boundary));
            self.second = Some(self.second.map_or(piece, |second| second.hull(piece)));
            keys.iter().for_each(|key| *self.totals.entry(*key).or_default() += piece.duration());
            if piece.end == boundary {
                self.end_second()?;
            }
            at = piece.end;
        }
        for (session, length) in self.calls.see(running, interval.duration()) {
            self.lengths.entry(session).or_default().record(length);
        }
        Ok(())
    }

    fn end_second(&mut self) -> io::Result<()> {
        let Some(interval) = self.second.take() else { return Ok(()) };
        // An empty total says that a quiet second was watched.
        if self.totals.is_empty() {
            self.writer.write(Record::Total(Total { interval, ..Total::default() }))?;
        }
        for (key, nanos) in std::mem::take(&mut self.totals) {
            self.writer.write(Record::Total(Total { interval, key, nanos: nanos as i64, count: None }))?;
        }
        // Under a statement, they would pass for its percentiles.
        for (session, lengths) in std::mem::take(&mut self.lengths) {
            let subject = Subject { session: Some(session), ..Subject::default() };
            let lengths = Distribution { extremes: None, time: TimeSum::Unknown, ..lengths };
            self.writer.write(Record::Histogram(Histogram::new(interval, subject, lengths)))?;
        }
        self.writer.flush()
    }

    /// How the server's own histograms of waits grew.
    pub fn histograms(&mut self, interval: Interval, grown: &Sums, server: &Server) -> io::Result<()> {
        for ((_, _, name), item) in &grown.items {
            let Some(distribution) = counters::distribution(item) else { continue };
            let label = Some(self.entities.label(&(server.wait)(name, &item.class), &mut self.writer)?);
            let subject = Subject { label, ..Subject::default() };
            self.writer.write(Record::Histogram(Histogram::new(interval, subject, distribution)))?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.end_second()?;
        self.writer.finish()?.flush()
    }
}
