//! Guarding a server. Whatever could take long is left to other threads, since sessions wait for this one.

use std::{
    path::PathBuf,
    sync::mpsc::{Sender, channel, sync_channel},
    thread,
    time::Instant,
};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use signal_hook::{consts::SIGHUP, iterator::Signals};
use waitscope_analysis::units::plural;
use waitscope_guard::{Command, Event, Options, Rules};

use super::{
    Arguments,
    log::{Line, Log, Screen},
    read_rules, summary,
};
use crate::{exit::Outcome, live::Interrupt, output::Output, view::StreamFormat};

/// Matches on their way to the audit log. With more, the guard waits, and so statements run unchanged.
const BACKLOG: usize = 256;

fn reload_on_hangup(path: PathBuf, commands: Sender<Command>, screen: Sender<Line>) -> Result<()> {
    let mut hangups = Signals::new([SIGHUP])?;
    thread::spawn(move || {
        for _ in hangups.forever() {
            let (rules, warnings) = match read_rules(&path) {
                Ok((rules, warnings)) => (Some(rules), warnings),
                Err(error) => (
                    None,
                    vec![format!("{error}\nThe old rules stay in force. To lift them all, end the guard.")],
                ),
            };
            warnings.into_iter().for_each(|it| drop(screen.send(Line::Said(format!("warning: {it}")))));
            rules.into_iter().for_each(|rules| drop(commands.send(Command::Replace(rules))));
        }
    });
    Ok(())
}

fn greeting(arguments: &Arguments, server: &str, rules: usize, cache_advice: &str) -> String {
    let (rules, until) = (plural(rules, "rule"), crate::live::how_long(arguments.duration));
    let (doing, caches) = match arguments.enforce {
        true => (
            format!("Enforcing {rules} {until}."),
            ", and one that is rewritten stays so after the guard has gone",
        ),
        false => {
            (format!("Only logging what matches {rules} {until}: nothing is changed without --enforce."), "")
        }
    };
    format!(
        "note: Statements that are already prepared or cached are not parsed again, so rules do not reach them{caches}. \
         {cache_advice}\n\
         waitscope: attached to {server}. {doing} Matches go to {}; `kill -HUP {}` reads the rules again.",
        arguments.audit.display(),
        std::process::id()
    )
}

pub fn run(rules: Rules, arguments: &Arguments) -> Result<Outcome> {
    let interrupt = Interrupt::catch(&[])?;
    let log = Log::open(&arguments.audit, arguments.literals)?;
    let (screen, (commander, commands)) = (Screen::start(), channel());
    reload_on_hangup(arguments.rules.clone(), commander.clone(), screen.lines.clone())?;

    let (verdicts, unwritten) = sync_channel(BACKLOG);
    let (lines, format) = (screen.lines.clone(), arguments.format);
    let writer = thread::spawn(move || {
        let written = log.keep(unwritten, format, &lines);
        // Nothing may be changed that is not logged.
        let _ = commander.send(Command::Stop);
        written
    });

    let (attached, mut count) = (std::cell::OnceCell::new(), rules.in_force(Timestamp::now()).count());
    let mut ask = || {
        let is_over = attached
            .get()
            .zip(arguments.duration)
            .is_some_and(|((at, _), limit): (&(Instant, String), _)| at.elapsed() >= limit);
        if interrupt.came() || is_over { Some(Command::Stop) } else { commands.try_recv().ok() }
    };
    let mut tell = |event| {
        let said = match event {
            Event::Matched(verdict) => return drop(verdicts.send(verdict)),
            Event::Attached { about, only_pid, cache_advice } => {
                attached.get_or_init(|| (Instant::now(), cache_advice.clone()));
                let whom =
                    only_pid.map_or(format!("pid {}", about.main_pid), |pid| format!("only process {pid}"));
                greeting(arguments, &format!("{about} ({whom})"), count, &cache_advice)
            }
            Event::Replaced(in_force) => {
                count = in_force;
                format!("waitscope: read the rules again: {} in force.", plural(count, "rule"))
            }
            Event::Warning(warning) => format!("warning: {warning}"),
        };
        let _ = screen.lines.send(Line::Said(said));
    };
    let options = Options { pid: arguments.pid, enforces: arguments.enforce, deadline: arguments.deadline };
    let (totals, guarded) = waitscope_guard::run(options, rules, &mut ask, &mut tell);
    drop(verdicts);
    let written = writer.join().map_err(|_| anyhow!("the audit log's writer failed"))?;
    screen.finish();

    if let Some((_, cache_advice)) = attached.get() {
        summary::remind(&totals, cache_advice);
        Output::Standard.write(|out| match format {
            StreamFormat::Text => summary::text(&totals, out),
            StreamFormat::Json => {
                waitscope_render::json(&summary::Document { schema: 1, totals: &totals }, out)
            }
            StreamFormat::Jsonl => Ok(()),
        })?;
    }
    guarded?;
    written.map(|()| Outcome::Done)
}
