//! Where and how each side was measured, and what that means for comparing them.

use std::collections::BTreeSet;

use serde::Serialize;
use waitscope_model::{Platform, Source};

use super::runs::Run;
use super::tally::known;
use crate::lab::LabFile;
use crate::{IndexMap, IndexSet, Report, Seconds, SourceReport, WallTime, cpu};

const ENGINE: &str = "engine";
const METHOD: &str = "method";
const HOST: &str = "host";
const SETTING: &str = "setting ";
const MITIGATION: &str = "mitigation ";
/// What a reader would take to be the same, unless told that nobody knows.
const EXPECTED: [&str; 4] = ["kernel", "CPUs", "clock source", "mitigations"];

#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    facts: Vec<(String, String)>,
    boots: BTreeSet<Option<String>>,
    sources: Vec<SourceReport>,
    from: Option<WallTime>,
    to: Option<WallTime>,
    /// From the start of its first source.
    offsets: (Seconds, Seconds),
    started: Option<String>,
    filters: Vec<String>,
    warnings: Vec<String>,
}

impl Origin {
    pub fn of_report(report: &Report, sources: &[Source]) -> Self {
        let mut origin = Self {
            boots: sources.iter().map(|source| source.boot_id.clone()).collect(),
            sources: report.sources.clone(),
            from: report.from,
            to: report.to,
            offsets: (report.from_offset_s, report.to_offset_s),
            filters: report.filters.clone(),
            warnings: report.warnings.clone(),
            ..Self::default()
        };
        for source in sources {
            origin.note(ENGINE, Some(&source.engine));
            origin.note("version", source.engine_version.as_ref());
            origin.note(METHOD, Some(&source.method));
            origin.note("instance", source.instance.as_ref());
            origin.note("stack sampling", Some(if source.sampling.is_some() { "on" } else { "off" }));
            origin.note_host(&source.host, &source.kernel, source.cpus, source.platform.as_ref());
        }
        origin
    }

    pub fn of_stacks(setting: &cpu::Setting) -> Self {
        let cpu::Setting { sources, from, to, filters, warnings, .. } = setting.clone();
        let mut origin = Self { from, to, filters, warnings, ..Self::default() };
        for source in &sources {
            origin.note(METHOD, Some(&source.method));
            origin.note_host(&source.host, &source.kernel, source.cpus, None);
        }
        Self { sources, ..origin }
    }

    pub fn of_lab(file: &LabFile) -> Self {
        let mut origin =
            Self { started: Some(file.started.clone()), warnings: file.warnings.clone(), ..Self::default() };
        if let Some(machine) = &file.machine {
            origin.boots.insert(machine.boot_id.clone());
            origin.note_host(&machine.host, &machine.kernel, machine.cpus, Some(&machine.platform));
        }
        file.servers.keys().for_each(|name| origin.note(ENGINE, Some(name)));
        file.servers.iter().for_each(|(name, version)| origin.note(name, Some(version)));
        file.settings.iter().for_each(|(name, value)| origin.note(&format!("{SETTING}{name}"), Some(value)));
        origin
    }

    fn note(&mut self, name: &str, value: Option<impl ToString>) {
        self.facts.extend(value.map(|value| (name.to_owned(), value.to_string())));
    }

    fn note_host(
        &mut self,
        host: &Option<String>,
        kernel: &Option<String>,
        cpus: Option<u32>,
        platform: Option<&Platform>,
    ) {
        self.note(HOST, host.as_ref());
        self.note("kernel", kernel.as_ref());
        self.note("CPUs", cpus);
        let Some(Platform { cpu_model, clock_source, mitigations, boot_options }) = platform else { return };
        self.note("CPU model", cpu_model.as_ref());
        self.note("clock source", clock_source.as_ref());
        self.note(
            "boot options",
            Some(if boot_options.is_empty() { "none".to_owned() } else { boot_options.join(" ") }),
        );
        self.note("mitigations", (!mitigations.is_empty()).then_some(""));
        mitigations.iter().for_each(|(name, state)| self.note(&format!("{MITIGATION}{name}"), Some(state)));
    }

    /// If it is known, and all of the run lies in it.
    pub fn boot(&self) -> Option<&str> {
        self.boots.first().filter(|_| self.boots.len() == 1)?.as_deref()
    }

    fn overlaps(&self, other: &Self) -> bool {
        let is_same = self.sources.first().zip(other.sources.first()).is_some_and(|(x, y)| x.id == y.id);
        is_same && self.offsets.0 < other.offsets.1 && other.offsets.0 < self.offsets.1
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Side {
    pub files: Vec<String>,
    pub runs: usize,
    pub from: Option<WallTime>,
    pub to: Option<WallTime>,
    /// When each run of a lab began.
    pub started: Vec<String>,
    /// Sums over the runs. A lab has none.
    pub duration_s: Option<f64>,
    pub db_time_s: Option<f64>,
    pub executions: Option<u64>,
    pub boots: Option<usize>,
    pub filters: Vec<String>,
    pub sources: Vec<SourceReport>,
}

impl Side {
    fn of(runs: &[&Run]) -> Self {
        let first = runs[0];
        let sum = |figure: fn(&Run) -> f64| {
            known(runs.iter().map(|run| figure(run)).sum()).filter(|_| first.case.is_none())
        };
        let times = |time: fn(&Origin) -> Option<WallTime>| {
            runs.iter().map(|run| time(&run.origin)).collect::<Option<Vec<_>>>()
        };
        Self {
            files: distinct(runs.iter().map(|run| run.name.clone())),
            runs: runs.iter().filter(|run| run.case == first.case).count(),
            from: times(|it| it.from).and_then(|all| all.into_iter().min_by_key(|it| it.instant)),
            to: times(|it| it.to).and_then(|all| all.into_iter().max_by_key(|it| it.instant)),
            started: distinct(runs.iter().filter_map(|run| run.origin.started.clone())),
            duration_s: sum(|run| run.whole.duration),
            db_time_s: sum(|run| run.whole.all.seconds).filter(|_| first.kind == super::Kind::DbTime),
            executions: sum(|run| run.whole.all.executions).map(|count| count.round() as u64),
            boots: boots(runs).map(|boots| boots.len()),
            filters: first.origin.filters.clone(),
            sources: runs.iter().flat_map(|run| run.origin.sources.clone()).collect(),
        }
    }
}

fn distinct(values: impl Iterator<Item = String>) -> Vec<String> {
    values.collect::<IndexSet<_>>().into_iter().collect()
}

fn boots<'a>(runs: &[&'a Run]) -> Option<BTreeSet<&'a str>> {
    runs.iter().map(|run| run.origin.boot()).collect()
}

/// A side that has several values has them all, joined by semicolons.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub name: String,
    pub a: Option<String>,
    pub b: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    pub a: Side,
    pub b: Side,
    pub differences: Vec<Difference>,
    /// What a side does not say about its host.
    pub unknown: Vec<&'static str>,
    /// Each side lies in one boot, and not in the same.
    pub reboot_is_confounded: bool,
    /// Why the verdict may not mean what it seems to.
    pub caveats: Vec<String>,
    /// Those of the inputs.
    pub warnings: Vec<String>,
}

impl Setting {
    pub(super) fn of(a: &[&Run], b: &[&Run]) -> Self {
        let mut facts = IndexMap::<&str, [BTreeSet<&str>; 2]>::default();
        for (side, runs) in [a, b].into_iter().enumerate() {
            for (name, value) in runs.iter().flat_map(|run| &run.origin.facts) {
                facts.entry(name).or_default()[side].insert(value);
            }
        }
        let is_known =
            |name: &str| facts.get(name).is_some_and(|sides| sides.iter().all(|it| !it.is_empty()));
        let may_lack =
            |name: &str| name.starts_with(SETTING) || name.starts_with(MITIGATION) && is_known("mitigations");
        let differences: Vec<_> = (facts
            .iter()
            .filter(|(name, [a, b])| a != b && (is_known(name) || may_lack(name))))
        .map(|(name, sides)| {
            let joined = |values: &BTreeSet<&str>| values.iter().copied().collect::<Vec<_>>().join("; ");
            let [a, b] = sides.each_ref().map(|values| (!values.is_empty()).then(|| joined(values)));
            Difference { name: (*name).to_owned(), a, b }
        })
        .collect();
        let differs = |start: &str| differences.iter().any(|it| it.name.starts_with(start));
        let is_mixed = |name| facts.get(name).is_some_and(|[a, b]| a.union(b).count() > 1);
        // One lab may run on two engines, and then compares each only with itself.
        let mixes_engines = if a[0].case.is_some() { differs(ENGINE) } else { is_mixed(ENGINE) };
        let [boots_a, boots_b] = [a, b].map(boots);
        let is_confounded = boots_a.zip(boots_b).is_some_and(|(a, b)| a.len() == 1 && b.len() == 1 && a != b);
        let is_of_instance = a[0].origin.sources.iter().any(|it| it.method.ends_with(" report"));
        let restart = if is_of_instance { "restart" } else { "reboot" };
        let confounded = match differs(HOST) {
            true => "Each side ran on a host of its own, in one boot, so the host and its reboot are confounded with the \
                     change. To tell them apart, measure A-B-A on one host."
                .to_owned(),
            false => format!(
                "Each side ran in one boot, so the {restart} is confounded with the change: a {restart} alone moves \
                 caches and memory. Measure A-B-A: go back to A, {restart}, measure again, and give both with -a."
            ),
        };
        let applies = [
            (is_confounded, &confounded[..]),
            (
                mixes_engines,
                "The engines differ, so rows and statements match only where their names happen to.",
            ),
            (
                is_mixed(METHOD),
                "The inputs were not all taken in the same way. Each method has its own cost, and divides time and \
                 counts executions in its own way, so some of the change may come of that.",
            ),
            (
                differs("stack sampling"),
                "Only some of the inputs have stacks, whose sampling costs a little CPU time.",
            ),
            (differs(SETTING), "The labs ran with different settings, so they answer different questions."),
            (
                a.iter().any(|a| b.iter().any(|b| a.origin.overlaps(&b.origin))),
                "Both sides hold some of the same time, which makes them look alike.",
            ),
        ];
        let warnings_of = |runs: &[&Run]| distinct(runs.iter().flat_map(|run| run.origin.warnings.clone()));
        let [of_a, of_b] = [a, b].map(warnings_of);
        let whose = |warning: &String| match (of_a.contains(warning), of_b.contains(warning)) {
            (true, true) => format!("A and B: {warning}"),
            (is_of_a, _) => format!("{}: {warning}", if is_of_a { "A" } else { "B" }),
        };
        Self {
            a: Side::of(a),
            b: Side::of(b),
            unknown: EXPECTED.into_iter().filter(|name| !is_known(name)).collect(),
            reboot_is_confounded: is_confounded,
            caveats: applies.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()).collect(),
            warnings: distinct(of_a.iter().chain(&of_b).map(whose)),
            differences,
        }
    }
}
