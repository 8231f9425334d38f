//! Turning one event's rows into records.

use rustc_hash::{FxHashMap, FxHashSet};
use waitscope_model::{Dimension, Frame, Metric, Sample, Sampling, Source, Weight};

use super::style::{ROUNDING, Style};
use super::table::INLINED;
use super::{Report, stacks};
use crate::Cause;
use crate::stacks::frames::{Name, engine_of_functions};
use crate::stacks::is_clock;
use crate::stacks::output::{Output, Task};

/// The weight of a report that does not say how many events it is of.
const UNKNOWN_WHOLE: u64 = 1_000_000_000;

const GROUPED: &str =
    "it is a perf report with a column for each of a group of events. Make it with --no-group";
const TOO_MUCH: &str = "it is a perf report whose shares come to over 100%, as with --hierarchy, or in several \
    reports without their headings. Give one report from `perf report --stdio`, or the output of `perf script`";
const NO_SHARES: &str = "it is a perf report without symbols whose graph is fractal and in caller order, which hides \
    each function's own share. Make it with -g graph, or give the output of `perf script`";
const SHAPELESS: &str = "it is a perf report whose call graph has lost its indentation, as in a paste, and has no \
    other functions. Give the text as perf wrote it";

impl Report {
    /// Each function's module, where it has only one. Graphs name none.
    fn modules(&self) -> FxHashMap<&str, Option<&str>> {
        let mut modules = FxHashMap::default();
        for (symbol, module) in
            self.entries.iter().filter_map(|it| Some((it.symbol.as_deref()?, it.module.as_deref())))
        {
            modules
                .entry(symbol)
                .and_modify(|known: &mut Option<_>| *known = known.filter(|_| *known == module))
                .or_insert(module);
        }
        modules
    }

    fn source(&self, output: &mut Output) {
        let programs = self.entries.iter().flat_map(|it| [it.task.command.as_deref(), it.module.as_deref()]);
        let engine = programs.flatten().find_map(|program| output.namer.engine_of(program));
        if engine.is_none() {
            let bare = self.entries.iter().filter(|entry| entry.module.is_none());
            let names =
                bare.flat_map(|it| it.symbol.iter().chain(it.graph.all.iter().flat_map(|it| &it.frames)));
            output.namer.usual_engine = engine_of_functions(names.map(String::as_str));
        }
        let unit = match self.events {
            Some(_) if is_clock(&self.event) => Weight::Nanos,
            Some(_) => Weight::Events,
            None => Weight::Relative,
        };
        let event = Some(self.event.clone()).filter(|event| !event.is_empty());
        let has_threads = self.entries.iter().any(|entry| entry.task.thread.is_some());
        let source = Source {
            method: "perf report".into(),
            dimensions: has_threads.then_some(Dimension::Session).into_iter().collect(),
            sampling: Some(Sampling { event, hertz: None, unit, has_sleeps: false }),
            ..Source::default()
        };
        output.begin(engine.or(output.namer.usual_engine), source);
    }

    pub(super) fn write(mut self, output: &mut Output) -> Result<(), Cause> {
        let mut shares: Vec<_> = self.entries.iter().map(|entry| entry.own).collect();
        let missing = stacks::fit(&mut shares, 1.0, ROUNDING);
        let has_lost_shape = self.entries.iter().any(|entry| entry.graph.has_lost_shape);
        let needs_graphs = self.entries.iter().any(|it| it.name().is_none() && !it.graph.all.is_empty());
        // The graph of a whole library holds its callees' samples too.
        let useless =
            self.entries.iter_mut().filter(|it| has_lost_shape || it.symbol.is_none() && it.module.is_some());
        useless.for_each(|entry| entry.graph = Default::default());
        let style = Style::of(&self.entries, self.samples);
        let refusals = [
            (self.event.contains(", "), GROUPED),
            (missing < 0.0, TOO_MUCH),
            (needs_graphs && has_lost_shape, SHAPELESS),
            (needs_graphs && style.is_fractal && style.is_caller_order, NO_SHARES),
        ];
        refusals.into_iter().find(|it| it.0).map_or(Ok(()), |(_, reason)| Err(Cause::Stacks(reason)))?;

        self.source(output);
        let weight = |share: f64| (share * self.events.unwrap_or(UNKNOWN_WHOLE) as f64).round() as u64;
        let (modules, has_graphs) = (self.modules(), self.entries.iter().any(|it| !it.graph.all.is_empty()));
        let name = |printed: &str| match printed.trim_end_matches(INLINED) {
            address if stacks::is_address(address) => Name::new(Frame::UNKNOWN, None),
            function => Name::new(function, modules.get(function).copied().flatten()),
        };
        let hidden = [Name::new(Frame::HIDDEN, None)];
        for (entry, own) in self.entries.iter().zip(shares).filter(|it| it.1 > 0.0) {
            let ways = if has_graphs { stacks::of(entry, own, style) } else { vec![(Vec::new(), own)] };
            let count = entry.samples.filter(|_| ways.len() == 1);
            for (way, share) in ways {
                let callers = &way[..way.len().saturating_sub(usize::from(entry.symbol.is_some()))];
                let names: Vec<_> = callers.iter().map(|it| name(it)).chain(entry.name()).collect();
                let sample = Sample { weight: weight(share), count, ..Sample::default() };
                output.sample(&entry.task, if names.is_empty() { &hidden } else { &names }, sample);
            }
        }
        if missing > 0.0 {
            output.sample(&Task::default(), &hidden, Sample { weight: weight(missing), ..Sample::default() });
        }
        self.write_printed_figures(missing == 0.0, weight, output);
        if has_lost_shape {
            output.warn(
                "The call graphs have lost their indentation, as in a paste, so only the rows were read."
                    .into(),
            );
        }
        Ok(())
    }

    fn write_printed_figures(&self, is_whole: bool, weight: impl Fn(f64) -> u64, output: &mut Output) {
        let counted = self.entries.iter().try_fold(0u64, |sum, entry| sum.checked_add(entry.samples?));
        if let Some(samples) = self.samples.or(counted.filter(|_| is_whole)) {
            output.counter(Metric::PrintedSamples, samples);
        }
        // A function has a second row where it was also inlined, and the two may be of the same samples.
        let mut rows = FxHashMap::<_, usize>::default();
        self.entries.iter().for_each(|entry| *rows.entry((&entry.task, entry.name())).or_default() += 1);
        let doubled: FxHashSet<_> =
            rows.into_iter().filter(|it| it.1 > 1).map(|((_, name), _)| name).collect();
        for entry in self.entries.iter().filter(|it| it.symbol.is_some() && !doubled.contains(&it.name())) {
            if let Some((name, children)) = entry.name().zip(entry.children) {
                let stack = output.stack(&entry.task, &[name]);
                output.counter(Metric::PrintedTotal(stack), weight(children));
            }
        }
    }
}
