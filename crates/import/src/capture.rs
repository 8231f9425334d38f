//! Reading a capture: decoding on this thread, while another takes the records.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::mem;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::sync_channel;

use waitscope_format::Reader;
use waitscope_model::Record;

use crate::formats::{Input, Job, Watch};
use crate::pipe::BeforeRead;
use crate::{Cause, Options, Sink};

const BATCH: usize = 256;
const BATCHES_UNDER_WAY: usize = 64;

pub fn read(Input { whole: input, pipe, .. }: Input, job: &mut Job) -> Result<(), Cause> {
    let Job { options: Options { resolution, .. }, watch, file, budget, sink, .. } = job;
    let meter = &|length| budget.add_unpacked(length).map_err(io::Error::other);
    if let Some(pipe) = pipe {
        let input = BeforeRead(input, || _ = pipe.pauses().then(|| watch.tell_of_pause()));
        return Reader::new(input, *resolution)
            .with_meter(meter)
            .try_for_each(|record| Ok(record.map(&mut *sink)?));
    }
    let Watch { progress, focus, .. } = watch;
    match file.filter(|file| focus.is_some() && file.metadata().is_ok_and(|it| it.is_file())) {
        Some(file) => {
            budget.earn_rest_of(file)?;
            let reader = Reader::new(Position { file, at: 0, progress }, *resolution);
            relay(reader.with_meter(meter).with_focus(*focus).seeking(), *sink)
        }
        None => relay(Reader::new(input, *resolution).with_meter(meter).with_focus(*focus), *sink),
    }
}

fn relay(mut reader: Reader<impl Read>, sink: &mut Sink) -> Result<(), Cause> {
    // The focus is known only once the source has been taken.
    reader.next().transpose()?.map(&mut *sink);
    let (sender, receiver) = sync_channel::<Vec<Record>>(BATCHES_UNDER_WAY);
    std::thread::scope(move |scope| {
        scope.spawn(|| receiver.into_iter().flatten().for_each(sink));
        let mut batch = Vec::new();
        let result = reader.try_for_each(|record| {
            let record = record?;
            let is_large = matches!(&record, Record::Event(event) if event.children.len() >= BATCH);
            batch.push(record);
            if is_large || batch.len() >= BATCH {
                // The other thread ends early only by a panic, which its scope passes on.
                _ = sender.send(mem::replace(&mut batch, Vec::with_capacity(BATCH)));
            }
            Ok(())
        });
        _ = sender.send(batch);
        drop(sender);
        result
    })
}

/// A place in a file that moves without a system call.
struct Position<'a> {
    file: &'a File,
    at: u64,
    progress: &'a dyn Fn(u64),
}

impl Read for Position<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.at)?;
        self.seek_relative(length as i64).map(|()| length)
    }
}

impl Seek for Position<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Current(ahead @ 0..) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        (self.progress)(ahead as u64);
        self.at += ahead as u64;
        Ok(self.at)
    }
}
