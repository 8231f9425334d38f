//! `--format tkprof`, which sums a trace by rules of its own.

use anyhow::Result;
use clap::{Args, builder::BoolishValueParser};
use waitscope_analysis::Filter;
use waitscope_import::{Cause, Resolution, TkprofSummary};
use waitscope_render::{SortKey, TkprofOptions};

use crate::{
    exit::{Usage, say},
    inputs::Inputs,
    output::Output,
};

#[derive(Args)]
#[command(next_help_heading = "With --format tkprof")]
pub struct TkprofArguments {
    /// Order statements by the sum of these figures, such as prsela,exeela,fchela
    #[arg(long, value_name = "KEYS", value_delimiter = ',')]
    sort: Vec<SortKey>,
    /// Whether to list the statements that SYS parsed [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    sys: Option<bool>,
    /// Whether equal statements make one section [default: yes]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    aggregate: Option<bool>,
    /// List only this many statements
    #[arg(long, value_name = "N")]
    print: Option<usize>,
}

impl TkprofArguments {
    pub fn refuse_any(&self) -> Result<(), Usage> {
        match self.sort.is_empty() && self.sys.or(self.aggregate).is_none() && self.print.is_none() {
            true => Ok(()),
            false => Err(Usage(
                "--sort, --sys, --aggregate and --print are tkprof's options. Add --format tkprof".to_owned(),
            )),
        }
    }

    pub fn run(self, mut inputs: Inputs, filter: Filter, redact: bool, output: &Output) -> Result<()> {
        let Filter { from, to, users, databases, statements, .. } = filter.clone();
        if let Some(flag) =
            (Filter { from, to, users, databases, statements, ..Filter::default() }).arguments().first()
        {
            let message = "cannot be used with --format tkprof, which filters by session, service, module, action and client id";
            return Err(Usage(format!("{flag} {message}. Leave it out, or choose another format")).into());
        }
        let asked = filter.arguments().join(" ");
        inputs.tkprof = Some(TkprofSummary::new(self.aggregate != Some(false), move |session| {
            filter.takes_session(Some(session), &[])
        }));
        inputs.read(Resolution::Segments, None, redact, |_| {}).map_err(|error| {
            match error.downcast_ref() {
                Some(waitscope_import::Error { cause: Cause::NotATrace(_), .. }) => {
                    Usage(error.to_string()).into()
                }
                _ => error,
            }
        })?;
        let report = inputs.tkprof.take().map(TkprofSummary::finish).unwrap_or_default();
        if !asked.is_empty() && report.sections.is_empty() {
            return Err(Usage(format!(
                "{asked} matches no call. The text format names the sessions that there are"
            ))
            .into());
        }
        inputs
            .warnings
            .iter()
            .chain(&report.warnings)
            .for_each(|warning| say(format_args!("warning: {warning}")));
        let options = TkprofOptions { sort: self.sort, sys: self.sys != Some(false), print: self.print };
        output.write(|out| waitscope_render::tkprof(&report, &options, out))
    }
}
