//! One side's records, divided into runs.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, RwLock};

use waitscope_model::{Dimension, Interval, Need, Record, Source};

use super::setting::Origin;
use super::tally::{Tally, UNKNOWN, Work};
use crate::catalog::is_trace;
use crate::cpu::{CpuOptions, CpuProfile, Flames};
use crate::{Error, Filter, Fold, Report, Row, TimeSpec};

/// Runs of different kinds cannot be compared.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    DbTime,
    /// Another tool's.
    Stacks,
    Lab(String),
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DbTime => out.write_str("a profile of DB time"),
            Self::Stacks => out.write_str("another tool's stacks"),
            Self::Lab(lab) => write!(out, "the results of `lab {lab}`"),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Wording {
    pub text: String,
    pub sql_id: Option<String>,
    pub is_placeholder: bool,
}

/// One recording, trace or report, or one case of a lab's file.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) case: Option<String>,
    pub(super) origin: Origin,
    pub(super) whole: Tally,
    /// Stretches of its time, or a lab's repeats.
    pub(super) batches: Vec<Tally>,
    pub(super) wordings: BTreeMap<u64, Wording>,
    pub(super) is_trace: bool,
    /// Its statements were measured apart from its DB time, and only the largest are listed.
    pub(super) lists_some: bool,
    pub(super) has_layers: bool,
    pub(super) profile: Vec<Row>,
    pub(super) flames: Option<Flames>,
}

impl Run {
    fn of_report(name: String, fold: Fold) -> Result<Self, Error> {
        let (report, sums, sources) = fold.finish_run()?;
        let mut run = Self {
            name,
            origin: Origin::of_report(&report, &sources),
            whole: sums.whole,
            batches: sums.batches,
            is_trace: sources.iter().all(is_trace),
            lists_some: !report.statements_sum_to_db_time,
            has_layers: sources.iter().all(|source| source.sampling.is_some()),
            ..Self::default()
        };
        run.take_statements(&report);
        for statistic in &report.statistics {
            let (name, seconds) = (&statistic.name, run.whole.duration);
            let (name, value) = match statistic.unit {
                "/s" => (format!("{name}, a second"), statistic.value),
                "count" => (format!("{name}, a second"), statistic.value / seconds),
                _ => continue,
            };
            run.whole.figures.entry(name).or_insert((value, 1.0));
        }
        run.profile = report.profile;
        Ok(run)
    }

    fn take_statements(&mut self, report: &Report) {
        for statement in &report.statements {
            let Ok(fingerprint) = u64::from_str_radix(&statement.id, 16) else { continue };
            let (text, sql_id) = (statement.text.clone(), statement.sql_id.clone());
            self.wordings
                .insert(fingerprint, Wording { text, sql_id, is_placeholder: statement.placeholder });
            // A recording counts executions and blocks only for outermost statements, and time for each by itself.
            for tally in
                self.batches.iter_mut().chain([&mut self.whole]).filter(|_| statement.calls.is_empty())
            {
                if let Some(work) = tally.statements.get_mut(&fingerprint) {
                    work.executions = if statement.callers.is_empty() { work.executions } else { UNKNOWN };
                    let stands_alone = statement.callers.is_empty() && statement.children.is_empty();
                    work.blocks = if stands_alone { work.blocks } else { UNKNOWN };
                }
            }
        }
    }

    fn of_stacks(name: String, profile: CpuProfile) -> Self {
        let duration = profile.seconds.and(profile.setting.duration_s).map_or(UNKNOWN, |it| it.as_f64());
        let seconds = profile.seconds.unwrap_or(1.0);
        let whole = Tally {
            runs: 1.0,
            duration,
            all: Work { seconds, executions: UNKNOWN, blocks: UNKNOWN },
            layers: profile
                .layers
                .iter()
                .map(|it| (it.name.to_owned(), it.figures.share * seconds))
                .collect(),
            rows: profile.functions.iter().fold(BTreeMap::new(), |mut rows, it| {
                *rows.entry((it.name.clone(), None)).or_default() += it.self_share.unwrap_or(0.0) * seconds;
                rows
            }),
            ..Tally::default()
        };
        let (origin, flames) = (Origin::of_stacks(&profile.setting), Some(profile.flames));
        Self { name, kind: Kind::Stacks, origin, whole, has_layers: true, flames, ..Self::default() }
    }
}

/// Reports cut a statement's text at different places, which gives it different fingerprints. If that has happened,
/// this gives B's runs with A's fingerprints.
pub(super) fn matched_by_sql_id(a: &[&Run], b: &[&Run]) -> Option<Vec<Run>> {
    fn only_of<'a>(side: &[&'a Run], other: &[&Run]) -> HashMap<&'a str, u64> {
        let wordings = side.iter().flat_map(|run| &run.wordings);
        let own = wordings.filter(|(id, _)| other.iter().all(|run| !run.wordings.contains_key(id)));
        own.filter_map(|(&id, wording)| Some((wording.sql_id.as_deref()?, id))).collect()
    }
    fn rename<V>(list: &mut BTreeMap<u64, V>, pairs: &[(u64, u64)]) {
        for &(from, to) in pairs {
            list.remove(&from).map(|value| list.insert(to, value));
        }
    }
    let of_a = only_of(a, b);
    let pairs: Vec<_> =
        only_of(b, a).into_iter().filter_map(|(sql_id, id)| Some((id, *of_a.get(sql_id)?))).collect();
    let renamed = |&run: &&Run| {
        let mut run = run.clone();
        rename(&mut run.wordings, &pairs);
        for tally in run.batches.iter_mut().chain([&mut run.whole]) {
            rename(&mut tally.statements, &pairs);
            rename(&mut tally.calls, &pairs);
        }
        run
    };
    (!pairs.is_empty()).then(|| b.iter().map(renamed).collect())
}

struct Reading {
    name: String,
    /// Another tool's stacks have none.
    times: Option<Fold>,
    stacks: Option<Fold>,
}

impl Reading {
    fn folds(&mut self) -> impl Iterator<Item = &mut Fold> {
        self.times.iter_mut().chain(&mut self.stacks)
    }
}

type Focuses = HashMap<u64, Arc<dyn Fn(&Source, Interval) -> Need + Send + Sync>>;

/// Each recording or report is a run, in however many files it lies. The traces that one name leads to are the
/// sessions of one run, and so is all that it leads to if a range of the wall clock is asked for.
pub struct Runs {
    filter: Filter,
    wants_stacks: bool,
    readings: Vec<Reading>,
    by_source: HashMap<u64, usize>,
    focuses: Arc<RwLock<Focuses>>,
    name: String,
    /// The run that takes the sources of this name which are added together.
    joint: Option<usize>,
    current: Option<usize>,
}

impl Runs {
    pub fn new(filter: Filter, wants_stacks: bool) -> Self {
        let (readings, by_source, focuses, name) = Default::default();
        Self { filter, wants_stacks, readings, by_source, focuses, name, joint: None, current: None }
    }

    /// Says which file or folder the next records come from.
    pub fn begin(&mut self, name: &str) {
        (self.name, self.joint, self.current) = (name.to_owned(), None, None);
    }

    pub fn next_input(&mut self) {
        self.readings.iter_mut().flat_map(Reading::folds).for_each(Fold::next_input);
    }

    /// For the reader whose records this is given.
    pub fn focus(&self) -> impl Fn(&Source, Interval) -> Need + Sync + use<> {
        let focuses = Arc::clone(&self.focuses);
        move |source, interval| {
            let focus = focuses.read().ok().and_then(|all| all.get(&source.id).cloned());
            focus.map_or(Need::Detail, |focus| focus(source, interval))
        }
    }

    pub fn add(&mut self, record: Record) {
        let at = match (&record, self.current) {
            (Record::Source(source), _) => self.reading_of(source),
            (_, Some(current)) => current,
            // Damage took the source.
            (_, None) => self.reading_of(&Source { id: !(self.readings.len() as u64), ..Source::default() }),
        };
        self.current = Some(at);
        let Reading { times, stacks, .. } = &mut self.readings[at];
        stacks.iter_mut().for_each(|fold| fold.add_borrowed(&record));
        if let Some(fold) = times {
            fold.add(record);
        }
    }

    fn reading_of(&mut self, source: &Source) -> usize {
        if let Some(&known) = self.by_source.get(&source.id) {
            return known;
        }
        let joins = is_trace(source) || self.filter.times().any(|time| !matches!(time, TimeSpec::Offset(_)));
        let at = self.joint.filter(|_| joins).unwrap_or(self.readings.len());
        if at == self.readings.len() {
            let has_stacks = source.sampling.is_some();
            let is_only_stacks = has_stacks && !source.knows(Dimension::State);
            self.readings.push(Reading {
                name: self.name.clone(),
                times: (!is_only_stacks).then(|| Fold::for_run(self.filter.clone())),
                stacks: (is_only_stacks || has_stacks && self.wants_stacks)
                    .then(|| Fold::for_stacks(self.filter.clone(), CpuOptions::default())),
            });
        }
        if let (Some(fold), Ok(mut focuses)) = (&self.readings[at].times, self.focuses.write()) {
            focuses.insert(source.id, Arc::new(fold.focus()));
        }
        self.joint = joins.then_some(at).or(self.joint);
        self.by_source.insert(source.id, at);
        at
    }

    /// An error comes with the name of its run.
    pub fn finish(self) -> Result<Vec<Run>, (String, Error)> {
        let finish = |Reading { name, times, stacks }| {
            let stacks = stacks.map(Fold::finish_stacks);
            let run = match times {
                // Stacks are only for the graph, which can do without them.
                Some(fold) => Run::of_report(name.clone(), fold)
                    .map(|run| Run { flames: stacks.and_then(Result::ok).map(|it| it.flames), ..run }),
                None => stacks.unwrap_or(Err(Error::NoSource)).map(|it| Run::of_stacks(name.clone(), it)),
            };
            run.map_err(|error| (name, error))
        };
        self.readings.into_iter().map(finish).collect()
    }
}
