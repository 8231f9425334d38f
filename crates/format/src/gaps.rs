//! Tells the user what a reader could not read.
//!
//! These losses take their intervals from the readable records around them, so that they never
//! widen a recording.

use std::mem;

use waitscope_model::{Interval, Loss, LossKind, Nanos, Record, SECOND};

use crate::scanner::Skipped;

#[derive(Default)]
pub struct Gaps {
    /// When the current source began.
    start: Nanos,
    /// The time of its last chunk of timed records.
    last: Option<Interval>,
    /// Not yet reported, because the time of the next good chunk is not yet known.
    damage: Option<Skipped>,
    unknown_chunks: u64,
}

impl Gaps {
    pub fn set_start(&mut self, start: Nanos) {
        self.start = start;
    }

    pub fn note_damage(&mut self, skipped: Skipped) {
        self.damage = Some(match self.damage.take() {
            Some(first) => {
                Skipped { len: skipped.offset + skipped.len - first.offset, header: None, ..first }
            }
            None => skipped,
        });
    }

    pub fn note_unknown_chunk(&mut self) {
        self.unknown_chunks += 1;
    }

    /// Notes an intact chunk of timed records, and reports any damage before it.
    pub fn reach(&mut self, interval: Interval) -> Option<Record> {
        let damage = self.report_damage(Some(interval));
        self.last = Some(interval);
        damage
    }

    /// Reports all that is left to say about the current source.
    pub fn end_source(&mut self, cut_off: bool) -> impl Iterator<Item = Record> + use<> {
        let losses = [self.report_damage(None), self.report_unknown(), cut_off.then(|| self.report_cut())];
        self.last = None;
        losses.into_iter().flatten()
    }

    fn report_damage(&mut self, next: Option<Interval>) -> Option<Record> {
        let Skipped { offset, len, header } = self.damage.take()?;
        let around = self.last.into_iter().chain(next).reduce(Interval::hull);
        let place = match len {
            0 => format!("has a part missing at byte {offset}"),
            _ => format!("is damaged from byte {offset} to byte {}", offset + len),
        };
        let only_chunk = header.filter(|header| header.kind.is_detail() && header.chunk_len() as u64 == len);
        let (from, to) = match only_chunk {
            Some(header) => (Some(header.interval.start), Some(header.interval.end)),
            None => (self.last.map(|last| last.start), next.map(|next| next.end)),
        };
        let from = from.map_or("the start".into(), |from| self.elapsed(from));
        let to = to.map_or("the end".into(), |to| self.elapsed(to));
        let note = format!(
            "The capture {place}, so records between {from} and {to} of the recording may be missing, \
             and some sessions, statements or waits may lack their names. The rest was read. \
             If this file is a copy, copy the original again."
        );
        Some(loss(LossKind::Damage, around.unwrap_or(self.now()), 1, note))
    }

    fn report_unknown(&mut self) -> Option<Record> {
        let count = mem::take(&mut self.unknown_chunks);
        let note = || {
            format!(
                "Records that this waitscope does not know were skipped, in {count} of the capture's chunks. \
                 A later release probably wrote them; upgrade waitscope to see them."
            )
        };
        (count > 0).then(|| loss(LossKind::Damage, self.now(), count, note()))
    }

    fn report_cut(&self) -> Record {
        let note = format!(
            "The capture stops {} into the recording without an end mark: the recorder was killed or is \
             still running, its disk was full, or the file was cut short. Everything before that was read. \
             If this file is a copy, copy the original again.",
            self.elapsed(self.now().end)
        );
        loss(LossKind::Incomplete, self.now(), 1, note)
    }

    /// The instant that reading has reached.
    fn now(&self) -> Interval {
        let instant = self.last.map_or(self.start, |last| last.end);
        Interval::new(instant, instant)
    }

    fn elapsed(&self, instant: Nanos) -> String {
        format!("{:.1} s", instant.saturating_sub(self.start) as f64 / SECOND as f64)
    }
}

fn loss(kind: LossKind, interval: Interval, count: u64, note: String) -> Record {
    Record::Loss(Loss { interval, kind, count, note: Some(note) })
}
