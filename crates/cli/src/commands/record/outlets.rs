//! Where `record` sends its records: to one file or a folder, and to the metrics.

use std::{
    cell::Cell,
    io::{self, Write},
    time::Instant,
};

use waitscope_format::{EntityRef, Writer};
use waitscope_model::{LossKind, Record};
use waitscope_recorder::{Sink, rotation::Rotation};

use super::metrics::Publisher;

pub enum Files<'a> {
    One(Box<Writer<Box<dyn Write + Send>>>),
    Many(Box<Rotation<'a>>),
}

pub struct Outlets<'a> {
    pub files: Files<'a>,
    pub publisher: Option<&'a mut Publisher>,
    /// When the cost limit last took something away.
    pub shed: &'a Cell<Option<Instant>>,
}

impl Sink for Outlets<'_> {
    fn write(&mut self, record: Record) -> io::Result<()> {
        self.publisher.iter_mut().for_each(|publisher| publisher.metrics.add(&record));
        if matches!(&record, Record::Loss(loss) if loss.kind == LossKind::CostLimit) {
            self.shed.set(Some(Instant::now()));
        }
        match &mut self.files {
            Files::One(writer) => writer.write(record),
            Files::Many(rotation) => rotation.write(record),
        }
    }

    fn forget(&mut self, entity: EntityRef) {
        self.publisher.iter_mut().for_each(|publisher| publisher.forget(entity));
        match &mut self.files {
            Files::One(writer) => writer.forget(entity),
            Files::Many(rotation) => rotation.forget(entity),
        }
    }

    fn flush(&mut self) -> io::Result<u64> {
        self.publisher.iter().for_each(|publisher| publisher.publish(true));
        match &mut self.files {
            Files::One(writer) => Sink::flush(&mut **writer),
            Files::Many(rotation) => rotation.flush(),
        }
    }

    fn finish(self) -> io::Result<()> {
        self.publisher.iter().for_each(|publisher| publisher.publish(false));
        match self.files {
            Files::One(writer) => Sink::finish(*writer),
            Files::Many(rotation) => rotation.finish(),
        }
    }
}
