//! Adopting the server's processes, at the start and after each restart.

use waitscope_engines::Target;
use waitscope_host::{Process, monotonic_now};
use waitscope_model::{Interval, Loss, LossKind, SECOND};

use super::Recording;
use crate::{Ending, Error, Notice, server::Outage};

const MOST_LISTINGS: usize = 4;

impl Recording {
    /// The main process comes first, so that no child is born unseen while the others are listed. Where any
    /// member may start others, they are listed until none is new.
    pub(super) fn adopt_server(&mut self) {
        self.adopt(&self.host.process(self.about.main_pid), true);
        for _ in 0..MOST_LISTINGS {
            let members = self.accounts.instance().members(&self.host);
            let adopted = members.iter().filter(|member| self.adopt(member, false)).count();
            if adopted == 0 || self.accounts.instance().plan().marks.is_none() {
                break;
            }
        }
    }

    /// Gives whether it is new.
    fn adopt(&mut self, process: &Process, is_main: bool) -> bool {
        if !is_main && self.probes.follows(process.pid) {
            return false;
        }
        let adopted = self.probes.adopt(process, is_main, || self.accounts.instance().position(process));
        let Some(adopted) = adopted else { return false };
        self.probes.announce(&adopted, |event| self.accounts.adopt(event, is_main));
        if self.stacks.is_some_and(|it| it.sleeps)
            && let Some(wait) = self.probes.open_wait(process.pid)
        {
            self.accounts.take_sleeper(process, wait);
        }
        true
    }

    /// A recorder that was held up learns of it late.
    pub(super) fn notice_outage(&mut self, notify: &mut impl FnMut(Notice)) {
        let is_server = self.accounts.instance().habits().is_server;
        if let Some(since) = self.accounts.main_ended().filter(|_| is_server && self.outage.is_none()) {
            let note = self.outage.insert(Outage::new(since)).note.clone();
            self.note(LossKind::Restart, since, note, notify);
        }
    }

    /// An outage that lasts to the end must be told in a report of any part of it.
    pub(super) fn close_outage(&mut self, notify: &mut impl FnMut(Notice)) {
        if self.only_pid.is_none() {
            self.notice_outage(notify);
        }
        if let Some(Outage { since, note, .. }) = self.outage.take() {
            let interval = Interval::new(since, monotonic_now());
            self.notes.push(Loss { interval, kind: LossKind::Restart, count: 0, note: Some(note) });
        }
    }

    pub(super) fn watch_server(&mut self, notify: &mut impl FnMut(Notice)) -> Option<Ending> {
        if self.accounts.only_session_ended() {
            return Some(Ending::Done);
        }
        if !self.accounts.instance().habits().is_server {
            return self.accounts.follows_none().then_some(Ending::Done);
        }
        self.notice_outage(notify);
        let found = self.outage.as_mut()?.search(&self.host, &self.about)?;
        let since = self.outage.take()?.since;
        match found.and_then(|target| Ok(self.probes.use_plan(target.instance.plan()).map(|()| target)?)) {
            Ok(Target { about, instance, .. }) => {
                self.accounts.replace_instance(instance);
                self.about = about;
                if let Some(samples) = &mut self.accounts.samples {
                    samples.unwinder.follow(self.about.main_pid);
                }
                self.adopt_server();
                if let Err(error) = self.renew_detail() {
                    self.note(
                        LossKind::Incomplete,
                        since,
                        format!("The recording went on at the light level: {error}."),
                        notify,
                    );
                }
                let note = format!(
                    "The server restarted, and was traced again as pid {} after {:.2} s. What it did before that is missing.",
                    self.about.main_pid,
                    (monotonic_now() - since) as f64 / SECOND as f64
                );
                self.note(LossKind::Restart, since, note, notify);
                self.tell_what_is_missing(notify);
                None
            }
            Err(error) => {
                self.note(LossKind::Restart, since, format!("The recording stopped early: {error}."), notify);
                Some(Ending::ServerChanged)
            }
        }
    }

    fn renew_detail(&mut self) -> Result<(), Error> {
        let Some(mut detail) = self.take_detail() else { return Ok(()) };
        self.accounts.poll(&mut detail, monotonic_now(), true);
        let renewed = detail.tracer.succeed(&self.host, self.about.main_pid, self.accounts.instance());
        detail.tracer = renewed.inspect_err(|_| self.accounts.time_waits_exactly(false))?;
        Ok(self.probes.wake_for(&self.detail.insert(detail).tracer.probes)?)
    }
}
