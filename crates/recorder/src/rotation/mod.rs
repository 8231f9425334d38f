//! A recording without end, cut into files that each open alone and together add up exactly.

mod store;

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    path::PathBuf,
    time::Duration,
};

use jiff::Timestamp;
pub use store::{Retention, Store, began};
use waitscope_format::{EntityRef, Writer};
use waitscope_model::{ClockAnchor, Interval, Loss, LossKind, Metric, Nanos, Record, SECOND, Source};

use crate::{Sink, server::clock_anchor};

/// How long a file stays open after its time, for the records that come late. Those of idle sessions take ten seconds.
const GRACE: Nanos = 15 * SECOND;
const MINUTE: Nanos = 60 * SECOND;
/// A file ends early at this part of the size limit, so that removing one never takes much of the history.
const FILES_IN_LIMIT: u64 = 8;

struct Part {
    writer: Writer<File>,
    path: PathBuf,
    source: Source,
}

pub struct Rotation<'a> {
    store: &'a mut Store,
    every: Nanos,
    /// It is read for each file, since the clock may have been set, or its zone's offset changed.
    pub clock: fn() -> ClockAnchor,
    /// The open files, the oldest first. Each takes what happened from its start to that of the next.
    parts: VecDeque<Part>,
    /// The end of all that has been written.
    now: Nanos,
    /// What holds until the recording ends, and so has to be said in each file.
    standing_notes: Vec<Loss>,
    /// The newest file goes by a clock that has since been set.
    is_clock_stale: bool,
}

impl<'a> Rotation<'a> {
    /// Files begin when the wall clock passes a multiple of `every`.
    pub fn new(store: &'a mut Store, every: Duration) -> Self {
        let every = (every.as_nanos().min(1 << 62) as Nanos).max(SECOND);
        Self {
            store,
            every,
            clock: clock_anchor,
            parts: VecDeque::new(),
            now: 0,
            standing_notes: Vec::new(),
            is_clock_stale: false,
        }
    }

    fn begin(&mut self, source: Source) -> io::Result<()> {
        let (file, path) = self.store.create(wall_time(&source, source.start))?;
        let mut writer = match self.parts.back() {
            Some(before) => before.writer.continue_in(file)?,
            None => Writer::new(file)?,
        };
        writer.write(source.clone().into())?;
        for note in &self.standing_notes {
            let interval = Interval::new(source.start, source.start);
            writer.write(Record::Loss(Loss { interval, count: 0, ..note.clone() }))?;
        }
        writer.flush()?;
        (self.now, self.is_clock_stale) = (source.start, false);
        self.parts.push_back(Part { writer, path, source });
        Ok(())
    }

    fn close_oldest(&mut self) -> io::Result<()> {
        let Some(Part { writer, path, .. }) = self.parts.pop_front() else { return Ok(()) };
        let finished = writer.finish();
        self.store.keep(path);
        finished.map(drop)
    }

    fn is_due(&self, part: &Part) -> bool {
        let period = |at| wall_time(&part.source, at).as_nanosecond() / i128::from(self.every);
        // Rollups count their minutes from a file's start, and those of all files should line up.
        let ends_minute = self.every < MINUTE || (self.now - part.source.start) % MINUTE < SECOND;
        period(self.now) > period(part.source.start) && ends_minute
            || self.now > part.source.start
                && (self.is_clock_stale || part.writer.bytes_written() > self.store.limit() / FILES_IN_LIMIT)
    }

    fn write_timed(&mut self, mut record: Record, interval: Interval) -> io::Result<()> {
        // A call's waits must stay with it, and it is written when it ends.
        let last_instant =
            if let Record::Span(_) = record { Nanos::MAX } else { interval.end.max(interval.start + 1) - 1 };
        let at = self.parts.partition_point(|part| part.source.start <= last_instant).saturating_sub(1);
        let part = self.parts.get_mut(at).ok_or(io::ErrorKind::InvalidInput)?;
        if let Record::Total(total) = &mut record
            && interval.start < part.source.start
        {
            if total.is_long_sleep() {
                return total.by_second().try_for_each(|second| self.write(Record::Total(second)));
            }
            // Files whose totals overlap would be taken for copies of each other.
            total.interval = Interval::new(part.source.start, interval.end.max(part.source.start));
        }
        part.writer.write(record)
    }
}

fn wall_time(source: &Source, at: Nanos) -> Timestamp {
    let nanos = source.clock.map(|clock| i128::from(clock.unix_nanos_at(at)));
    nanos.and_then(|nanos| Timestamp::from_nanosecond(nanos).ok()).unwrap_or_else(Timestamp::now)
}

impl Sink for Rotation<'_> {
    fn write(&mut self, record: Record) -> io::Result<()> {
        match &record {
            Record::Source(source) => return self.begin((**source).clone()),
            Record::Loss(loss) if matches!(loss.kind, LossKind::Incomplete | LossKind::CostLimit) => {
                if self.standing_notes.iter().all(|known| known.note != loss.note) {
                    self.standing_notes.push(loss.clone());
                }
                return self.parts.back_mut().map_or(Ok(()), |part| part.writer.write(record));
            }
            Record::Loss(loss) if loss.kind == LossKind::ClockStep => self.is_clock_stale = true,
            // Every second ends with it, whether or not there is a server.
            Record::Counter(counter) if counter.metric == Metric::RecorderNanos => {
                self.now = counter.interval.end;
            }
            _ => {}
        }
        match record.interval() {
            Some(interval) => self.write_timed(record, interval),
            None => self.parts.iter_mut().try_for_each(|part| part.writer.write(record.clone())),
        }
    }

    fn forget(&mut self, entity: EntityRef) {
        self.parts.iter_mut().for_each(|part| part.writer.forget(entity));
    }

    fn flush(&mut self) -> io::Result<u64> {
        self.parts.iter_mut().try_for_each(|part| part.writer.flush())?;
        while self.parts.get(1).is_some_and(|next| self.now >= next.source.start + GRACE) {
            self.close_oldest()?;
        }
        if let Some(Part { source, .. }) = self.parts.back().filter(|part| self.is_due(part)) {
            self.begin(Source { start: self.now, clock: Some((self.clock)()), ..source.clone() })?;
        }
        Ok(self.store.prune(self.parts.iter().map(|part| part.writer.bytes_written()).sum()))
    }

    fn finish(mut self) -> io::Result<()> {
        // The last second may have begun a file that nothing came for.
        if self.parts.len() > 1 && self.parts.back().is_some_and(|part| part.source.start == self.now) {
            self.parts.pop_back().map(|part| fs::remove_file(part.path)).transpose()?;
        }
        let closed: Vec<_> = (0..self.parts.len()).map(|_| self.close_oldest()).collect();
        self.store.prune(0);
        closed.into_iter().collect()
    }
}
