//! Where a recording's records go.

use std::io::{self, Write};

use waitscope_format::{EntityRef, Writer};
use waitscope_model::{LossKind, Metric, Record, TotalKey};

/// A capture, or a view that shows the records at once.
pub trait Sink {
    fn write(&mut self, record: Record) -> io::Result<()>;
    /// No later record names it.
    fn forget(&mut self, entity: EntityRef);
    /// Ends a second. Gives the bytes that have been stored so far.
    fn flush(&mut self) -> io::Result<u64>;
    fn finish(self) -> io::Result<()>;
}

impl<W: Write> Sink for Writer<W> {
    fn write(&mut self, record: Record) -> io::Result<()> {
        self.write(record)
    }

    fn forget(&mut self, entity: EntityRef) {
        self.forget(entity);
    }

    fn flush(&mut self) -> io::Result<u64> {
        self.flush().map(|()| self.bytes_written())
    }

    fn finish(self) -> io::Result<()> {
        self.finish().map(drop)
    }
}

/// Without the scheduler, a recording's times, and all that is made from them, mean nothing.
pub(crate) struct OnlyStacks<S>(pub S);

impl<S: Sink> Sink for OnlyStacks<S> {
    fn write(&mut self, record: Record) -> io::Result<()> {
        let is_true = match &record {
            Record::Source(_) | Record::Entity(_) | Record::Sample(_) => true,
            Record::Total(total) => total.nanos == 0 && total.key == TotalKey::default(),
            Record::Counter(counter) => matches!(counter.metric, Metric::ProbeNanos | Metric::RecorderNanos),
            Record::Loss(loss) => !matches!(
                loss.kind,
                LossKind::ProbeMissed
                    | LossKind::WaitTableFull
                    | LossKind::UnknownProcesses
                    | LossKind::SlowCallsDropped
                    | LossKind::UncountedExecutions
            ),
            _ => false,
        };
        if is_true { self.0.write(record) } else { Ok(()) }
    }

    fn forget(&mut self, entity: EntityRef) {
        self.0.forget(entity);
    }

    fn flush(&mut self) -> io::Result<u64> {
        self.0.flush()
    }

    fn finish(self) -> io::Result<()> {
        self.0.finish()
    }
}
