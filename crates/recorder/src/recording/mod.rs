//! The loop of a recording: drain the rings often, and once a second settle and write everything.

mod limit;
mod members;
mod prepare;
mod second;
mod stacks;
mod time;

use std::{collections::BTreeMap, io::Write, time::Duration};

use waitscope_capture::Probes;
use waitscope_engines::About;
use waitscope_format::Writer;
use waitscope_host::{Host, monotonic_now, thread_cpu_time};
use waitscope_model::{ClockAnchor, Interval, Loss, LossKind, Nanos, SECOND, Source, WaitCounts};

use crate::{
    Ending, Error, Level, Notice, Priority, Sink, StackOptions, Summary,
    accounts::Accounts,
    cost::CostLimit,
    detail::Detail,
    heap,
    server::{self, Outage},
    sink::OnlyStacks,
};

pub struct Recording {
    host: Host,
    about: About,
    only_pid: Option<u32>,
    probes: Probes,
    level: Level,
    stacks: Option<StackOptions>,
    /// `None` at the light level, also once the cost limit has come down to that.
    detail: Option<Detail>,
    /// The run time and dropped events of the detail's earlier probes.
    former_detail: (Nanos, u64),
    is_shedding_detail: bool,
    accounts: Accounts,
    limit: CostLimit,
    duration: Option<Duration>,
    cpus: usize,
    outage: Option<Outage>,
    /// As of the latest second.
    clock: ClockAnchor,
    /// Probe and recorder time when the latest second was written.
    spent: [Nanos; 2],
    /// Adopting a busy process can miss an event, before the recording has begun.
    lost_before: [u64; 5],
    lost: BTreeMap<LossKind, u64>,
    notes: Vec<Loss>,
}

impl Recording {
    pub fn server(&self) -> &About {
        &self.about
    }

    /// Writes a capture.
    pub fn run(
        self,
        output: impl Write,
        should_stop: impl Fn() -> bool,
        notify: impl FnMut(Notice),
    ) -> Result<Summary, Error> {
        self.run_into(
            Writer::new(output).map_err(|cause| Error::Write { cause, seconds: 0 })?,
            should_stop,
            notify,
        )
    }

    pub fn run_into(
        self,
        writer: impl Sink,
        should_stop: impl Fn() -> bool,
        notify: impl FnMut(Notice),
    ) -> Result<Summary, Error> {
        match self.has_only_stacks() {
            true => self.record(OnlyStacks(writer), should_stop, notify),
            false => self.record(writer, should_stop, notify),
        }
    }

    fn record(
        mut self,
        mut writer: impl Sink,
        should_stop: impl Fn() -> bool,
        mut notify: impl FnMut(Notice),
    ) -> Result<Summary, Error> {
        let _priority = Priority::raise();
        heap::keep_what_is_freed();
        self.adopt_server();
        let start = monotonic_now();
        self.clock = server::clock_anchor();
        self.accounts.begin(start);
        self.accounts.time_waits_exactly(self.detail.is_some());
        self.spent = self.spent_so_far();
        let setup = self.spent;
        self.lost_before =
            self.probes.losses().map(|(kind, count)| if kind == LossKind::TaskTableFull { 0 } else { count });
        let failed = |cause, at: Nanos| Error::Write { cause, seconds: (at - start) / SECOND };
        writer
            .write(self.source(start).into())
            .and_then(|()| writer.flush())
            .map_err(|cause| failed(cause, start))?;
        notify(Notice::Attached { processes: self.accounts.processes() });
        // A profile of stacks alone is shown at once, with these.
        let so_far = self.notes.iter().filter(|_| !self.has_only_stacks());
        so_far.filter_map(|loss| loss.note.clone()).for_each(|note| notify(Notice::Warning(note)));
        self.tell_what_is_missing(&mut notify);
        if self.level == Level::Full
            && self.only_pid.is_none()
            && server::has_logical_io(self.accounts.instance())
        {
            notify(Notice::Warning(server::LOGICAL_EVERYWHERE.to_owned()));
        }

        let deadline = server::deadline(start, self.duration);
        self.accounts.end_at(deadline);
        let (mut written, mut ending) = (start, None);
        let ending = loop {
            let next = self.outage.as_ref().map_or(Nanos::MAX, |outage| outage.next_search);
            let nap = next.min(written + SECOND).min(deadline).saturating_sub(monotonic_now());
            if !should_stop() {
                self.probes.wait(Duration::from_nanos(nap.min(self.longest_nap())));
            }
            self.drain(false);
            ending = ending.or_else(|| self.watch_server(&mut notify));

            let now = monotonic_now();
            if ending.is_none() && (now >= deadline || should_stop()) {
                ending = Some(Ending::Done);
            }
            // After a stall, several whole seconds are settled at once.
            let until = if ending.is_some() { now.min(deadline) } else { now - (now - written) % SECOND };
            if until == written && ending.is_none() {
                self.accounts.look_up_new_locks();
                continue;
            }
            let interval = Interval::new(written, until);
            self.settle(until, ending.is_some())?;
            self.watch_time(&mut notify);
            if ending == Some(Ending::Done) {
                self.close_outage(&mut notify);
            }
            let (bytes, cost_percent) =
                self.write(interval, start, &mut writer).map_err(|cause| failed(cause, written))?;
            written = until;
            if let Some(ending) = ending {
                break ending;
            }
            notify(Notice::Progress { elapsed: until - start, bytes, cost_percent });
            ending = self.keep_to_limit(cost_percent, until - start, &mut notify);
        };
        writer.finish().map_err(|cause| failed(cause, written))?;

        let lost = self.lost.iter().filter(|(_, count)| **count > 0);
        Ok(Summary {
            ending,
            duration: written - start,
            cpus: self.cpus,
            probe_time: self.spent[0] - setup[0],
            recorder_time: self.spent[1] - setup[1],
            warnings: lost.clone().filter_map(|(kind, count)| kind.explain(*count)).collect(),
            lost_events: lost.filter(|(kind, _)| kind.counts_events()).map(|(_, count)| count).sum(),
        })
    }

    fn source(&self, start: Nanos) -> Source {
        let only = self.only_pid.map(|pid| format!(", only process {pid}")).unwrap_or_default();
        let level = if self.has_only_stacks() { "stacks" } else { self.level.name() };
        let source = server::source(&self.host, &self.about, format!("live, {level}{only}"), start);
        let counts_all = self.detail.is_some() || server::times_waits(self.accounts.instance());
        let source = Source { sampling: self.sampling(), clock: Some(self.clock), ..source };
        if counts_all { Source { wait_counts: WaitCounts::All, ..source } } else { source }
    }

    fn drain(&mut self, is_last: bool) {
        let now = monotonic_now();
        self.accounts.catch_up(now);
        if let Some(detail) = &mut self.detail {
            self.accounts.poll(detail, now, is_last);
        }
        self.probes.drain(now, |event| self.accounts.event(event));
    }

    /// The run time and dropped events of all the probes that the detail has had.
    fn of_detail(&self) -> (Nanos, u64) {
        let probes = self.detail.as_ref().map(|detail| &detail.tracer.probes);
        let (run_time, lost) = probes.map_or((0, 0), |probes| (probes.run_time(), probes.lost().0));
        (self.former_detail.0 + run_time, self.former_detail.1 + lost)
    }

    fn spent_so_far(&self) -> [Nanos; 2] {
        [self.probes.run_time() + self.of_detail().0, thread_cpu_time()]
    }

    fn take_detail(&mut self) -> Option<Detail> {
        self.former_detail = self.of_detail();
        self.detail.take()
    }

    fn tell_what_is_missing(&mut self, notify: &mut impl FnMut(Notice)) {
        for note in self.accounts.instance().notes() {
            self.note(LossKind::Incomplete, monotonic_now(), note, notify);
        }
    }

    fn note(&mut self, kind: LossKind, since: Nanos, note: String, notify: &mut impl FnMut(Notice)) {
        notify(Notice::Warning(note.clone()));
        self.notes.push(Loss {
            interval: Interval::new(since, monotonic_now()),
            kind,
            count: 1,
            note: Some(note),
        });
    }
}
