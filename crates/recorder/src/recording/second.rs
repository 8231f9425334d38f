//! The end of each second: charging what is still open, and writing the records.

use waitscope_capture::Snapshot;
use waitscope_model::{Counter, Interval, Loss, LossKind, Metric, Nanos, Record, SECOND, Subject, Total};

use super::Recording;
use crate::{Error, Sink, cost};

impl Recording {
    /// Charges every task up to `until`, open waits included.
    pub(super) fn settle(&mut self, until: Nanos, last: bool) -> Result<(), Error> {
        if last {
            self.accounts.end_at(until);
        }
        // In this order, every report that a snapshot has already left behind is drained.
        let snapshots = if self.has_only_stacks() { Vec::new() } else { self.probes.snapshots(until)? };
        self.drain(last || self.is_shedding_detail);
        for snapshot in &snapshots {
            self.inspect_if_silent(snapshot, until, last);
            if !self.accounts.snapshot(snapshot, last) {
                self.probes.forget_ended(snapshot.task);
            }
        }
        if last {
            self.accounts.finish();
        }
        if self.accounts.explain(until, last, self.probes.queues()) {
            self.probes.renew_definitions();
        }
        Ok(())
    }

    /// A task that is asleep runs no hook, so what it has not told is read from its memory.
    fn inspect_if_silent(&mut self, snapshot: &Snapshot, until: Nanos, last: bool) {
        let is_overdue = last || snapshot.task.birth + SECOND / 2 < until;
        let is_stranger = is_overdue && snapshot.sequence == 0 && self.accounts.is_stranger(snapshot.task);
        if snapshot.ended || !is_stranger && !self.accounts.has_untold(snapshot) {
            return;
        }
        let process = self.host.process(snapshot.task.pid);
        let position = self.accounts.instance().position(&process);
        if is_stranger {
            self.probes.inspect(&process, snapshot.task, position, |report| self.accounts.report(report));
        } else {
            self.probes
                .untold(&process, snapshot, position, |report| self.accounts.take_untold(snapshot, report));
        }
    }

    /// Writes the records of `interval`, and gives the bytes so far and its cost in percent of the machine.
    pub(super) fn write(
        &mut self,
        interval: Interval,
        start: Nanos,
        writer: &mut impl Sink,
    ) -> std::io::Result<(u64, f64)> {
        self.accounts.write(interval.end, writer)?;
        if self.has_only_stacks() {
            writer.write(Record::Total(Total { interval, ..Total::default() }))?;
        }
        if let Some(detail) = &mut self.detail {
            detail.write(Interval::new(start, interval.end), writer)?;
        }
        if std::mem::take(&mut self.is_shedding_detail) {
            self.take_detail();
            self.accounts.time_waits_exactly(false);
        }
        let in_probes = self.probes.losses().into_iter().zip(self.lost_before);
        for (kind, total) in in_probes
            .map(|((kind, count), before)| (kind, count.saturating_sub(before)))
            .chain(self.accounts.losses())
            .chain([(LossKind::EventsDropped, self.of_detail().1)])
        {
            let count = total.saturating_sub(self.lost.insert(kind, total).unwrap_or(0));
            if count > 0 {
                writer.write(Record::Loss(Loss { interval, kind, count, note: None }))?;
            }
        }
        for note in self.notes.drain(..) {
            writer.write(Record::Loss(note))?;
        }
        let spent = self.spent_so_far();
        let used = [spent[0] - self.spent[0], spent[1] - self.spent[1]];
        self.spent = spent;
        for (metric, value) in [Metric::ProbeNanos, Metric::RecorderNanos].into_iter().zip(used) {
            writer.write(Record::Counter(Counter {
                interval,
                subject: Subject::default(),
                metric,
                value,
            }))?;
        }
        Ok((writer.flush()?, cost::percent(used[0] + used[1], interval.duration(), self.cpus)))
    }
}
