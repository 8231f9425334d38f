//! `waitscope man`

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use clap::{Args, Command};
use clap_mangen::{
    Man,
    roff::{Roff, roman},
};

use crate::exit::{Outcome, say};

/// Write a man page for the program and for each command
///
/// The .deb and the .rpm install these. Earlier pages of waitscope's in the folder are replaced.
#[derive(Args)]
#[command(after_help = "Example:\n  waitscope man ~/.local/share/man/man1\n  man waitscope-record")]
pub struct Arguments {
    /// Where to write them; it is made if it is missing
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments, program: Command) -> Result<Outcome> {
    let mut program = with_all_help(program).disable_help_subcommand(true);
    program.build();
    let written = fs::create_dir_all(&folder).and_then(|()| write_pages(&program, &folder));
    let folder = folder.display();
    let count = written.map_err(|error| {
        anyhow!("cannot write to {folder}: {error}. Choose a folder that you can write to")
    })?;
    say(format_args!("waitscope: wrote {count} pages to {folder}"));
    Ok(Outcome::Done)
}

/// The library would not describe a flag that only `--help` shows.
fn with_all_help(command: Command) -> Command {
    command.mut_args(|flag| flag.hide_short_help(false)).mut_subcommands(with_all_help)
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<usize> {
    let source = concat!("waitscope ", env!("CARGO_PKG_VERSION"));
    // With no date, the words after it would each move up a place in the title.
    let man = Man::new(command.clone()).date("\"\"").source(source);
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    // Flags must not be hyphenated or spread out.
    page.write_all(b".nh\n.ad l\n")?;
    man.render_name_section(&mut page)?;
    let usage = command.clone().render_usage().to_string();
    write_lines("SYNOPSIS", usage.trim_start_matches("Usage:"), &mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    if let Some(text) = command.get_after_help().map(ToString::to_string) {
        match text.split_once(":\n") {
            Some(("Example" | "Examples", examples)) => write_lines("EXAMPLES", examples, &mut page)?,
            _ => write_lines("NOTES", &text, &mut page)?,
        }
    }
    fs::write(folder.join(man.get_filename()), page)?;
    let mut inner = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    inner.try_fold(1, |count, inner| Ok(count + write_pages(inner, folder)?))
}

/// The library would run them together into one paragraph.
fn write_lines(heading: &str, text: &str, page: &mut dyn Write) -> io::Result<()> {
    let mut roff = Roff::new();
    roff.control("SH", [heading]);
    for line in text.lines() {
        roff.text([roman(line.trim())]).control("br", []);
    }
    roff.to_writer(page)
}
