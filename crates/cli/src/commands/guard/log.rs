//! The audit log, and what the terminal shows of it.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use jiff::{Timestamp, tz::TimeZone};
use waitscope_analysis::units::shortened;
use waitscope_guard::{Action, Entry, Outcome, Verdict};
use waitscope_render::{json_line, printable};

use crate::{
    exit::say,
    output::{self, Output, Stream},
    view::StreamFormat,
};

const SHOWN_IN_A_SECOND: u64 = 5;
const SHOWN_CHARACTERS: usize = 70;

pub enum Line {
    Said(String),
    Printed(String),
    End,
}

/// A terminal that has been paused, or a pipe that is full, holds up only this.
pub struct Screen {
    pub lines: Sender<Line>,
    printer: JoinHandle<()>,
}

impl Screen {
    pub fn start() -> Self {
        let (lines, unprinted) = channel();
        let printer = thread::spawn(move || {
            for line in unprinted {
                match line {
                    Line::Said(text) => say(text),
                    Line::Printed(text) => drop(writeln!(io::stdout(), "{}", printable(&text))),
                    Line::End => break,
                }
            }
        });
        Self { lines, printer }
    }

    pub fn finish(self) {
        let _ = self.lines.send(Line::End);
        let _ = self.printer.join();
    }
}

pub struct Log {
    file: File,
    path: PathBuf,
    literals: bool,
}

fn line(entry: &Entry) -> String {
    let time = entry.time.parse::<Timestamp>().unwrap_or_default().to_zoned_datetime(TimeZone::system());
    let what = match (entry.outcome, entry.action) {
        (Outcome::Logged, Action::Log) => "logged",
        (Outcome::Logged, Action::Block) => "would block",
        (Outcome::Logged, Action::Rewrite) => "would rewrite",
        (Outcome::Blocked, _) => "blocked",
        (Outcome::Rewritten, _) => "rewrote",
        (Outcome::Unchanged | Outcome::Unknown, _) => "MISSED",
    };
    let (session, text) = (&entry.session, entry.before.split_whitespace().collect::<Vec<_>>().join(" "));
    format!(
        "{}  {what:<13}  {}  session {} ({}@{})  {}{}",
        time.strftime("%H:%M:%S"),
        entry.rule,
        session.pid.unwrap_or(session.host_pid),
        session.user.as_deref().unwrap_or("?"),
        session.database.as_deref().unwrap_or("?"),
        shortened(&text, SHOWN_CHARACTERS),
        entry.reason.as_ref().map_or(String::new(), |reason| format!("  ({reason})"))
    )
}

impl Log {
    pub fn open(path: &Path, literals: bool) -> Result<Self> {
        let file = output::append(path).map_err(|error| {
            anyhow!(
                "cannot open the audit log {}: {error}. Name a plain file of yours with --audit",
                path.display()
            )
        })?;
        Ok(Self { file, path: path.to_owned(), literals })
    }

    /// Writes until there are no more verdicts.
    pub fn keep(
        &self,
        verdicts: Receiver<Verdict>,
        format: StreamFormat,
        screen: &Sender<Line>,
    ) -> Result<()> {
        const SECOND: Duration = Duration::from_secs(1);
        let (mut second, mut count, mut copy) = (Instant::now(), 0, Stream::new(Output::Standard));
        loop {
            let next = verdicts.recv_timeout(SECOND);
            let is_last = matches!(next, Err(RecvTimeoutError::Disconnected));
            if second.elapsed() >= SECOND || is_last {
                if count > SHOWN_IN_A_SECOND {
                    let more = count - SHOWN_IN_A_SECOND;
                    let _ =
                        screen.send(Line::Printed(format!("          and {more} more, in the audit log")));
                }
                (second, count) = (Instant::now(), 0);
            }
            if is_last {
                return Ok(());
            }
            for entry in next.iter().flat_map(|verdict| verdict.entries(self.literals)) {
                let mut json = String::new();
                json_line(&entry, &mut json);
                self.write(&json)?;
                match format {
                    StreamFormat::Text => {
                        count += 1;
                        let _ =
                            (count <= SHOWN_IN_A_SECOND).then(|| screen.send(Line::Printed(line(&entry))));
                    }
                    StreamFormat::Jsonl => copy.send(json.as_bytes())?,
                    StreamFormat::Json => {}
                }
            }
        }
    }

    fn write(&self, line: &str) -> Result<()> {
        (&self.file).write_all(line.as_bytes()).map_err(|error| {
            anyhow!(
                "cannot write the audit log {}: {error}. The guard has stopped, and its last matches are not in it. \
                 Make room, or choose another place with --audit",
                self.path.display()
            )
        })
    }
}
