//! `waitscope heatmap`

mod arguments;
mod painter;

use std::{fs, os::unix::fs::FileTypeExt, path::PathBuf, time::Duration};

use anyhow::Result;
pub use arguments::Arguments;
use arguments::{Live, Subject};
use painter::Painter;
use waitscope_analysis::{
    Error, Filter, Fold,
    heat::{Choice, HeatOptions},
};
use waitscope_model::{Nanos, SECOND};
use waitscope_recorder::{Level, Options};

use crate::{
    commands::record::MAX_COST_OF_DETAIL,
    exit::{Outcome, Usage, say},
    feed::{Feed, News},
    inputs::Inputs,
    live::{self, Interrupt},
    output::Output,
    view,
};

const MOST_COLUMNS: usize = 3600;
const MOST_WARNINGS: usize = 20;

fn usage<T>(reason: &str) -> Result<T> {
    Err(Usage(reason.to_owned()).into())
}

/// `None` if the flags name nothing.
fn choice(subject: Subject, devices: Option<Vec<String>>, filter: &Filter) -> Result<Option<Choice>> {
    let Subject { waits, classes, system_calls, calls, series, disk } = subject;
    let lists: [(_, fn(_) -> _); 4] = [
        (waits, Choice::Waits),
        (classes, Choice::Classes),
        (system_calls, Choice::SystemCalls),
        (series, Choice::Series),
    ];
    let named = lists.into_iter().find(|(names, _)| !names.is_empty()).map(|(names, choice)| choice(names));
    match (named.or(calls.then_some(Choice::Calls)), devices.or(disk.then(Vec::new))) {
        (Some(_), Some(_)) => usage(
            "--device, --operation, --size and --process choose block I/O. Leave them out, or draw only that",
        ),
        (named, devices) => Ok(named
            .or(devices.map(Choice::Devices))
            .or((!filter.statements.is_empty()).then_some(Choice::Calls))),
    }
}

/// A terminal, a closed input and /dev/null are none.
fn has_input_piped() -> bool {
    fs::metadata("/dev/stdin")
        .is_ok_and(|it| it.is_file() || it.file_type().is_fifo() || it.file_type().is_socket())
}

fn recording(Live { pid, duration, detail, max_cost }: Live, choice: &Choice) -> Options {
    let (level, usual_cost) =
        match detail.as_deref() == Some("io") || matches!(choice, Choice::SystemCalls(_)) {
            true => (Level::Io, MAX_COST_OF_DETAIL),
            false => (Level::Light, Options::default().max_cost),
        };
    Options { pid, duration, level, max_cost: max_cost.unwrap_or(usual_cost), ..Options::default() }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { mut files, interval, format, output, subject, requests, live, reading, scales, filters } =
        arguments;
    let (output, mut filter, request_flags) =
        (Output::new(output.as_deref())?, Filter::from(filters), requests.arguments());
    let format = format.unwrap_or_else(|| view::suiting(&output));
    if scales.are_crossed() {
        return usage("the lowest row is above the highest. Swap the two");
    }
    let devices =
        Some(requests.devices.clone()).filter(|names| !names.is_empty() || !request_flags.is_empty());
    let named = choice(subject, devices, &filter)?;
    let asks_for_live = live.pid.is_some() || live.duration.is_some() || live.detail.is_some();
    if files.is_empty()
        && !asks_for_live
        && matches!(named, None | Some(Choice::Series(_)))
        && has_input_piped()
    {
        files.push(PathBuf::from("-"));
    }
    let (is_live, duration, width) =
        (files.is_empty(), live.duration, interval.map(|it| it.as_nanos().min(1 << 56) as Nanos));
    let is_of_server = live.pid.is_some() || live.detail.is_some() || !filter.arguments().is_empty();
    let watches_disks = is_live && !is_of_server && matches!(named, None | Some(Choice::Devices(_)));
    let choice = if watches_disks { Choice::Devices(Vec::new()) } else { named.unwrap_or(Choice::Largest) };
    if let Some(flag) = request_flags.first().filter(|_| !watches_disks) {
        return usage(&format!(
            "{flag} is only for the block layer, live, with no file, --pid or filter of sessions. Leave it out"
        ));
    } else if is_live && (filter.from.is_some() || filter.to.is_some() || matches!(choice, Choice::Series(_)))
    {
        return usage("--from, --to and --series need a file. Name one, or leave them out");
    } else if watches_disks && interval.is_some_and(|it| it < Duration::from_millis(100)) {
        return usage("--interval is too short. Give 100ms or more");
    }

    let inputs = Inputs::if_any(&files, &mut filter)?;
    let mut painter = Painter::new(format, output, scales, request_flags);
    let scrolls = is_live && painter.shows_frames;
    let mut fold = Fold::for_heat_map(
        filter,
        HeatOptions { choice: choice.clone(), width, most_columns: MOST_COLUMNS, scrolls },
    );
    let interrupt = Interrupt::catch(&[])?;
    let mut feed = if let Some(mut inputs) = inputs {
        inputs.latency = Some(reading.options(width));
        Feed::of_files(inputs, Some(Box::new(fold.focus())))
    } else if watches_disks {
        Feed::of_disks(requests.options(SECOND)?, interval.unwrap_or(Duration::from_secs(1)), duration)
    } else {
        Feed::of_server(recording(live, &choice), matches!(choice, Choice::SystemCalls(_)))
    };
    let outcome = loop {
        match feed.next(interrupt.came() || painter.is_closed()) {
            Some(News::Attached(target)) => {
                say(format_args!("waitscope: attached to {target}. Tracing {}.", live::how_long(duration)))
            }
            Some(News::Records(records)) => records.into_iter().for_each(|record| fold.add(record)),
            Some(News::EndOfFile) => fold.next_input(),
            Some(News::Pause) => fold.heat_map().map_or(Ok(()), |map| painter.progress(map, &interrupt))?,
            Some(News::Warning(warning)) if painter.warnings.len() < MOST_WARNINGS => {
                painter.warnings.push(warning)
            }
            Some(News::Ended(outcome)) => break outcome?,
            _ => {}
        }
        if fold.has_failed() {
            break Outcome::Failed;
        }
    };
    if !painter.is_closed() {
        let refusal = |error| match error {
            Error::NoMatch { flag, value, choices } if is_live => {
                Usage(format!("while it traced, nothing ended that {flag} \"{value}\" names. {choices}"))
                    .into()
            }
            error => view::refusal(error),
        };
        painter.finish(fold.finish_heat_map(watches_disks).map_err(refusal)?, &interrupt)?;
    }
    Ok(outcome)
}
