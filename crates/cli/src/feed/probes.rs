//! Feeding from a recording, from any program's system calls, or from the block layer.

use std::{
    convert::Infallible,
    io::{self, Cursor, Read, Write},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use anyhow::Result;
use waitscope_analysis::units::seconds;
use waitscope_format::{Reader, Resolution};
use waitscope_host::Host;
use waitscope_model::{Distribution, Histogram, LossKind, Record, SECOND, Subject};
use waitscope_recorder::{DiskNews, DiskOptions, Notice, Options, Recording, Trace, TraceOptions};

use super::{Feed, Kind, News, Sender, files::Batches};
use crate::{disk_filters, exit::Outcome};

/// It never makes the recorder wait.
struct CaptureWriter(mpsc::Sender<Vec<u8>>);

impl Write for CaptureWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The recorder writes each second at once, so the end of a write is a pause.
struct CaptureReader<'a> {
    writes: Receiver<Vec<u8>>,
    unread: Cursor<Vec<u8>>,
    batches: &'a Batches,
}

impl Read for CaptureReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            self.batches.send_before(News::Pause);
            self.unread = Cursor::new(self.writes.recv().unwrap_or_default());
        }
        self.unread.read(buffer)
    }
}

/// The view reads the very bytes that `record` would write.
fn record(recording: Recording, sender: &Sender) -> Result<Outcome> {
    let (server, (writer, writes), batches) =
        (recording.server().clone(), mpsc::channel(), &Batches::new(sender));
    let summary = thread::scope(|scope| {
        scope.spawn(move || {
            let input = CaptureReader { writes, unread: Cursor::default(), batches };
            Reader::new(input, Resolution::Finest)
                .map_while(Result::ok)
                .for_each(|record| batches.add(record));
            batches.send_before(News::EndOfFile);
        });
        // Its warnings are in the capture too.
        let notify = |notice| {
            if let Notice::Attached { .. } = notice {
                sender.send(News::Attached(format!("{server} (pid {})", server.main_pid)));
            }
        };
        recording.run(CaptureWriter(writer), || sender.should_stop(), notify)
    })?;
    Ok(summary.ending.into())
}

fn trace(options: &Options, sender: &Sender) -> Result<Outcome> {
    let trace = Trace::attach(&Host::local(), &TraceOptions { pid: options.pid, ..TraceOptions::default() })?;
    sender.send(News::Attached(trace.target.clone()));
    let Ok(summary) = trace.run_summed(
        options.duration,
        || sender.should_stop(),
        |records| {
            sender.send(News::Records(records));
            sender.send(News::Pause);
            Ok::<_, Infallible>(())
        },
    );
    let lost = LossKind::EventsDropped.explain(summary.lost_events).filter(|_| summary.lost_events > 0);
    lost.into_iter().for_each(|warning| sender.send(News::Warning(warning)));
    Ok(Outcome::Done)
}

fn watch_disks(
    options: &DiskOptions,
    interval: Duration,
    duration: Option<Duration>,
    sender: &Sender,
) -> Result<Outcome> {
    let (watch, mut untimed) = (disk_filters::attach(options)?, 0);
    sender.send(News::Attached("the block layer".to_owned()));
    sender.send(News::Records(vec![watch.source().into()]));
    let Ok(lost) = watch.run(
        interval,
        duration,
        || sender.should_stop(),
        |news| {
            match news {
                DiskNews::Sums(interval, sums) => {
                    untimed += sums.iter().map(|it| it.untimed).sum::<u64>();
                    let quiet = Histogram::new(interval, Subject::default(), Distribution::default());
                    let busy = sums.into_iter().map(|it| Histogram {
                        distribution: it.latency,
                        device: Some(it.device),
                        ..quiet.clone()
                    });
                    sender.send(News::Records(busy.chain([quiet.clone()]).map(Record::Histogram).collect()));
                    sender.send(News::Pause);
                }
                DiskNews::Slow(request) if request.stuck => sender.send(News::Warning(format!(
                    "A {} on {} had not ended after {}. Requests are drawn when they end.",
                    request.operation.name(),
                    request.device,
                    seconds(request.during.duration() as f64 / SECOND as f64)
                ))),
                DiskNews::Slow(_) => {}
                DiskNews::Warning(warning) => sender.send(News::Warning(warning)),
            }
            Ok::<_, Infallible>(())
        },
    );
    if lost + untimed > 0 {
        sender.send(News::Warning(format!(
            "Requests that the probes did not time, and that are not drawn: {}.",
            lost + untimed
        )));
    }
    Ok(Outcome::Done)
}

impl Feed {
    /// With `takes_programs`, a `pid` that is no database has its system calls traced.
    pub fn of_server(options: Options, takes_programs: bool) -> Self {
        Self::start(Kind::Probes, move |sender| match Recording::prepare(Host::local(), &options) {
            Err(error) if takes_programs && error.is_no_database() => trace(&options, sender),
            recording => record(recording?, sender),
        })
    }

    pub fn of_disks(options: DiskOptions, interval: Duration, duration: Option<Duration>) -> Self {
        Self::start(Kind::Probes, move |sender| watch_disks(&options, interval, duration, sender))
    }
}
