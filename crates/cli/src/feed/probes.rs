//! Feeding from a recording, from any program's system calls, or from the block layer.

use std::{convert::Infallible, io, mem, time::Duration};

use anyhow::{Result, bail};
use waitscope_analysis::units::seconds;
use waitscope_format::EntityRef;
use waitscope_host::Host;
use waitscope_model::{Distribution, Histogram, LossKind, Record, SECOND, Subject};
use waitscope_recorder::{
    DiskNews, DiskOptions, Error, Notice, Options, Recording, Sink, Trace, TraceOptions,
};

use super::{Feed, Kind, News, Sender};
use crate::{disk_filters, exit::Outcome};

/// It never makes the recorder wait.
struct Seconds<'a> {
    sender: &'a Sender,
    records: Vec<Record>,
    forgotten: Vec<EntityRef>,
}

impl Sink for Seconds<'_> {
    fn write(&mut self, record: Record) -> io::Result<()> {
        self.records.push(record);
        Ok(())
    }

    fn forget(&mut self, entity: EntityRef) {
        self.forgotten.push(entity);
    }

    fn flush(&mut self) -> io::Result<u64> {
        let room = Vec::with_capacity(self.records.len());
        let (records, forgotten) = (mem::replace(&mut self.records, room), mem::take(&mut self.forgotten));
        let is_taken = [News::Records(records), News::Forgotten(forgotten), News::Pause]
            .into_iter()
            .all(|news| self.sender.offer(news));
        if is_taken { Ok(0) } else { Err(io::ErrorKind::WouldBlock.into()) }
    }

    fn finish(self) -> io::Result<()> {
        Ok(())
    }
}

fn record(recording: Recording, sender: &Sender) -> Result<Outcome> {
    let server = recording.server().clone();
    // Its warnings are records too.
    let notify = |notice| {
        if let Notice::Attached { .. } = notice {
            sender.send(News::Attached(format!("{server} (pid {})", server.main_pid)));
        }
    };
    let seconds = Seconds { sender, records: Vec::new(), forgotten: Vec::new() };
    match recording.run_into(seconds, || sender.should_stop(), notify) {
        Err(Error::Write { .. }) => bail!(
            "it stopped tracing, since its output had long been blocked. Check the terminal, pipe or disk"
        ),
        summary => Ok(summary?.ending.into()),
    }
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
        let options = Options { servers_only: takes_programs, ..options };
        Self::start(Kind::Probes, move |sender| match Recording::prepare(Host::local(), &options) {
            Err(error) if takes_programs && error.is_no_database() => trace(&options, sender),
            recording => record(recording?, sender),
        })
    }

    pub fn of_disks(options: DiskOptions, interval: Duration, duration: Option<Duration>) -> Self {
        Self::start(Kind::Probes, move |sender| watch_disks(&options, interval, duration, sender))
    }
}
