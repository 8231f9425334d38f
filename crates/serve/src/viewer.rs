//! Reports and comparisons. This very program makes them as a child with limits, so no file can harm the server.

use std::{
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom},
    path::Path,
    time::Instant,
};

use hyper::StatusCode;
use serde::Deserialize;
use waitscope_analysis::units;

use crate::{
    app::App,
    problem::{Answer, Problem},
    supervisor::{THIS_PROGRAM, supervised, wait_for},
};

/// What lists show of a report.
#[derive(Deserialize)]
pub struct Summary {
    pub db_time_s: Option<f64>,
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    kind: String,
    text: String,
}

impl Summary {
    /// Of several hosts, what matters first is which one is out of line.
    pub fn finding(&self) -> Option<String> {
        let first = self.findings.iter().find(|it| it.kind == "host").or(self.findings.first());
        first.map(|it| units::shortened(&it.text, 400))
    }
}

fn complaint(mut errors: File) -> Answer<Option<String>> {
    let mut end = Vec::new();
    errors.seek(SeekFrom::Start(errors.metadata()?.len().saturating_sub(4096)))?;
    errors.read_to_end(&mut end)?;
    let ours =
        |line: &str| line.strip_prefix("waitscope: ").or(line.strip_prefix("error: ")).map(str::to_owned);
    Ok(String::from_utf8_lossy(&end).lines().rev().find_map(ours))
}

/// The output of `waitscope ARGUMENTS`, run in `folder`.
pub fn view(app: &App, folder: &Path, arguments: &[String]) -> Answer<File> {
    let (limits, _pass) = (&app.settings.limits, app.reports.enter()?);
    let (mut output, errors) =
        (tempfile::tempfile_in(app.data.scratch())?, tempfile::tempfile_in(app.data.scratch())?);
    let mut command = supervised(THIS_PROGRAM, Some(limits.report_memory));
    command
        .args(arguments)
        .current_dir(folder)
        .env("NO_COLOR", "1")
        .stdout(output.try_clone()?)
        .stderr(errors.try_clone()?);
    let began = Instant::now();
    let ending = wait_for(command.spawn()?, || (began.elapsed() > limits.report_time).then_some(()))?;
    let over = |limit: String, flag| {
        format!("reading it takes more than {limit}. Use a part of it, or have the server's {flag} raised")
    };
    let refusal = match ending.map(|status| status.code()) {
        Ok(Some(0)) => return Ok(output.rewind().map(|()| output)?),
        Ok(Some(1 | 2)) => complaint(errors)?.unwrap_or_else(|| "it cannot be read".to_owned()),
        Ok(Some(101)) => "waitscope failed on it, which is a bug. `waitscope report` shows where".to_owned(),
        Ok(_) => over(format!("{} of memory", units::bytes(limits.report_memory as f64)), "--report-memory"),
        Err(()) => over(units::seconds(limits.report_time.as_secs_f64()), "--report-timeout"),
    };
    Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, refusal))
}

pub fn summarise(app: &App, folder: &Path, paths: &[String]) -> Answer<Summary> {
    let arguments = [&["report", "--format=json", "--"].map(str::to_owned), paths].concat();
    Ok(serde_json::from_reader(BufReader::new(view(app, folder, &arguments)?))?)
}
