//! `waitscope doctor`

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, bail, ensure};
use clap::Args;
use waitscope_analysis::checks::{ExplainedLog, Status};
use waitscope_doctor::{Error, Explainer, LOGIN_CHECK, Request};
use waitscope_host::Host;
use waitscope_import::Cause;
use waitscope_render::checks;

use crate::{
    exit::{Outcome, Usage, say},
    inputs,
    output::Output,
    view::{self, PlainFormat},
};

/// A smaller log is read before anyone could look at a progress bar.
const LARGE_LOG: u64 = 32 << 20;

/// Check this host and its databases, or explain the errors in a log
///
/// Checks whether the host can be traced, its clock, mitigations, memory and limits, the causes of ORA-27140, and
/// Oracle's and MariaDB's keys. It changes nothing and opens no file of keys. Without root it checks what it can, and
/// lists the rest. Exits 3 if it finds a problem.
///
/// Oracle's checks have not yet been run on a real Oracle Database.
#[derive(Args)]
#[command(after_help = "Examples:
  sudo waitscope doctor
  sudo waitscope doctor --pid 4711 --connect '/ as sysdba'
  sudo waitscope doctor --connect mariadb://root@localhost --format json
  waitscope doctor --explain alert_ORCL.log
  waitscope doctor --explain -")]
pub struct Arguments {
    /// Check the host, and only the server that this process is part of
    #[arg(long)]
    pid: Option<u32>,
    /// Log in to ask about keys, as in "/ as sysdba" or mariadb://USER@HOST
    #[arg(long, value_name = "LOGIN")]
    connect: Option<String>,
    /// The ASM devices [default: those that Oracle has open, and those in the usual places]
    #[arg(long, value_name = "PATH", num_args = 1..)]
    asm_disk: Vec<PathBuf>,
    /// Check nothing, and explain the errors in a pasted stack, an alert log or MariaDB's log; - is standard input
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["pid", "connect", "asm_disk"])]
    explain: Vec<PathBuf>,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<PlainFormat>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { pid, connect, asm_disk, explain, format, output } = arguments;
    let output = Output::new(output.as_deref())?;
    let is_json = format.unwrap_or_else(|| view::suiting(&output)) == PlainFormat::Json;
    let color = view::has_color(&output);
    if !explain.is_empty() {
        let log = read(&explain)?;
        log.warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
        output.write(|out| {
            if is_json { waitscope_render::json(&log, out) } else { checks::explanations(&log, color, out) }
        })?;
        return Ok(Outcome::Done);
    }

    let asm_disks = asm_disk.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
    let checkup = waitscope_doctor::examine(&Host::local(), &Request { pid, connect, asm_disks });
    let checkup = checkup.map_err(|error| match error {
        Error::Usage(message) => Usage(message).into(),
        other => anyhow!(other),
    })?;
    output.write(|out| {
        if is_json { waitscope_render::json(&checkup, out) } else { checks::checkup(&checkup, color, out) }
    })?;
    let failed_login = checkup.checks.iter().find(|check| check.id == LOGIN_CHECK);
    failed_login.inspect(|check| say(format_args!("waitscope: {}", check.found)));
    Ok(match (checkup.with(Status::Problem).next(), failed_login) {
        (Some(_), _) => Outcome::CheckFailed,
        (None, Some(_)) => Outcome::Failed,
        (None, None) => Outcome::Done,
    })
}

fn read(paths: &[PathBuf]) -> Result<ExplainedLog> {
    let (mut explainer, mut warnings) = (Explainer::default(), Vec::new());
    for path in paths {
        let (name, file) = open(path)?;
        let size = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
        let bar = size
            .filter(|&size| size > LARGE_LOG)
            .map_or_else(indicatif::ProgressBar::hidden, inputs::new_bar);
        let unpacked = waitscope_import::unpack(
            &mut bar.wrap_read(&file),
            size.map(|_| &file),
            &name,
            &mut |input, name| {
                explainer.begin_file(name);
                match waitscope_import::plain_lines(input, &mut |line| explainer.line(line)) {
                    Ok(true) => Ok(()),
                    Ok(false) | Err(Cause::LineTooLong) => {
                        bail!(
                            "cannot read {name}: it is not text. Give an alert log, its log.xml, or a pasted error"
                        )
                    }
                    Err(cause) => bail!("cannot read {name}: {cause}"),
                }
            },
        );
        bar.finish_and_clear();
        warnings.extend(unpacked?);
    }
    let log = explainer.finish(warnings);
    ensure!(log.lines > 0, "there is nothing to explain: the input is empty. Give a log, or paste an error");
    Ok(log)
}

fn open(path: &Path) -> Result<(String, File)> {
    if path == Path::new("-") {
        if io::stdin().is_terminal() {
            say("waitscope: paste the errors, and end them with Ctrl-D.");
        }
        return Ok(("standard input".to_owned(), io::stdin().as_fd().try_clone_to_owned()?.into()));
    }
    let name = path.display().to_string();
    ensure!(!path.is_dir(), "cannot read {name}: it is a folder. Name the logs in it, such as alert_*.log");
    ensure!(
        path.exists() || !name.to_uppercase().starts_with("ORA-"),
        "cannot read {name}: there is no such file. To explain an error, give - and paste it"
    );
    let file = File::open(path)
        .map_err(|error| anyhow!("cannot read {name}: {error}. Check its name, and who may read it"))?;
    Ok((name, file))
}
