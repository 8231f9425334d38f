//! `waitscope guard`

mod check;
mod live;
mod log;
mod summary;

use std::{os::unix::fs::PermissionsExt, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{Args, ValueEnum};
use jiff::Timestamp;
use waitscope_guard::{Rules, RulesError};

use crate::{
    exit::{Outcome, say},
    values,
    view::StreamFormat,
};

/// Block or rewrite SQL in a running PostgreSQL or Oracle, in an emergency
///
/// It only logs what matches until --enforce is given. Then it stops a matching session for a moment, as a debugger
/// would, and gives it another text. The database vendors do not support this, and it is no security boundary.
/// SIGHUP reads the rules again. It has not yet been run on a real Oracle Database.
#[derive(Args)]
#[command(after_help = r#"A rule:
  [[rule]]
  name = "cap-the-report"
  exact = "select * from orders"    # or contains, regex, or statement with an id from `report`
  action = "rewrite"                # or block, or log
  to = "$0 limit 1000"              # $0 is what matched, and $1 a regex's first group
  expires = "2h"                    # optional, as are user, database, application and ignore_case

Examples:
  waitscope guard --rules rules.toml --check 'select * from orders'
  waitscope guard --rules rules.toml --check slow.wsc
  sudo waitscope guard --rules rules.toml
  sudo waitscope guard --rules rules.toml --enforce"#)]
pub struct Arguments {
    /// The rules, in TOML
    #[arg(long, value_name = "FILE")]
    rules: PathBuf,
    /// The server's main process, or one session's [default: the only server that is running]
    #[arg(long)]
    pid: Option<u32>,
    /// Really block and rewrite
    #[arg(long)]
    enforce: bool,
    /// Add a line of JSON for each match to this file
    #[arg(long, value_name = "FILE", default_value = "waitscope-guard.jsonl")]
    audit: PathBuf,
    /// Keep the statements' literals and comments, unless they may hold a password
    #[arg(long)]
    literals: bool,
    /// A statement runs unchanged if the guard has not decided within this time
    #[arg(long, value_name = "TIME", default_value = "500ms", value_parser = deadline)]
    deadline: Duration,
    /// Stop after this long [default: until Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    /// How to show the matches and the totals
    #[arg(long, value_enum, default_value = "text")]
    format: StreamFormat,
    #[command(flatten)]
    trial: Trial,
}

#[derive(Args)]
#[command(next_help_heading = "Trying rules out, with no server and no root")]
struct Trial {
    /// Show what would match in this SQL, or in a capture, a trace or a file of SQL; - is standard input
    #[arg(long, value_name = "SQL|FILE", allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["pid", "enforce", "audit", "deadline", "duration"])]
    check: Option<String>,
    /// Whose SQL it is [default: the capture's, or postgresql]
    #[arg(long, value_enum, ignore_case = true, requires = "check")]
    engine: Option<Engine>,
    /// As if this user had sent it [default: whichever a rule is limited to]
    #[arg(long, value_name = "NAME", requires = "check")]
    user: Option<String>,
    /// As if it were sent to this database
    #[arg(long, value_name = "NAME", requires = "check")]
    database: Option<String>,
    /// As if this application had sent it
    #[arg(long, value_name = "NAME", requires = "check")]
    application: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Engine {
    #[value(alias = "postgres")]
    Postgresql,
    Oracle,
    #[value(hide = true)]
    Mariadb,
}

fn deadline(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(50)..=Duration::from_secs(60);
    Some(values::time_with_unit(text)?)
        .filter(|it| allowed.contains(it))
        .ok_or("give from 50ms to 60s".to_owned())
}

/// With the warnings about them.
fn read_rules(path: &std::path::Path) -> Result<(Rules, Vec<String>), RulesError> {
    let now = Timestamp::now();
    let rules = Rules::read(path, now)?;
    let mut warnings = rules.doubts(now);
    if path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o002 != 0) {
        warnings.push(format!(
            "Every user may change {}, and so the server's statements. Run chmod o-w on it.",
            path.display()
        ));
    }
    Ok((rules, warnings))
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let (rules, warnings) = read_rules(&arguments.rules)?;
    warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));
    match &arguments.trial.check {
        Some(subject) => check::run(&rules, subject, &arguments),
        None => live::run(rules, &arguments),
    }
}

pub fn run_editor() -> Result<Outcome> {
    waitscope_guard::editor::serve()?;
    Ok(Outcome::Done)
}
