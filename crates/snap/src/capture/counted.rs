//! An interval's counters in a capture: as statistics, and where there are no samples, as its profile.

use std::io;

use waitscope_analysis::{
    Seconds,
    snap::{Attributes, Counters, Unit, WaitDelta},
};
use waitscope_model::{Detail, Fact, Interval, Record, State, Subject, Tally, Total, TotalKey, Work};

use super::Capture;
use crate::{engine::Server, presence::Key};

impl Capture {
    pub fn statistics(
        &mut self,
        interval: Interval,
        session: Option<(Key, &Attributes)>,
        counters: &Counters,
    ) -> io::Result<()> {
        let whose = if session.is_some() { "the chosen sessions" } else { "the instance" };
        let session =
            session.map(|(key, names)| self.entities.session(key, names.clone(), None, &mut self.writer));
        let subject = Subject { session: session.transpose()?, ..Subject::default() };
        let mut write = |title: &str, name: &str, value, tally| {
            let fact = Fact::Statistic {
                section: format!("{title} of {whose}"),
                name: name.to_owned(),
                value,
                tally,
            };
            self.writer.write(Detail { interval, subject, fact }.into())
        };
        for wait in counters.waits.iter().filter(|_| self.is_sampled) {
            write("Counted waits", &wait.name, wait.seconds.as_f64(), Tally::Seconds)?;
        }
        let lists = [
            ("Time model", &counters.time_model),
            ("Statistics", &counters.statistics),
            ("OS counters", &counters.os),
        ];
        for (title, list) in lists {
            for (name, delta) in list.iter().filter_map(|it| Some((&it.name, it.delta?))) {
                write(
                    title,
                    name,
                    delta.as_f64(),
                    if delta.1 == Unit::Time { Tally::Seconds } else { Tally::Count },
                )?;
            }
        }
        Ok(())
    }

    /// What the engine's figures do not divide is unaccounted.
    pub fn profile(&mut self, interval: Interval, counters: &Counters, server: &Server) -> io::Result<()> {
        if self.is_sampled {
            return Ok(());
        }
        let total =
            |key, time: Seconds, count| Record::Total(Total { interval, key, nanos: time.0 as i64, count });
        let mut rest = counters.db_time_s.unwrap_or_default();
        if let Some(cpu) = counters.cpu_s {
            self.writer.write(total(
                TotalKey { state: Some(State::OnCpu), ..TotalKey::default() },
                cpu,
                None,
            ))?;
            rest.0 -= cpu.0;
        }
        let own_work = |wait: &WaitDelta| match wait.class == "Idle" {
            true => Work::Idle,
            false if counters.db_time_s.is_some() => Work::Call,
            false => Work::Background,
        };
        let waits = counters.waits.iter().map(|wait| (wait, own_work(wait)));
        let all = waits.chain(counters.background_waits.iter().map(|wait| (wait, Work::Background)));
        for (wait, work) in all.filter(|_| server.cpu_time.is_some()) {
            let label = Some(self.entities.label(&(server.wait)(&wait.name, &wait.class), &mut self.writer)?);
            let key =
                TotalKey { subject: Subject { label, ..Subject::default() }, work, ..TotalKey::default() };
            self.writer.write(total(key, wait.seconds, Some(wait.count)))?;
            rest.0 -= if work == Work::Call { wait.seconds.0 } else { 0 };
        }
        self.writer.write(total(TotalKey::default(), rest, None))
    }
}
