//! Where a recording's records go.

use std::io::{self, Write};

use waitscope_format::{EntityRef, Writer};
use waitscope_model::Record;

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
