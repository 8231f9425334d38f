//! The probes and the editor for one run of a server.

use std::time::Duration;

use waitscope_capture::guard::{Door, GuardProbes, Holds, Scope, Sieve};
use waitscope_engines::{Gate, Gateway, Guarded, Home, Target, Unsupported};
use waitscope_host::Host;

use super::{Error, hand::Hand};
use crate::editor::{
    tracee::Tracee,
    wire::{Setup, Stop},
};

pub struct Post<'a> {
    pub host: &'a Host,
    pub target: &'a Target,
    pub guarded: &'a dyn Guarded,
    pub gateway: Gateway,
    // It is dropped first, which lets every process go before the slow removal of the probes.
    pub hand: Option<Hand>,
    pub probes: GuardProbes,
    pub holds: Holds,
    deadline: Duration,
}

fn stop(gate: &Gate) -> Stop {
    let (register, offset) = match gate.text.home {
        Home::Register(register) => (register, None),
        Home::Memory { base, offset } => (base, Some(offset)),
    };
    Stop { address: gate.text.stop, register, offset, length: gate.length }
}

fn scope<'a>(host: &Host, target: &Target, gateway: &'a Gateway) -> Scope<'a> {
    use std::os::unix::fs::MetadataExt;
    let (main, only) = (target.about.main_pid, target.only_pid);
    let program = host.process(main).program_path().metadata().ok().map(|it| it.ino());
    Scope {
        doors: gateway
            .gates
            .iter()
            .map(|it| Door { trap: &it.text.trap, text: it.text.seen_in, length: it.length })
            .collect(),
        fields: &gateway.fields,
        exempt: gateway.exempt,
        parent: gateway.main_forks.then_some(main),
        only,
        births: program.filter(|_| !gateway.main_forks && only.is_none()),
    }
}

impl<'a> Post<'a> {
    /// Nothing is looked at yet.
    pub fn new(host: &'a Host, target: &'a Target, deadline: Duration) -> Result<Self, Error> {
        let refused = |reason| Error::Refused { about: target.about.to_string(), reason };
        let guarded = target.instance.guarded().map_err(refused)?;
        let gateway = guarded.gateway(host).map_err(refused)?;
        if let Some(pid) = target.only_pid.filter(|&pid| !guarded.serves_clients(&host.process(pid))) {
            let main = target.about.main_pid;
            return Err(refused(Unsupported(format!(
                "process {pid} has no client. Give --pid {main}, or a session's"
            ))));
        }
        let probes = GuardProbes::load(&scope(host, target, &gateway))?;
        Ok(Self { host, target, guarded, gateway, hand: None, holds: probes.holds()?, probes, deadline })
    }

    pub fn open(&mut self, sieve: &Sieve) -> Result<(), Error> {
        self.probes.set_sieve(sieve)?;
        Ok(self.probes.attach(&scope(self.host, self.target, &self.gateway))?)
    }

    fn sessions(&self) -> Vec<u32> {
        let members = self.target.instance.members(self.host).into_iter();
        let chosen = members.filter(|it| self.target.only_pid.is_none_or(|only| only == it.pid));
        chosen.filter(|it| self.guarded.serves_clients(it)).map(|it| it.pid).collect()
    }

    /// One that does nothing if it should reach a process whose editor has died.
    fn ignored_signal(&self) -> Result<i32, Error> {
        let mask = |pid, name| {
            Tracee(pid).status(name).and_then(|it| u64::from_str_radix(&it, 16).ok()).unwrap_or(0)
        };
        let pids = self.sessions().into_iter().chain([self.target.about.main_pid]);
        let caught = pids.fold(0, |all, pid| all | mask(pid, "SigCgt"));
        [libc::SIGWINCH, libc::SIGURG].into_iter().find(|signal| caught >> (signal - 1) & 1 == 0).ok_or_else(
            || {
                Error::NotEnforceable(
                    "the server acts on both SIGWINCH and SIGURG, so no signal is safe to stop it with"
                        .into(),
                )
            },
        )
    }

    /// Starts an editor, and has it seize all sessions. Gives sentences on those that it could not.
    pub fn engage(&mut self) -> Result<Vec<String>, Error> {
        let main = self.target.about.main_pid;
        if Tracee(main).has_shadow_stack() {
            return Err(Error::NotEnforceable(
                "the server has a shadow stack, which forbids getting memory in it".into(),
            ));
        }
        let (signal, stops) = (self.ignored_signal()?, self.gateway.gates.iter().map(stop).collect());
        let setup = Setup { deadline: self.deadline.as_nanos() as u64, signal, holds: self.holds.id, stops };
        let mut hand = Hand::start(setup.clone())?;
        self.holds.clear();
        self.probes.set_editor(hand.pid(), signal)?;

        // A server may have no session yet, so a process of our own shows whether ptrace is allowed.
        let spare = (self.target.only_pid.is_none() && !self.gateway.main_forks)
            .then(|| Hand::start(setup))
            .transpose()?;
        // A main process that forks goes first, so that no session is born between the list and the seizing.
        let first = self.target.only_pid.or(spare.as_ref().map(Hand::pid));
        if let Some((pid, reason)) = hand.seize_all(&[first.unwrap_or(main)], first.is_none())?.pop() {
            return Err(Error::NotEnforceable(format!("process {pid} cannot be seized: {reason}")));
        }
        let failures = hand.seize_all(&self.sessions(), false)?;
        self.hand = Some(hand);
        Ok(failures.into_iter().map(unseized).collect())
    }

    pub fn is_running(&self) -> bool {
        let lives = |pid| self.host.process(pid).stat().ok().filter(|it| !it.has_ended());
        lives(self.target.about.main_pid).is_some_and(|it| it.started == self.target.about.main_started)
            && self.target.only_pid.is_none_or(|pid| lives(pid).is_some())
    }
}

pub fn unseized((pid, reason): (u32, String)) -> String {
    format!("The statements of process {pid} can only be logged, since {reason}.")
}
