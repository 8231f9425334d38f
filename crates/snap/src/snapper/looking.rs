//! One look at the server: its sessions, and perhaps its counters.

use std::collections::BTreeSet;

use waitscope_host::Host;
use waitscope_model::{Interval, MILLISECOND, Nanos};

use super::{HELD_UP, LONGEST_SAMPLE, Line, Snapper};
use crate::{
    Error, Part,
    counters::Table,
    engine::Reader,
    os::Tasks,
    presence::{Key, Presence, Sql},
    samples::Active,
};

const BETWEEN_READINGS: Nanos = 500 * MILLISECOND;
/// Readings inside an interval take at most one part in this many of the time.
const THRIFT: Nanos = 20;
const ELSEWHERE: &str = "There are no OS counters, since the sessions' processes cannot be seen from here.";
const NO_IO: &str = "Processes' I/O counters are only for root and the server's own OS user.";

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// A sample.
    Active,
    /// Also what goes with a session when it ends, and what a capture holds by the second.
    Perishable,
    Everything,
}

impl Snapper {
    pub(super) fn look(&mut self, at: Nanos, depth: Depth) -> Result<(), Error> {
        let Ok(Line { link, engine }) = &mut self.line else { return Ok(()) };
        let sessions = engine.sessions(link, depth != Depth::Active)?;
        self.roster.see(&self.request, &sessions, depth != Depth::Active);
        if self.samples() && at > self.seen_until {
            // What it sees after a stall says nothing of that. A server that is always slow only has longer steps.
            let step = self.period.max(2 * self.looks_took[0].min(self.looks_took[1]));
            if at - self.seen_until > LONGEST_SAMPLE + 2 * step {
                self.note_gap(at - self.period.max(1), HELD_UP, "")?;
            }
            self.sample(Interval::new(self.seen_until, at), &sessions)?;
        }
        self.seen_until = at;
        if depth != Depth::Active {
            self.listing = sessions;
            self.read(at, depth)?;
            let mut took = self.clock.now() - at;
            if depth == Depth::Everything {
                self.readings_took[usize::from(at > self.ledger.opened)] = std::mem::take(&mut took);
            }
            self.next_reading = self.clock.now() + BETWEEN_READINGS.max(took * THRIFT);
        }
        Ok(())
    }

    fn sample(&mut self, interval: Interval, sessions: &[Presence]) -> Result<(), Error> {
        let Ok(Line { link, engine }) = &mut self.line else { return Ok(()) };
        let chosen = sessions.iter().filter(|it| self.roster.chooses(&self.request, it));
        let at_work: Vec<_> = chosen.filter_map(|session| Some((session, session.work?))).collect();
        let ids = at_work
            .iter()
            .filter_map(|(it, _)| if let Some(Sql::Id(id)) = &it.sql { Some(id) } else { None });
        self.statements.learn(ids, engine.as_mut(), link)?;
        let mut statement = |session: &Presence| self.statements.of(session.sql.as_ref()?);
        let actives: Vec<_> = at_work
            .into_iter()
            .map(|(session, work)| Active { session, work, statement: statement(session) })
            .collect();
        self.sampled.add(&actives, interval.duration());
        Ok(self.capture.as_mut().map_or(Ok(()), |capture| capture.sample(interval, &actives))?)
    }

    pub(super) fn reads_instance(&self) -> bool {
        !self.request.chooses_sessions()
            || self.request.with_instance
            || self.server.no_session_counters.is_some()
    }

    fn read(&mut self, at: Nanos, depth: Depth) -> Result<(), Error> {
        let (followed, passed_over) = self.roster.followed_and_others();
        let parts = |takes: &dyn Fn(Part) -> bool| {
            self.request.parts.iter().copied().filter(|it| takes(*it)).collect()
        };
        let instance_parts = parts(&|part| match part {
            Part::Histograms if self.capture.is_some() => true,
            Part::Histograms => depth == Depth::Everything,
            _ => depth == Depth::Everything && self.reads_instance(),
        });
        let session_parts =
            parts(&|_| self.request.chooses_sessions() && self.server.no_session_counters.is_none());
        let of_tasks =
            self.request.parts.contains(&Part::Os).then(|| self.read_tasks(at, &followed, &passed_over));

        let Ok(Line { link, engine }) = &mut self.line else { return Ok(()) };
        let mut reader = Reader {
            link,
            at,
            instance_parts,
            session_parts,
            followed: &followed,
            passed_over: &passed_over,
            denied: &mut self.denied,
            warnings: &mut self.warnings,
            tables: Vec::from_iter(of_tasks),
        };
        engine.read(&mut reader)?;
        for table in reader.tables {
            let part = table.part;
            if let Some(((since, grown), capture)) = self.ledger.post(table).zip(self.capture.as_mut())
                && part == Part::Histograms
            {
                capture.histograms(Interval::new(since, at), &grown, &self.server)?;
            }
        }
        Ok(())
    }

    fn read_tasks(&mut self, at: Nanos, followed: &BTreeSet<Key>, passed_over: &BTreeSet<Key>) -> Table {
        let host = Host::local();
        let mut tasks = Tasks::of(&host, &self.server, at);
        let served: Vec<_> = self
            .listing
            .iter()
            .filter(|it| followed.contains(&it.key))
            .filter_map(|it| Some((it.key, it.task?)))
            .collect();
        let rows: Vec<_> = served.iter().filter_map(|&(key, task)| tasks.as_mut()?.row(key, task)).collect();
        self.notes.extend((rows.is_empty() && !served.is_empty()).then_some(ELSEWHERE));
        self.notes.extend(tasks.is_some_and(|it| it.lacks_io).then_some(NO_IO));
        Table::new("/proc", Part::Os, at, Some(passed_over.clone()), rows)
    }
}
