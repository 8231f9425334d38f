//! `--check`: what the rules would make of some SQL, or of the statements in a file.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::AsRawFd,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;
use nix::sys::memfd::{MFdFlags, memfd_create};
use serde::Serialize;
use waitscope_analysis::{Filter, Report, units};
use waitscope_guard::{Action, Dialect, LONGEST, Limits, Rule, Rules, decide};
use waitscope_render::{json_line, printable};

use super::{Arguments, Engine, Trial};
use crate::{
    exit::{Outcome, say},
    inputs::Inputs,
    output::Output,
    view::StreamFormat,
};

const MOST_PIPED_BYTES: u64 = 1 << 30;
const WITHOUT_LITERALS: &str = "A report's statements lack their literals and comments, so `contains`, `exact` and `regex` \
    may match otherwise on the server. Rules' users, databases and applications are not compared with the file's.";

#[derive(Serialize)]
struct Checked<'a> {
    schema: u32,
    /// How many messages, or statements of a file, were tried.
    checked: usize,
    matches: Vec<Found<'a>>,
    /// Rules that matched nothing.
    unmatched: Vec<&'a str>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Found<'a> {
    rule: &'a str,
    action: Action,
    #[serde(flatten)]
    limits: &'a Limits,
    before: String,
    after: Option<String>,
    /// These three are a file's.
    statement: Option<String>,
    executions: Option<u64>,
    seconds: Option<f64>,
}

impl<'a> Found<'a> {
    fn new(rule: &'a Rule, before: String, after: Option<String>) -> Self {
        let (statement, executions, seconds) = (None, None, None);
        Self {
            rule: &rule.name,
            action: rule.action,
            limits: &rule.limits,
            before,
            after,
            statement,
            executions,
            seconds,
        }
    }
}

enum Subject {
    Sql(Vec<u8>),
    Report(Box<Report>),
}

fn read(subject: &str) -> Result<Subject> {
    if subject == "-" {
        // It is read twice if it turns out to be SQL.
        let mut copy = File::from(memfd_create(c"input", MFdFlags::MFD_CLOEXEC)?);
        let size = io::copy(&mut io::stdin().take(MOST_PIPED_BYTES + 1), &mut copy)?;
        ensure!(size <= MOST_PIPED_BYTES, "standard input is over 1 GB. Save it, and name the file");
        return read_file(format!("/proc/self/fd/{}", copy.as_raw_fd()).into(), "standard input");
    }
    let is_a_name = !subject.contains(char::is_whitespace) && subject.contains(['.', '/']);
    match Path::new(subject).exists() {
        true => read_file(subject.into(), subject),
        false if is_a_name => {
            bail!("cannot read {subject}: there is no such file. Check its name, or give SQL in quotes")
        }
        false => Ok(Subject::Sql(subject.into())),
    }
}

fn read_file(path: PathBuf, name: &str) -> Result<Subject> {
    let mut inputs = Inputs::find(std::slice::from_ref(&path))?;
    let error = match inputs.report(Filter::default(), false, false) {
        Ok(mut report) => {
            report.warnings = inputs.warnings;
            return Ok(Subject::Report(Box::new(report)));
        }
        Err(error) => error,
    };
    let is_unknown =
        |it: &waitscope_import::Error| matches!(it.cause, waitscope_import::Cause::Unrecognised { .. });
    if !path.is_file() || !error.downcast_ref().is_some_and(is_unknown) {
        return Err(anyhow!(error.to_string().replace(&*path.to_string_lossy(), name)));
    }
    let mut bytes = Vec::new();
    File::open(&path)?.take(LONGEST as u64 + 1).read_to_end(&mut bytes)?;
    let sql = waitscope_guard::decoded(&bytes);
    ensure!(
        bytes.len() <= LONGEST && !sql.contains('\0'),
        "cannot read {name}: it is no capture, trace or SQL of up to 4 MB"
    );
    Ok(Subject::Sql(sql.into()))
}

fn applies(rule: &Rule, trial: &Trial) -> bool {
    let Limits { user, database, application } = &rule.limits;
    let pairs = [(user, &trial.user), (database, &trial.database), (application, &trial.application)];
    pairs.iter().all(|(limit, given)| limit.is_none() || given.is_none() || limit == given)
}

fn in_sql<'a>(rules: &[&'a Rule], dialect: Dialect, sql: &[u8], checked: &mut Checked<'a>) {
    let decision = decide(rules.iter().copied(), dialect, sql, None);
    if let Some(Err(reason)) = decision.rewritten {
        checked.warnings.push(format!("It would run unchanged, since {reason}."));
    }
    checked.checked += 1;
    checked.matches.extend(decision.matches.into_iter().map(|it| Found::new(it.rule, it.before, it.after)));
}

fn in_report<'a>(rules: &[&'a Rule], dialect: Dialect, report: Report, checked: &mut Checked<'a>) {
    checked.warnings.extend(report.warnings);
    checked.warnings.extend(rules.iter().any(|it| it.reads_raw_text()).then(|| WITHOUT_LITERALS.to_owned()));
    for statement in report.statements.into_iter().filter(|it| !it.placeholder) {
        let (text, id) =
            (statement.example.unwrap_or(statement.text), u64::from_str_radix(&statement.id, 16).ok());
        let matches = decide(rules.iter().copied(), dialect, text.as_bytes(), id).matches;
        if !matches.is_empty() && !statement.callers.is_empty() && dialect == Dialect::Postgres {
            checked
                .warnings
                .push(format!("{} ran within a procedure, where guard does not see it.", statement.id));
        }
        checked.checked += 1;
        checked.matches.extend(matches.into_iter().map(|it| Found {
            statement: Some(statement.id.clone()),
            executions: statement.executions,
            seconds: Some(statement.seconds.as_f64()),
            ..Found::new(it.rule, it.before, it.after)
        }));
    }
}

fn dialect_of(report: &Report) -> Result<Dialect> {
    match report.sources.first().map(|source| source.engine.as_str()) {
        Some("PostgreSQL") => Ok(Dialect::Postgres),
        Some(engine) if engine.starts_with("Oracle") => Ok(Dialect::Oracle),
        other => {
            bail!("guard is for PostgreSQL and Oracle, and this file is of {}", other.unwrap_or("no server"))
        }
    }
}

pub fn run(rules: &Rules, subject: &str, arguments: &Arguments) -> Result<Outcome> {
    let trial = &arguments.trial;
    let chosen: Vec<_> = rules.in_force(Timestamp::now()).filter(|rule| applies(rule, trial)).collect();
    let named = match trial.engine {
        Some(Engine::Mariadb) => {
            bail!("guard is for PostgreSQL and Oracle. MariaDB is a threaded server, and is refused")
        }
        Some(Engine::Oracle) => Some(Dialect::Oracle),
        Some(Engine::Postgresql) => Some(Dialect::Postgres),
        None => None,
    };
    let mut checked =
        Checked { schema: 1, checked: 0, matches: Vec::new(), unmatched: Vec::new(), warnings: Vec::new() };
    match read(subject)? {
        Subject::Sql(sql) => in_sql(&chosen, named.unwrap_or(Dialect::Postgres), &sql, &mut checked),
        Subject::Report(report) => {
            in_report(&chosen, named.map_or_else(|| dialect_of(&report), Ok)?, *report, &mut checked)
        }
    }
    let names = rules.0.iter().map(|rule| rule.name.as_str());
    checked.unmatched = names.filter(|name| checked.matches.iter().all(|it| it.rule != *name)).collect();
    checked.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    Output::Standard.write(|out| match arguments.format {
        StreamFormat::Text => text(&checked, out),
        StreamFormat::Json => waitscope_render::json(&checked, out),
        StreamFormat::Jsonl => {
            let mut lines = String::new();
            checked.matches.iter().for_each(|found| json_line(found, &mut lines));
            out.write_all(lines.as_bytes())
        }
    })?;
    Ok(Outcome::Done)
}

fn text(checked: &Checked, out: &mut dyn Write) -> io::Result<()> {
    let shown = |sql: &str| sql.lines().map(printable).collect::<Vec<_>>().join("\n          ");
    for found in &checked.matches {
        let Limits { user, database, application } = found.limits;
        let limits = [("user", user), ("database", database), ("application", application)];
        let only = limits
            .iter()
            .filter_map(|(what, name)| Some(format!(", for the {what} {}", printable(name.as_ref()?))));
        writeln!(out, "{}: would {}{}", found.rule, found.action.name(), only.collect::<String>())?;
        if let Some((id, seconds)) = found.statement.as_ref().zip(found.seconds) {
            let times =
                found.executions.map(|count| format!(" in {}", units::plural(count as usize, "execution")));
            writeln!(out, "  id      {id}, with {}{}", units::seconds(seconds), times.unwrap_or_default())?;
        }
        writeln!(out, "  before  {}", shown(&found.before))?;
        found.after.as_ref().map_or(Ok(()), |after| writeln!(out, "  after   {}", shown(after)))?;
    }
    match &checked.unmatched[..] {
        _ if checked.matches.is_empty() => writeln!(out, "No rule matches."),
        [] => Ok(()),
        names => writeln!(out, "No match for {}.", names.join(", ")),
    }
}
