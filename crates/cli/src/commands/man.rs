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
    let mut program = program.disable_help_subcommand(true);
    program.build();
    let written = fs::create_dir_all(&folder).and_then(|()| write_pages(&program, &folder));
    let folder = folder.display();
    let count = written.map_err(|error| {
        anyhow!("cannot write to {folder}: {error}. Choose a folder that you can write to")
    })?;
    say(format_args!("waitscope: wrote {count} pages to {folder}"));
    Ok(Outcome::Done)
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<usize> {
    let source = concat!("waitscope ", env!("CARGO_PKG_VERSION"));
    // With no date, the words after it would each move up a place in the title.
    let man = Man::new(command.clone().after_help(None)).date("\"\"").source(source);
    let mut page = Vec::new();
    man.render(&mut page)?;
    command.get_after_help().map(|text| write_ending(&text.to_string(), &mut page)).transpose()?;
    fs::write(folder.join(man.get_filename()), page)?;
    let mut inner = command.get_subcommands().filter(|inner| !inner.is_hide_set());
    inner.try_fold(1, |count, inner| Ok(count + write_pages(inner, folder)?))
}

/// The library would run the examples together into one paragraph.
fn write_ending(text: &str, page: &mut dyn Write) -> io::Result<()> {
    let (heading, text) = match text.split_once(":\n") {
        Some(("Example" | "Examples", examples)) => ("EXAMPLES", examples),
        _ => ("NOTES", text),
    };
    let mut roff = Roff::new();
    roff.control("SH", [heading]);
    for line in text.lines() {
        roff.text([roman(line.trim())]).control("br", []);
    }
    roff.to_writer(page)
}
