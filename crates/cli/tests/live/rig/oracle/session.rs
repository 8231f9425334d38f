//! A client of the stand-in.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use nix::libc;
use waitscope_host::Host;

use super::{
    Home, Instance, Process, replay,
    steps::{Request, Step, TCP_DRIVER, Wait},
};
use crate::rig::{pause, until};

/// Between requests it is in 'SQL*Net message from client'. Dropping it ends its process or thread.
pub struct Session {
    /// As it logged on.
    pub sid: u32,
    /// Its thread's id, which is its pid unless the instance is threaded.
    pub thread: u32,
    /// For `Step::Post`.
    pub semaphore: u16,
    /// Its own 10046 trace, which starts with its first request. A wait is there once it has ended.
    pub trace: PathBuf,
    connection: BufReader<TcpStream>,
    semaphores: i32,
    has_asked: bool,
    _process: Option<Process>,
    _home: Home,
}

impl Session {
    pub(super) fn log_on(
        instance: &Instance,
        connection: TcpStream,
        process: Option<Process>,
        (sid, serial, user): (u32, u32, &str),
    ) -> Result<Self> {
        connection.set_nodelay(true)?;
        connection.set_read_timeout(Some(Duration::from_secs(120)))?;
        let mut connection = BufReader::new(connection);
        let mut request = Request::default();
        request.step(Step::SwitchTo { sid, serial, user });
        connection.get_mut().write_all((request.0 + "\0").as_bytes())?;
        let (thread, semaphore) = reply(&mut connection)?;
        Ok(Self {
            sid,
            thread,
            semaphore,
            trace: instance.home.path().join(format!("trace/{}_ora_{thread}.trc", instance.name)),
            connection,
            semaphores: instance.semaphores.context("the instance has started")?,
            has_asked: false,
            _process: process,
            _home: instance.home.clone(),
        })
    }

    /// One request, which ends with a 'SQL*Net message to client'.
    pub fn run(&mut self, steps: &[Step]) -> Result<()> {
        self.send(steps)?;
        self.finish()
    }

    pub fn execute(&mut self, sql: &str, steps: &[Step]) -> Result<()> {
        self.run(&[Step::Execute(sql, steps)])
    }

    /// Starts a request without waiting for it. `finish` must follow.
    pub fn send(&mut self, steps: &[Step]) -> Result<()> {
        let mut request = Request::default();
        request.statement("");
        steps.iter().for_each(|&step| request.step(step));
        request.step(Step::Wait(Wait::of("SQL*Net message to client", 0.0).with([TCP_DRIVER, 1, 0])));
        self.ask(request)
    }

    pub fn finish(&mut self) -> Result<()> {
        reply(&mut self.connection).map(drop)
    }

    /// Does what the text of a 10046 trace says, with no wait added. Time that is in no wait is burnt.
    ///
    /// Its own trace then has the same waits, if this is its first request. A tracer also sees the
    /// 'SQL*Net message from client' that the replay ends, and the one that follows it.
    pub fn replay(&mut self, trace: &str) -> Result<()> {
        for (request, thinking) in replay::requests(trace)? {
            self.ask(request)?;
            self.finish()?;
            pause(thinking);
        }
        Ok(())
    }

    /// Returns once it sleeps for the next request.
    pub fn until_idle(&self) -> Result<()> {
        until("the session is idle", || Ok(Host::local().process(self.thread).reads_from_peer()))
    }

    /// Returns once it sleeps on its semaphore, as it does in `Step::Held` and in a wait that has no work.
    pub fn until_held(&self) -> Result<()> {
        // SAFETY: this command takes no pointer.
        let sleepers = || unsafe { libc::semctl(self.semaphores, self.semaphore.into(), libc::GETNCNT) };
        until("the session is held", || Ok(sleepers() > 0))
    }

    fn ask(&mut self, request: Request) -> Result<()> {
        let mut whole = Request::default();
        if !std::mem::replace(&mut self.has_asked, true) {
            whole.step(Step::SqlTrace(true));
        }
        Ok(self.connection.get_mut().write_all((whole.0 + &request.0 + "\0").as_bytes())?)
    }
}

fn reply(connection: &mut BufReader<TcpStream>) -> Result<(u32, u16)> {
    let mut line = String::new();
    connection.read_line(&mut line)?;
    let (thread, semaphore) = line.trim().split_once(' ').context("the stand-in ended without a reply")?;
    Ok((thread.parse()?, semaphore.parse()?))
}
