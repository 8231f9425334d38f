//! One recording of a server for all its runs, divided among them by session when it ends.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use waitscope_analysis::{
    Filter, Fold, Report, RowKind,
    lab::{Bin, Run},
};
use waitscope_format::EntityRef;
use waitscope_host::Host;
use waitscope_model::{self as model, Distribution, Entity, Interval, SECOND, Session};
use waitscope_recorder::{Ending, Notice, Options, Recording, Sink, StackOptions, Summary};

use crate::encryption::samples::Samples;

/// Begins the name of a figure such as `layer_s: encryption / cipher`: CPU seconds in a part of a layer.
pub const LAYER_PART: &str = "layer_s: ";
const LONGEST_SEARCH: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    Nothing,
    Profile,
    /// Also stacks, this many a second on each CPU.
    Layers(u32),
}

/// A run's place in the recording.
pub struct Claim {
    pub during: Interval,
    /// The server's number for each, and the host's if that is known.
    pub sessions: Vec<(u32, Option<u32>)>,
    pub statement: Option<String>,
    pub result: Arc<OnceLock<Run>>,
}

struct Kept<'a>(&'a mut Vec<model::Record>, &'a mut Samples);

impl Sink for Kept<'_> {
    fn write(&mut self, record: model::Record) -> io::Result<()> {
        use model::Record::{Counter, Entity as Named, Histogram, Source, Total};
        self.1.add(&record);
        match &record {
            Named(entity) if matches!(**entity, Entity::Stack(_)) => {}
            Source(_) | Named(_) | Total(_) | Counter(_) | Histogram(_) => self.0.push(record),
            _ => {}
        }
        Ok(())
    }

    fn forget(&mut self, _: EntityRef) {}

    fn flush(&mut self) -> io::Result<u64> {
        Ok(0)
    }

    fn finish(self) -> io::Result<()> {
        Ok(())
    }
}

type Recorded = Result<(Vec<model::Record>, Samples, Summary), String>;

pub struct Recorder {
    stop: Arc<AtomicBool>,
    notices: Receiver<Notice>,
    thread: Option<JoinHandle<Recorded>>,
    pub claims: Vec<Claim>,
}

impl Recorder {
    /// Fails with the reason.
    pub fn attach(pid: u32, record: Record) -> Result<Self, String> {
        let stacks = match record {
            Record::Layers(hertz) => Some(StackOptions { hertz, ..StackOptions::default() }),
            _ => None,
        };
        // Detail that was shed half-way would make the runs differ.
        let options = Options { pid: Some(pid), stacks, max_cost: 100.0, ..Options::default() };
        let (stop, (sender, notices)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
        let should_stop = Arc::clone(&stop);
        let thread = thread::spawn(move || {
            let (mut records, mut samples) = (Vec::new(), Samples::default());
            let notify = |notice| {
                if !matches!(notice, Notice::Progress { .. }) {
                    let _ = sender.send(notice);
                }
            };
            let summary = Recording::prepare(Host::local(), &options).and_then(|it| {
                it.run_into(Kept(&mut records, &mut samples), || should_stop.load(Ordering::Relaxed), notify)
            });
            summary.map(|summary| (records, samples, summary)).map_err(|error| error.to_string())
        });
        let mut recorder = Self { stop, notices, thread: Some(thread), claims: Vec::new() };
        match recorder.notices.iter().any(|notice| matches!(notice, Notice::Attached { .. })) {
            true => Ok(recorder),
            false => Err(recorder.end().err().unwrap_or_default()),
        }
    }

    /// Waits until it has found the restarted server, and gives whether it has.
    pub fn follows(&self, pid: u32) -> bool {
        let found = format!("traced again as pid {pid} ");
        std::iter::from_fn(|| self.notices.recv_timeout(LONGEST_SEARCH).ok())
            .any(|notice| matches!(notice, Notice::Warning(words) if words.contains(&found)))
    }

    fn end(&mut self) -> Recorded {
        self.stop.store(true, Ordering::Relaxed);
        let recorded = self.thread.take().and_then(|thread| thread.join().ok());
        recorded.unwrap_or_else(|| Err("the recorder failed".to_owned()))
    }

    /// Settles the claims, and gives any warnings.
    pub fn finish(mut self) -> Vec<String> {
        let (records, samples, mut warnings) = match self.end() {
            Ok((records, samples, Summary { ending: Ending::Done, warnings, .. })) => {
                (records, samples, warnings)
            }
            Ok(_) => return vec!["The recording ended early, so runs have no DB time.".to_owned()],
            Err(reason) => return vec![format!("The recording failed, so runs have no DB time: {reason}.")],
        };
        let settle = |claim: &&Claim| {
            let mut run = claim.recorded(&records).unwrap_or_default();
            let is_found = run.db_time_s.is_some();
            run.figures.extend(samples.figures(claim.during));
            claim.result.set(run).is_ok() && is_found
        };
        let missed = self.claims.len() - self.claims.iter().filter(settle).count();
        warnings.extend((missed > 0).then(|| format!("Runs that are missing from the recording: {missed}.")));
        warnings
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

impl Claim {
    fn takes(&self, session: &Session) -> bool {
        self.sessions.iter().any(|&(number, on_host)| {
            // MariaDB counts its connections from one again after each restart.
            let is_same = session.pid == Some(number) && (on_host.is_none() || on_host == session.host_pid);
            is_same || session.leader_pid == Some(number)
        })
    }

    /// The entities, and what is about the run's sessions.
    fn select<'a>(&self, records: &'a [model::Record]) -> Vec<&'a model::Record> {
        // Totals are by the second, and a sleep may be charged in the second after its own.
        let (from, to) = (self.during.start.saturating_sub(SECOND), self.during.end + 2 * SECOND);
        let mut sessions = BTreeSet::new();
        let is_ours = |record: &&model::Record| {
            let subject = match record {
                model::Record::Total(total) => total.key.subject,
                model::Record::Counter(counter) => counter.subject,
                model::Record::Histogram(histogram) => histogram.subject,
                model::Record::Entity(entity) => {
                    if let Entity::Session(session) = &**entity
                        && self.takes(session)
                    {
                        sessions.insert(session.id);
                    }
                    return true;
                }
                _ => return true,
            };
            subject.session.is_some_and(|id| sessions.contains(&id))
                && record.interval().is_none_or(|it| it.end > from && it.start < to)
        };
        records.iter().filter(is_ours).collect()
    }

    /// A report leaves a capture's wait histograms to heat maps.
    fn waits(&self, records: &[&model::Record]) -> BTreeMap<String, Vec<Bin>> {
        let piece = self.statement.as_deref().unwrap_or_default().to_lowercase();
        let (mut names, mut statements) = (BTreeMap::new(), BTreeSet::new());
        let mut waits = BTreeMap::<String, Distribution>::new();
        for record in records {
            match record {
                model::Record::Entity(entity) => match &**entity {
                    Entity::Label(label) => _ = names.insert(label.id, &label.name),
                    Entity::Statement(it) if it.text.to_lowercase().contains(&piece) => {
                        _ = statements.insert(it.id)
                    }
                    _ => {}
                },
                model::Record::Histogram(it)
                    if it.subject.statement.is_some_and(|id| statements.contains(&id)) =>
                {
                    if let Some(&name) = it.subject.label.and_then(|label| names.get(&label)) {
                        waits.entry(name.clone()).or_default().merge(&it.distribution);
                    }
                }
                _ => {}
            }
        }
        waits.into_iter().map(|(name, it)| (name, Bin::list(&it.bounds, it.buckets.into_iter()))).collect()
    }

    fn recorded(&self, records: &[model::Record]) -> Option<Run> {
        let filter = Filter { statements: self.statement.iter().cloned().collect(), ..Filter::default() };
        let (mut fold, records) = (Fold::new(filter, false), self.select(records));
        records.iter().for_each(|record| fold.add_borrowed(record));
        let report = fold.finish().ok().filter(|report| report.db_time_s.0 > 0)?;
        Some(Run { histograms: self.waits(&records), ..run_of(&report) })
    }
}

fn run_of(report: &Report) -> Run {
    let mut run = Run { db_time_s: Some(report.db_time_s.as_f64()), ..Run::default() };
    let add =
        |sums: &mut BTreeMap<String, f64>, name: String, seconds| *sums.entry(name).or_default() += seconds;
    for row in &report.profile {
        add(&mut run.profile_s, row.name.clone(), row.seconds.as_f64());
    }
    let on_cpu = report.profile.iter().filter(|row| row.kind == RowKind::Cpu).flat_map(|row| &row.parts);
    for layer in on_cpu.flat_map(|part| &part.parts) {
        add(&mut run.layers_s, layer.name.clone(), layer.seconds.as_f64());
        for part in &layer.parts {
            let name = format!("{LAYER_PART}{} / {}", layer.name, part.name);
            add(&mut run.figures, name, part.seconds.as_f64());
        }
    }
    run
}
