//! What the `io` and `full` levels add to a recording.

use std::io;

use waitscope_engines::Instance;
use waitscope_model::{Event, Interval, Nanos, Record};

use crate::{
    Sink,
    tracing::{Summary, Tracer, WaitCpu},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    #[default]
    Light,
    Io,
    Full,
}

impl Level {
    pub fn name(self) -> &'static str {
        ["light", "io", "full"][self as usize]
    }
}

pub struct Detail {
    pub tracer: Tracer,
    keeps_events: bool,
    summary: Summary,
    events: Vec<Event>,
}

impl Detail {
    pub fn new(tracer: Tracer, level: Level) -> Self {
        Self { tracer, keeps_events: level == Level::Full, summary: Summary::default(), events: Vec::new() }
    }

    /// `recorded` ends where the recording will, if that is known.
    pub fn poll(
        &mut self,
        until: Nanos,
        is_last: bool,
        recorded: Interval,
        instance: &dyn Instance,
        cpu: Option<&mut WaitCpu>,
    ) {
        self.tracer.poll(until.min(recorded.end), is_last, Some(instance), cpu, |event| {
            self.summary.add(&event, recorded.start);
            if self.keeps_events && event.interval.end >= recorded.start {
                self.events.push(event);
            }
        });
    }

    /// `recorded` is the recording so far.
    pub fn write(&mut self, recorded: Interval, writer: &mut impl Sink) -> io::Result<()> {
        let events = self.events.drain(..).map(|event| Record::Event(Box::new(event)));
        self.tracer
            .news()
            .chain(events)
            .chain(self.summary.take(recorded))
            .try_for_each(|record| writer.write(record))?;
        self.tracer.forgotten.drain(..).for_each(|entity| writer.forget(entity));
        Ok(())
    }
}
