//! Opening packet captures: files, pipes, compressed or not.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::AsFd,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail};
use indicatif::ProgressBar;
use nix::poll::{PollFd, PollFlags, poll};
use waitscope_analysis::net::packets::{PacketReport, Period};
use waitscope_net::packets::{Error, Options, Tracker};

use crate::{
    inputs::{self, Inputs, PATIENCE},
    live::Interrupt,
};

/// After Ctrl-C, the writer of a pipe gets this long to send the rest.
const GRACE: Duration = Duration::from_millis(500);

/// Reads packet captures into one report. `listener` gets each interval, and says whether to go on.
pub fn read(
    paths: &[PathBuf],
    options: Options,
    listener: &mut dyn FnMut(Period) -> bool,
) -> Result<PacketReport> {
    if let Some(folder) = paths.iter().find(|path| path.is_dir()) {
        bail!("cannot read {}: it is a folder. Name the captures in it, oldest first", folder.display());
    }
    // Ctrl-C also ends the tcpdump that writes to a pipe, and the report is still wanted.
    let interrupt = Inputs::find(paths)?.are_streams().then(|| Interrupt::catch(&[])).transpose()?;
    let size = paths.iter().map(|path| path.metadata().map_or(0, |it| it.len())).sum();
    let mut progress =
        Progress { size, done: 0, began: options.interval.is_none().then(Instant::now), bar: None };
    let mut tracker = Tracker::new(options);
    for path in paths {
        let (name, file) = open(path)?;
        let mut source =
            Source { file: &file, progress: &mut progress, interrupt: interrupt.as_ref(), end: None };
        let plain = file.metadata().is_ok_and(|it| it.is_file()).then_some(&file);
        let warnings = waitscope_import::unpack(&mut source, plain, &name, &mut |input, name| {
            tracker.read(input, name, listener).map_err(|error| refusal(name, error))
        })?;
        tracker.warnings.extend(warnings);
    }
    tracker.end_interval(listener);
    Ok(tracker.finish())
}

fn open(path: &Path) -> Result<(String, File)> {
    if path == Path::new("-") {
        return Ok(("standard input".to_owned(), io::stdin().as_fd().try_clone_to_owned()?.into()));
    }
    let name = path.display().to_string();
    match File::open(path) {
        Ok(file) => Ok((name, file)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!(
                "cannot read {name}: there is no such file. Check the name, or make one with `tcpdump -w FILE`"
            )
        }
        Err(error) => bail!("cannot read {name}: {error}. Check who owns it, and its mode"),
    }
}

fn refusal(name: &str, error: Error) -> anyhow::Error {
    let looks_like =
        if let Error::NotACapture(head) = &error { waitscope_import::looks_like(head) } else { None };
    match looks_like {
        Some(what) => {
            anyhow!(
                "cannot read {name}: it looks like {what}. Give a pcap or pcapng file, as `tcpdump -w FILE` writes"
            )
        }
        None => anyhow!("cannot read {name}: {error}"),
    }
}

struct Progress {
    size: u64,
    done: u64,
    /// Unset where lines are printed on the way.
    began: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// A file that shows its progress, and ends soon after Ctrl-C.
struct Source<'a> {
    file: &'a File,
    progress: &'a mut Progress,
    interrupt: Option<&'a Interrupt>,
    end: Option<Instant>,
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(interrupt) = self.interrupt {
            if interrupt.came() && Instant::now() > *self.end.get_or_insert_with(|| Instant::now() + GRACE) {
                return Ok(0);
            } else if poll(&mut [PollFd::new(self.file.as_fd(), PollFlags::POLLIN)], 100u8)
                .is_ok_and(|it| it > 0)
            {
                break;
            }
        }
        let length = self.file.read(buffer)?;
        let Progress { size, done, began, bar } = self.progress;
        *done += length as u64;
        if began.is_some_and(|began| began.elapsed() > PATIENCE) {
            bar.get_or_insert_with(|| inputs::new_bar(*size)).set_position(*done);
        }
        Ok(length)
    }
}
