//! `report --verify`, which checks a live capture against a 10046 trace.

use std::{
    path::{Path, PathBuf},
    sync::mpsc::sync_channel,
    thread,
};

use anyhow::{Result, anyhow};
use waitscope_analysis::{
    Filter, SessionSpec,
    verify::{Comparison, TraceSurvey, Unverifiable, Verification},
};
use waitscope_import::{Cause, Error, Resolution};
use waitscope_model::Record;

use crate::{
    exit::{Outcome, Usage},
    inputs::{Inputs, Piece},
    output::Output,
    view::{self, PlainFormat},
};

/// How far the reading of the trace may be ahead.
const RECORDS_UNDER_WAY: usize = 4096;

pub fn run(
    files: &[PathBuf],
    trace: &Path,
    filter: Filter,
    format: PlainFormat,
    output: &Output,
) -> Result<Outcome> {
    let wrong = |message: String| Err(Usage(message).into());
    if let Some(flag) = (Filter { sessions: Vec::new(), ..filter.clone() }).arguments().first() {
        return wrong(format!(
            "{flag} cannot be used with --verify, which compares all of a session. Leave it out"
        ));
    }
    let ([capture], [] | [_]) = (files, &filter.sessions[..]) else {
        return wrong("--verify compares one session of one capture. Name only one of each".to_owned());
    };
    let is_no_file = |path: &&Path| *path == Path::new("-") || path.metadata().is_ok_and(|it| !it.is_file());
    if let Some(path) = [capture.as_path(), trace].into_iter().find(is_no_file) {
        let path = path.display();
        return wrong(format!(
            "{path} is no file, and --verify reads each of its two files twice. Name a file"
        ));
    }
    let result = compare(capture, trace, filter.sessions.first().copied())?;
    output.write(|out| match format {
        PlainFormat::Text => waitscope_render::verification(&result, view::has_color(output), out),
        PlainFormat::Json => waitscope_render::json(&result, out),
    })?;
    Ok(if result.agrees { Outcome::Done } else { Outcome::CheckFailed })
}

fn compare(capture: &Path, trace: &Path, session: Option<SessionSpec>) -> Result<Verification> {
    let refusal = |cause: Unverifiable| {
        let message = format!("cannot verify {} against {}: {cause}", capture.display(), trace.display());
        if cause.is_usage() { Usage(message).into() } else { anyhow!(message) }
    };
    let mut survey = TraceSurvey::new(session);
    read(trace, true, |record| survey.add(&record)).map_err(|error| match error.downcast_ref() {
        Some(Error { cause: Cause::Unrecognised { looks_like }, .. }) => {
            refusal(Unverifiable::NotATrace(looks_like.unwrap_or("of no known format").to_owned()))
        }
        _ => error,
    })?;
    let mut survey = survey.finish().map_err(refusal)?;
    read(capture, true, |record| survey.add(&record))?;
    let plan = survey.finish().map_err(refusal)?;

    thread::scope(|scope| {
        let (sender, traced) = sync_channel(RECORDS_UNDER_WAY);
        // Nobody takes the records once the capture has failed.
        let reader = scope.spawn(move || read(trace, false, |record| _ = sender.send(record)));
        let mut comparison = Comparison::new(plan, traced.into_iter());
        read(capture, true, |record| comparison.add(&record))?;
        let result = comparison.finish();
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        result.map_err(refusal)
    })
}

fn read(path: &Path, shows_progress: bool, mut take: impl FnMut(Record) + Send) -> Result<()> {
    let mut inputs = Inputs::find(&[path.to_owned()])?;
    (inputs.single_waits, inputs.shows_progress) = (true, shows_progress);
    inputs.read(Resolution::Finest, None, false, |piece| {
        if let Piece::Record(record) = piece {
            take(record);
        }
    })
}
