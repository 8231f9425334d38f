//! Arguments and wiring. Each command has a file under `commands`.

mod commands;
#[cfg(test)]
mod conventions;
mod disk_filters;
mod exit;
mod feed;
mod filters;
mod inputs;
mod live;
#[cfg(test)]
mod manual;
mod output;
mod rotated;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
mod static_names;
mod tkprof;
mod values;
mod verify;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{cpu, demo, diff, disk, doctor, heatmap, lab, net, record, report, snap, top, trace};

/// Shows where a database's time went, and why.
#[derive(Parser)]
#[command(name = "waitscope", version, max_term_width = 100)]
#[command(
    after_help = "Exit codes: 0 done, 1 failed, 2 wrong usage, 3 a check found a problem, such as a recording over its cost limit."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Arguments),
    Record(Box<record::Arguments>),
    Report(report::Arguments),
    Top(top::Arguments),
    Heatmap(Box<heatmap::Arguments>),
    Cpu(Box<cpu::Arguments>),
    Functions(Box<commands::functions::Arguments>),
    Trace(trace::Arguments),
    Disk(disk::Arguments),
    Decode(commands::decode::Arguments),
    Snap(Box<snap::Arguments>),
    Net(net::Arguments),
    Diff(Box<diff::Arguments>),
    Export(Box<commands::export::Arguments>),
    Lab(lab::Arguments),
    Doctor(Box<doctor::Arguments>),
    Guard(Box<commands::guard::Arguments>),
    #[command(name = waitscope_guard::editor::COMMAND, hide = true)]
    GuardEditor,
    Serve(Box<commands::serve::Arguments>),
    Completions(commands::completions::Arguments),
    Man(commands::man::Arguments),
}

fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    static_names::use_only_files_and_dns();
    exit::finish(match Arguments::parse().command {
        Command::Demo(arguments) => demo::run(arguments),
        Command::Record(arguments) => record::run(*arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Top(arguments) => top::run(arguments),
        Command::Heatmap(arguments) => heatmap::run(*arguments),
        Command::Cpu(arguments) => cpu::run(*arguments),
        Command::Functions(arguments) => commands::functions::run(*arguments),
        Command::Trace(arguments) => trace::run(arguments),
        Command::Disk(arguments) => disk::run(arguments),
        Command::Decode(arguments) => commands::decode::run(arguments),
        Command::Snap(arguments) => snap::run(*arguments),
        Command::Net(arguments) => net::run(arguments),
        Command::Diff(arguments) => diff::run(*arguments),
        Command::Export(arguments) => commands::export::run(*arguments),
        Command::Lab(arguments) => lab::run(arguments),
        Command::Doctor(arguments) => doctor::run(*arguments),
        Command::Guard(arguments) => commands::guard::run(*arguments),
        Command::GuardEditor => commands::guard::run_editor(),
        Command::Serve(arguments) => commands::serve::run(*arguments),
        Command::Completions(arguments) => commands::completions::run(arguments, Arguments::command()),
        Command::Man(arguments) => commands::man::run(arguments, Arguments::command()),
    })
}
