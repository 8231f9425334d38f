//! `waitscope functions`

mod arguments;
mod file;
mod printer;

use std::{path::Path, time::Instant};

use anyhow::Result;
pub use arguments::Arguments;
use printer::{Closing, Cost, Printer};
use waitscope_analysis::{
    functions::Selection,
    units::{count, plural},
};
use waitscope_host::Host;
use waitscope_model::{FunctionPattern, Nanos};
use waitscope_recorder::{
    Error,
    functions::{FunctionOptions, FunctionTrace, FunctionsEnding},
};

use crate::{
    exit::{Outcome, Usage, say},
    live::{self, Interrupt},
    output::{self, Output},
    view,
};

fn at_limit(calls: u64) -> String {
    format!("It stopped after {} calls. Raise --limit to see more, or give --summary.", count(calls as f64))
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let output = Output::new(arguments.output.as_deref())?;
    let format = arguments.format.unwrap_or_else(|| view::suiting(&output));
    let limit = arguments.call_limit(format);
    let Arguments {
        words,
        pid,
        under,
        except,
        depth,
        summary,
        show,
        dump,
        dump_to,
        duration,
        max_cost,
        buffer_size,
        ..
    } = arguments;
    let printer = Printer::new(output, format, !summary, pid.is_some(), dump_to.clone());
    let functions =
        words.iter().skip(pid.is_none().into()).map(|it| FunctionPattern::new(&it.to_string_lossy()));
    let functions: Vec<_> = functions.collect();
    let wrong = |message: &str| Err(Usage(message.to_owned()).into());
    match (pid, words.first()) {
        (None, Some(path)) => {
            file::run(path, Selection::new(functions, under, except, depth), limit, printer)
        }
        (None, None) => wrong("give --pid and the functions to trace, or a file of Pin's debugtrace"),
        (Some(_), None) if under.is_empty() => wrong("name the functions to trace, or give --under"),
        (Some(_), _) if under.is_empty() && depth.is_some() => {
            wrong("--depth counts from the function of --under. Give that too")
        }
        (Some(pid), _) => {
            let ring_bytes = buffer_size;
            let options = FunctionOptions {
                pid,
                functions,
                under,
                except,
                depth,
                show,
                dumps: dump,
                limit,
                max_cost,
                ring_bytes,
            };
            trace(&options, duration, dump_to.as_deref(), printer)
        }
    }
}

fn trace(
    options: &FunctionOptions,
    duration: Option<std::time::Duration>,
    dump_folder: Option<&Path>,
    mut printer: Printer,
) -> Result<Outcome> {
    let interrupt = Interrupt::catch(&[])?;
    let refusal = |error| {
        if let Error::Filter(message) = error { Usage(message).into() } else { anyhow::Error::from(error) }
    };
    let prepared = FunctionTrace::prepare(Host::local(), options).map_err(refusal)?;
    dump_folder.map(output::empty_folder).transpose()?;
    let mut warnings = prepared.notes.clone();
    // Standard error may block, so this comes before the probes are on.
    warnings.iter().for_each(|note| say(format_args!("warning: {note}")));
    let (functions, probes) =
        (plural(prepared.function_count(), "function"), plural(prepared.probe_count(), "probe"));
    let (target, running) = (prepared.target().to_owned(), prepared.attach()?);
    printer.stream.send(&[])?;
    say(format_args!(
        "waitscope: attached to {target}. Tracing {functions} with {probes} {}.",
        live::how_long(duration)
    ));

    let (began, mut written) = (Instant::now(), Ok(()));
    let summary = running.run(
        duration,
        || interrupt.came(),
        |events| {
            events.into_iter().for_each(|event| printer.tree.add(event));
            printer.tree.release_slow(began.elapsed().as_nanos() as Nanos);
            written = printer.print(true);
            written.is_ok() && !printer.stream.is_closed
        },
    );
    written?;
    let (stopped_by, outcome) = match summary.ending {
        FunctionsEnding::Done => (None, Outcome::Done),
        FunctionsEnding::ProcessEnded => (Some("process-end"), Outcome::Done),
        FunctionsEnding::CallLimit => (Some("limit"), Outcome::Done),
        FunctionsEnding::CostLimit => (Some("cost"), Outcome::CheckFailed),
    };
    let late = options.limit.filter(|_| summary.ending == FunctionsEnding::CallLimit).map(at_limit);
    let late: Vec<_> = summary.warnings.into_iter().chain(late).collect();
    warnings.extend(late.clone());
    let (duration_s, cpu_s) = (summary.duration as f64 / 1e9, summary.cpu_time as f64 / 1e9);
    let cost = Cost { cpu_s, percent: summary.cost_percent, lost_events: summary.lost_events };
    printer.finish(Closing { duration_s: Some(duration_s), stopped_by, cost: Some(cost), warnings })?;
    late.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    let why = if summary.ending == FunctionsEnding::ProcessEnded { ", until the process ended," } else { "" };
    say(format_args!(
        "waitscope: traced for {duration_s:.1} s{why} at a cost of {:.1}% of the machine.",
        summary.cost_percent
    ));
    Ok(outcome)
}
