//! `waitscope snap`

mod arguments;
mod printer;
mod state;

use std::{
    ffi::OsString,
    io,
    process::{Child, Command},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
pub use arguments::Arguments;
use arguments::{Showing, Step, Timing};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use printer::Printer;
use state::StateFile;
use waitscope_snap::{Error, PASSWORD_VARIABLE, Part, Request, Snapper};

use crate::{
    exit::{Outcome, Usage, say},
    live::Interrupt,
};

const USUAL_INTERVAL: Duration = Duration::from_secs(5);

fn refusal(error: Error) -> anyhow::Error {
    if error.is_usage() { Usage(error.to_string()).into() } else { error.into() }
}

pub fn run(Arguments { step, timing, group_by, showing, target, command }: Arguments) -> Result<Outcome> {
    match step {
        Some(Step::Begin { state, target }) => {
            begin(StateFile::at(state.path)?, target.request(Vec::new(), Vec::new()))
        }
        Some(Step::End { state, keep, showing }) => end(StateFile::at(state.path)?, keep, showing),
        None => {
            let (groups, request) = (!group_by.is_empty(), target.request(group_by, showing.names.clone()));
            if groups && !request.parts.contains(&Part::Samples) {
                return Err(Usage("--group-by needs samples. Add them to --gather".to_owned()).into());
            }
            watch(request, timing, &command, Printer::new(showing)?)
        }
    }
}

fn begin(file: StateFile, request: Request) -> Result<Outcome> {
    file.check_is_ours()?;
    let snapper = Snapper::begin(request).map_err(refusal)?;
    let target = snapper.target();
    let (mark, warnings) = snapper.into_mark();
    file.write(&mark)?;
    warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    say(format_args!(
        "waitscope: read the counters of {target}. Do the work, and then run: {}",
        file.ending_command()
    ));
    Ok(Outcome::Done)
}

fn end(file: StateFile, keep: bool, showing: Showing) -> Result<Outcome> {
    let (names, mut printer) = (showing.names.clone(), Printer::new(showing)?);
    let mut snapper = Snapper::resume(file.read()?, names).map_err(refusal)?;
    printer.attach(&mut snapper)?;
    printer.print(snapper.end_interval()?)?;
    let outcome = printer.finish(snapper, None)?;
    if !keep && outcome == Outcome::Done {
        file.remove();
    }
    Ok(outcome)
}

/// The command that is watched. It does not outlive us, so we wait for it even after a failure.
struct Job(Child);

impl Job {
    fn start(program: &OsString, arguments: &[OsString], may_print: bool) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments).env_remove(PASSWORD_VARIABLE);
        if !may_print {
            command.stdout(io::stderr());
        }
        let cannot = |error| anyhow!("cannot run {}: {error}. Check its name", program.to_string_lossy());
        command.spawn().map(Self).map_err(cannot)
    }

    fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }

    /// Gives its exit code, unless a signal ended it.
    fn end(&mut self) -> Option<i32> {
        if !self.has_ended() {
            let _ = kill(Pid::from_raw(self.0.id() as i32), Signal::SIGTERM);
        }
        self.0.wait().ok()?.code()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.end();
    }
}

fn watch(request: Request, timing: Timing, command: &[OsString], mut printer: Printer) -> Result<Outcome> {
    let Timing { interval, count, duration, sample_every } = timing;
    let is_open_ended = interval.is_some() || !command.is_empty();
    let interval = interval.or(count.map(|_| USUAL_INTERVAL));
    let counted = interval.zip(count).map(|(interval, count)| interval.saturating_mul(count));
    let limit = duration.or(counted).or((!is_open_ended).then_some(USUAL_INTERVAL));

    let mut snapper = Snapper::begin(request).map_err(refusal)?;
    // Only now, so that Ctrl-C at the password prompt ends us.
    let (interrupt, began) = (Interrupt::catch(&[])?, Instant::now());
    printer.attach(&mut snapper)?;
    let until = match limit {
        Some(limit) => format!("for {} s", limit.as_secs_f64()),
        None => if command.is_empty() { "until Ctrl-C" } else { "until the command ends" }.to_owned(),
    };
    say(format_args!("waitscope: attached to {}. Watching {until}.", snapper.target()));
    let start = |(program, arguments)| Job::start(program, arguments, printer.shares_its_output());
    let mut job = command.split_first().map(start).transpose().inspect_err(|_| printer.discard())?;

    let limit = limit.unwrap_or(Duration::MAX);
    let mut next_interval = |job: &mut Option<Job>| -> Result<bool> {
        // An interval that a slow server has used up is joined to the next.
        let next =
            |length: Duration| length.saturating_mul(began.elapsed().div_duration_f64(length) as u32 + 1);
        let end = interval.map_or(limit, next).min(limit);
        let mut is_told_to_stop = || interrupt.came() || job.as_mut().is_some_and(Job::has_ended);
        snapper.watch(sample_every, |is_deserted| {
            began.elapsed() >= end || is_told_to_stop() || is_deserted && command.is_empty()
        })?;
        let is_last = is_told_to_stop() || began.elapsed() >= limit;
        if job.as_mut().is_some_and(Job::has_ended) {
            snapper.let_counters_settle();
        }
        printer.print(snapper.end_interval()?)?;
        // A command goes on to its own end, whatever becomes of its watcher's sessions and readers.
        Ok(is_last || job.is_none() && (snapper.has_nothing_left() || printer.is_closed()))
    };
    loop {
        match (next_interval(&mut job), &mut job) {
            (Ok(false), _) => {}
            (Ok(true), job) => return printer.finish(snapper, job.as_mut().map(Job::end)),
            (Err(error), None) => return Err(error),
            (Err(error), Some(job)) => {
                let mut goes_on = || !(job.has_ended() || interrupt.came() || began.elapsed() >= limit);
                if goes_on() {
                    say(format_args!("warning: The command goes on unwatched: {error}."));
                }
                while goes_on() {
                    std::thread::sleep(Duration::from_millis(20));
                }
                return Err(error);
            }
        }
    }
}
