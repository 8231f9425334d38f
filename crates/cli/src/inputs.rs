//! Reading the files and folders that a view is given.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use waitscope_analysis::{
    Filter, Fold, HostGate, Report,
    cpu::{CpuOptions, CpuProfile},
    units::plural,
};
use waitscope_import::{
    Cause, Error, Import, LatencyOptions, Options, Resolution, StackOptions, TkprofSummary, Watch,
};
use waitscope_model::{Focus, Record};

use crate::{exit::Usage, rotated, view};

/// A shorter run shows no progress bar.
pub const PATIENCE: Duration = Duration::from_millis(300);
/// The bytes between two looks at the clock.
const STEP: u64 = 64 << 10;
const MOST_SKIPS_NAMED: usize = 5;

pub struct Inputs {
    /// Each with whether it was found in a folder, where other files may lie too.
    files: Vec<(PathBuf, bool)>,
    hosts: HostGate,
    pub warnings: Vec<String>,
    pub tkprof: Option<TkprofSummary>,
    pub shows_progress: bool,
    /// These three are those of a [`Watch`].
    pub latency: Option<LatencyOptions>,
    pub paused: Option<Box<dyn Fn() + Send + Sync>>,
    pub single_waits: bool,
    /// Set to read stacks, with the event that was asked for.
    stacks: Option<Option<String>>,
    /// Set to read all that can be compared.
    pub lab_files: Option<LabSink>,
}

/// Is given a file's name and its JSON.
type LabSink = Box<dyn Fn(&str, String) + Send + Sync>;

pub enum Piece {
    Record(Record),
    EndOfFile,
}

impl Inputs {
    pub fn find(paths: &[PathBuf]) -> Result<Self> {
        Self::within(paths, &mut Filter::default())
    }

    /// For a view that is live if no file is named.
    pub fn if_any(paths: &[PathBuf], filter: &mut Filter) -> Result<Option<Self>> {
        if paths.is_empty() && !filter.hosts.is_empty() {
            return Err(Usage("--host chooses among files. Name some, or leave it out".to_owned()).into());
        }
        (!paths.is_empty()).then(|| Self::within(paths, filter)).transpose()
    }

    /// Reads only the filter's hosts. In a folder of rotated files, it also gives the filter's times their day.
    pub fn within(paths: &[PathBuf], filter: &mut Filter) -> Result<Self> {
        if paths.iter().any(|path| path == Path::new("-")) && io::stdin().is_terminal() {
            return Err(Usage(
                "- means standard input, but nothing is piped in. Name a file instead".to_owned(),
            )
            .into());
        }
        let (mut files, mut warnings) = (Vec::new(), Vec::new());
        for path in paths {
            if path.is_dir() {
                let listing = waitscope_import::list(path, |files| _ = rotated::narrow(files, filter))?;
                files.extend(listing.files.into_iter().map(|file| (file, true)));
                let copies = listing
                    .copies
                    .iter()
                    .map(|copy| format!("{}: another file holds the same", copy.display()));
                warnings.extend(skipped(copies.collect()));
            } else {
                files.push((path.clone(), false));
            }
        }
        Ok(Self {
            files,
            hosts: HostGate::new(filter),
            warnings,
            tkprof: None,
            shows_progress: true,
            latency: None,
            paused: None,
            single_waits: false,
            stacks: None,
            lab_files: None,
        })
    }

    /// Whether any may yet be written to, as a pipe is.
    pub fn are_streams(&self) -> bool {
        let own = |path: &PathBuf| if path == Path::new("-") { "/dev/stdin".into() } else { path.clone() };
        self.files.iter().any(|(path, _)| own(path).metadata().is_ok_and(|it| !it.is_file()))
    }

    pub fn read(
        &mut self,
        resolution: Resolution,
        focus: Option<Focus>,
        redact: bool,
        mut take: impl FnMut(Piece) + Send,
    ) -> Result<()> {
        let size = self.files.iter().map(|(file, _)| file.metadata().map_or(0, |it| it.len())).sum();
        let (started, bar, counter) = (Instant::now(), OnceLock::new(), AtomicU64::new(0));
        let progress = |bytes| {
            let before = counter.fetch_add(bytes, Ordering::Relaxed);
            let is_due = before / STEP != (before + bytes) / STEP;
            if is_due && self.shows_progress && started.elapsed() > PATIENCE {
                bar.get_or_init(|| new_bar(size)).set_position(before + bytes);
            }
        };
        let mut import = Import::new(Options { resolution, redact, many: self.files.len() > 1 });
        let paused = self.paused.as_deref().map(|it| it as &(dyn Fn() + Sync));
        import.watch = Watch {
            progress: &progress,
            focus,
            paused,
            latency: self.latency,
            calls: None,
            lab_files: self.lab_files.as_deref().map(|it| it as &(dyn Fn(&str, String) + Sync)),
            single_waits: self.single_waits,
            stacks: self.stacks.as_ref().map(|event| StackOptions { event: event.as_deref() }),
        };
        import.tkprof = self.tkprof.take();
        let mut refused = Vec::new();
        let result: Result<(), Error> = self.files.iter().try_for_each(|(file, is_found)| {
            let mut pass = |record| {
                if self.hosts.passes(&record) {
                    take(Piece::Record(record));
                }
            };
            match import.read(file, &mut pass) {
                Err(error) if *is_found && error.cause.is_of_format() => refused.push(error),
                // fio leaves an empty log for each kind of latency that a job lacks.
                Err(error) if self.latency.is_some() && matches!(error.cause, Cause::Empty) => {
                    refused.push(error)
                }
                result => result?,
            }
            take(Piece::EndOfFile);
            Ok(())
        });
        self.tkprof = import.tkprof;
        bar.get().inspect(|bar| bar.finish_and_clear());
        if refused.len() == self.files.len() {
            return Err(refused.swap_remove(0).into());
        }
        let reason = |error: &Error| {
            format!("{}: {}", error.file, error.cause.to_string().split(". ").next().unwrap_or_default())
        };
        self.warnings.extend(skipped(refused.iter().map(reason).collect()));
        result?;
        self.hosts.check().map_err(view::refusal)
    }

    fn fold(&mut self, fold: &mut Fold, resolution: Resolution, has_focus: bool, redact: bool) -> Result<()> {
        let focus = fold.focus();
        self.read(resolution, has_focus.then_some(&focus), redact, |piece| match piece {
            Piece::Record(record) => fold.add(record),
            Piece::EndOfFile => fold.next_input(),
        })
    }

    /// Its warnings leave out those about the files.
    pub fn report(&mut self, filter: Filter, timeline: bool, redact: bool) -> Result<Report> {
        let by_second = timeline || filter.from.is_some() || filter.to.is_some();
        let mut fold = Fold::new(filter, timeline);
        self.fold(
            &mut fold,
            if by_second { Resolution::Finest } else { Resolution::Segments },
            by_second,
            redact,
        )?;
        view::finish(fold)
    }

    /// As [`report`](Self::report). `event` chooses among those in a file of perf's.
    pub fn stacks(
        &mut self,
        filter: Filter,
        options: CpuOptions,
        event: Option<String>,
    ) -> Result<CpuProfile> {
        let has_times = filter.from.is_some() || filter.to.is_some();
        let mut fold = Fold::for_stacks(filter, options);
        self.stacks = Some(event);
        self.fold(&mut fold, Resolution::Segments, has_times, false).map_err(|error| {
            match error.downcast_ref() {
                Some(Error { cause: Cause::NoSuchEvent { .. }, .. }) => Usage(error.to_string()).into(),
                _ => error,
            }
        })?;
        fold.finish_stacks().map_err(view::refusal)
    }

    /// Gives every record to `take` until that fails, and then the warnings about the files.
    pub fn stream(mut self, mut take: impl FnMut(Record) -> Result<()> + Send) -> Result<Vec<String>> {
        let mut outcome = Ok(());
        self.shows_progress = !io::stdout().is_terminal();
        self.read(Resolution::Finest, None, false, |piece| {
            if let (Piece::Record(record), Ok(())) = (piece, &outcome) {
                outcome = take(record);
            }
        })?;
        outcome.map(|()| self.warnings)
    }
}

fn skipped(mut reasons: Vec<String>) -> Vec<String> {
    let rest = reasons.split_off(reasons.len().min(MOST_SKIPS_NAMED));
    let rest = (!rest.is_empty()).then(|| format!("{} for such reasons", plural(rest.len(), "more file")));
    reasons.into_iter().chain(rest).map(|reason| format!("Skipped {reason}.")).collect()
}

/// It is drawn only on a terminal. A pipe has no size.
pub fn new_bar(size: u64) -> ProgressBar {
    let template = if size > 0 { "Reading {wide_bar} {bytes} of {total_bytes}" } else { "Reading: {bytes}" };
    ProgressBar::new(size)
        .with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()))
}
