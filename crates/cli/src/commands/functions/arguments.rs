//! The command line of `waitscope functions`.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use waitscope_model::FunctionPattern;
use waitscope_recorder::functions::{Dumped, ForFunctions, Shown};

use crate::{values, view::PlainFormat};

/// Show the calls of a running program's functions as a tree, with arguments, results and durations
///
/// With --pid it needs root, and runs for --duration, or until Ctrl-C or SIGTERM. Each traced call is slowed
/// by 2 to 30 µs, so choose one session where you can. Without --pid, the first word is a file of Intel Pin's
/// debugtrace output; - is standard input.
#[derive(Args)]
#[command(override_usage = "waitscope functions --pid <PID> [OPTIONS] [FUNCTION]...
       waitscope functions <FILE> [OPTIONS] [FUNCTION]...")]
#[command(after_help = "Places, for --show and --dump:
  arg1 to arg6, ret   an integer or pointer argument, or the result
  PLACE@N             the field at offset N of what PLACE points to
  PLACE+N, PLACE-N    that many bytes further

Examples:
  sudo waitscope functions --pid 4242 --under PortalRun --depth 3 --except 'libc:*'
  sudo waitscope functions --pid 4242 pg_parse_query --show arg1:str
  sudo waitscope functions --pid 4242 'libcrypto:EVP_Decrypt*' --summary --duration 10s
  sudo waitscope functions --pid 4242 EVP_DecryptUpdate --dump arg4:arg5,arg2:arg5 --dump-to blocks
  waitscope functions debugtrace.out --under kcbz_encdec_tbsblk --depth 2")]
pub struct Arguments {
    /// Names or globs, each perhaps after its library, as in libssl:SSL_read*
    #[arg(value_name = "FUNCTION")]
    pub words: Vec<PathBuf>,
    /// A process with its threads, or a server's main process with all the others
    #[arg(long)]
    pub pid: Option<u32>,
    /// Show only this function, and the calls beneath it
    #[arg(long, value_name = "FUNCTION", value_parser = pattern)]
    pub under: Vec<FunctionPattern>,
    /// Leave this function out, wherever a glob or --under finds it
    #[arg(long, value_name = "FUNCTION", value_parser = pattern)]
    pub except: Vec<FunctionPattern>,
    /// Show callees to so many levels [default: 2, or all in a file; none if functions are named]
    #[arg(long, value_name = "N")]
    pub depth: Option<u32>,
    /// Print only the sums for each function
    #[arg(long, conflicts_with_all = ["show", "dump"])]
    pub summary: bool,
    /// Stop after so many calls, or with 0, never [default: 100000, or 1000 with --dump; none for --summary or a
    /// file as text]
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    pub format: Option<PlainFormat>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Values to show, as hex, int, long, str, i8 to i64 or u8 to u64 [default: arg1,arg2,arg3,ret]
    #[arg(long, value_name = "[FUNCTION=]PLACE[:FORMAT],…", requires = "pid", help_heading = "Live")]
    pub show: Vec<ForFunctions<Shown>>,
    /// Memory to show on entry and on return: up to 64k bytes, or as many as an argument says
    #[arg(long, value_name = "[FUNCTION=]PLACE:BYTES,…", requires = "pid", help_heading = "Live")]
    pub dump: Vec<ForFunctions<Dumped>>,
    /// Write each dump's bytes to a file in this folder, which must be new or empty
    #[arg(long, value_name = "FOLDER", requires = "dump", help_heading = "Live")]
    pub dump_to: Option<PathBuf>,
    /// How long to trace, such as 10s or 5m
    #[arg(long, value_name = "TIME", value_parser = values::duration, requires = "pid", help_heading = "Live")]
    pub duration: Option<Duration>,
    /// Over this share of the machine, stop and exit with 3
    #[arg(long, value_name = "PERCENT", value_parser = values::percent, default_value = "30", requires = "pid", help_heading = "Live")]
    pub max_cost: f64,
    /// Each CPU's buffer for events [default: 1M to 8M]
    #[arg(long, value_name = "SIZE", value_parser = values::buffer_size::<8>, requires = "pid")]
    #[arg(hide_short_help = true, help_heading = "Live")]
    pub buffer_size: Option<u32>,
}

fn pattern(text: &str) -> Result<FunctionPattern, std::convert::Infallible> {
    Ok(FunctionPattern::new(text))
}

impl Arguments {
    pub fn call_limit(&self, format: PlainFormat) -> Option<u64> {
        let is_unbounded = self.summary || self.pid.is_none() && format == PlainFormat::Text;
        let usual = if self.dump.is_empty() { 100_000 } else { 1000 };
        self.limit.or((!is_unbounded).then_some(usual)).filter(|&limit| limit > 0)
    }
}
