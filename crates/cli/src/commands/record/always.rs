//! `record --rotate`: one recording after another, for as long as it is left on.

use std::{
    cell::Cell,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use waitscope_host::{Host, decoded, open_ordinary, read_start};
use waitscope_recorder::{
    Ending, Options, Recording, Summary, check_host,
    rotation::{Retention, Rotation, Store},
};

use super::{
    metrics::Publisher,
    outlets::{Files, Outlets},
};
use crate::{
    exit::say,
    live::{self, Interrupt},
    output, values,
};

const SEARCH_PAUSE: Duration = Duration::from_secs(2);
/// After the cost limit has acted, all detail is tried again this much later, or one file's time if that is less.
const RESPITE: Duration = Duration::from_secs(600);

#[derive(Args)]
#[command(next_help_heading = "Always on")]
pub struct Rotating {
    /// Take -o for a folder, begin a new file this often, and remove old ones. It then waits for a server, and after the cost limit tries again [default: 1h]
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "1h", value_parser = hours_or_days)]
    pub rotate: Option<Duration>,
    /// Remove the oldest files to keep the folder under this size
    #[arg(long, value_name = "SIZE", default_value = "2G", requires = "rotate", value_parser = values::size)]
    keep_size: u64,
    /// Remove files that ended this long ago
    #[arg(long, value_name = "TIME", default_value = "7d", requires = "rotate", value_parser = hours_or_days)]
    keep_age: Duration,
}

fn hours_or_days(text: &str) -> Result<Duration, &'static str> {
    values::time_with_unit(text).map_err(|_| "give a length of time with its unit, such as 1h or 14d")
}

/// The number on the first line. The server's user could have put anything in its place.
pub fn pid_in(path: &Path) -> io::Result<u32> {
    let start = open_ordinary(path).and_then(|file| read_start(file, 64));
    let number = |start: Vec<u8>| decoded(&start).lines().next()?.trim().parse().ok();
    let no_number = || io::Error::new(ErrorKind::InvalidData, "it does not begin with a number");
    start.and_then(|start| number(start).ok_or_else(no_number)).map_err(|cause| {
        let remedy = "Name the server's own file, such as postmaster.pid, and run as root";
        let message = format!("cannot read a pid from {}: {cause}. {remedy}", path.display());
        io::Error::new(cause.kind(), message)
    })
}

fn open_store(folder: &Path, retention: Retention) -> Result<Store> {
    if folder.symlink_metadata().is_err() {
        output::empty_folder(folder)?;
    }
    let warn = || {
        say(
            "warning: The file system is nearly full, so the folder grows no more: old files give way sooner.",
        )
    };
    Store::open(folder, retention, warn).map_err(|error| {
        anyhow!("cannot record into {}: {error}. Give -o a folder of its own", folder.display())
    })
}

pub struct Watch<'a> {
    pub options: Options,
    pub pid_file: Option<PathBuf>,
    pub publisher: Option<Publisher>,
    pub interrupt: &'a Interrupt,
}

impl Watch<'_> {
    /// The inner error is one that passes when the server starts.
    fn prepare(&self, duration: Option<Duration>) -> Result<Result<Recording>> {
        let pid = match self.pid_file.as_deref().map(pid_in).transpose() {
            Ok(pid) => pid.or(self.options.pid),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error.into()),
            Err(error) => return Ok(Err(error.into())),
        };
        match Recording::prepare(Host::local(), &Options { pid, duration, ..self.options.clone() }) {
            Err(error) if error.is_absence() && self.options.pid.is_none() => Ok(Err(error.into())),
            Err(error) if error.is_ambiguity() => {
                bail!(
                    "{error}\nA pid changes at the next start, so with --rotate, --pid-file is the better choice."
                )
            }
            prepared => Ok(Ok(prepared?)),
        }
    }

    /// Gives what all its recordings came to.
    pub fn run(mut self, folder: &Path, every: Duration, limits: &Rotating) -> Result<Summary> {
        check_host(&Host::local())?;
        let mut store = open_store(folder, Retention { bytes: limits.keep_size, age: limits.keep_age })?;
        let (interrupt, started, limit) = (self.interrupt, Instant::now(), self.options.duration);
        let left = || limit.map(|limit| limit.saturating_sub(started.elapsed()));
        let is_over = || interrupt.came() || left() == Some(Duration::ZERO);
        let (mut all, mut is_waiting, respite) = (Summary::default(), false, RESPITE.min(every));
        while !is_over() {
            let pause = match self.prepare(left())? {
                Err(absence) => {
                    if !std::mem::replace(&mut is_waiting, true) {
                        let reason = absence.to_string();
                        say(format_args!(
                            "waitscope: waiting: {}.",
                            reason.split(". ").next().unwrap_or_default()
                        ));
                    }
                    SEARCH_PAUSE
                }
                Ok(recording) => {
                    let (files, shed) =
                        (Files::Many(Rotation::new(&mut store, every).into()), &Cell::new(None));
                    let has_rested = || shed.get().is_some_and(|since: Instant| since.elapsed() > respite);
                    let outlets = Outlets { files, publisher: self.publisher.as_mut(), shed };
                    let summary =
                        live::record(recording, left(), outlets, &|| interrupt.came() || has_rested())?;
                    let ending = summary.ending;
                    all.add(summary);
                    is_waiting = false;
                    match ending {
                        Ending::Done if !has_rested() => break,
                        Ending::Done => Duration::ZERO,
                        Ending::CostLimit => respite,
                        Ending::ServerChanged => SEARCH_PAUSE,
                    }
                }
            };
            store.prune(0);
            let paused = Instant::now();
            while paused.elapsed() < pause && !is_over() {
                thread::sleep(Duration::from_millis(100));
            }
        }
        ensure!(all.duration > 0 || interrupt.came(), "nothing was recorded, since no server was found");
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_is_the_first_line_of_a_file_in_any_form() {
        let pid = |content: &[u8]| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, content).unwrap();
            pid_in(file.path()).ok()
        };
        let forms: [&[u8]; 5] =
            [b"47", b"47\r/data\r", b"\xef\xbb\xbf47\r\n", b"\xff\xfe4\x007\0\n\0", b" 47\n/d\xe9p\xf4t\n"];
        assert_eq!(forms.map(pid), [Some(47); 5]);
        assert_eq!([&b""[..], b"\n47", &[&[b' '; 64][..], b"47"].concat()].map(pid), [None; 3]);
    }
}
