//! `waitscope decode`

use std::{
    io::{self, IsTerminal},
    ops::{ControlFlow, RangeInclusive},
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Result, anyhow};
use clap::{
    Args, ValueEnum,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
};
use waitscope_analysis::census::Census;
use waitscope_import::blocks::{self, FORMATS, Forced, Form, Format, Medium, Options};
use waitscope_model::block::Block;
use waitscope_render::BlockWriter;

use crate::{
    exit::{Outcome, Usage, say},
    inputs,
    output::{Output, Stream},
    values,
    view::{self, PlainFormat},
};

/// Decode a data block, or count a datafile's blocks: are they encrypted, intact or torn?
///
/// Reads Oracle's blocks, PostgreSQL's pages and InnoDB's pages from a datafile, a device, a raw dump, or hex text as
/// gdb, Oracle, xxd, hexdump, od and psql print it. It only ever reads. Exits with 3 if a block is torn or corrupt.
#[derive(Args)]
#[command(after_help = "Examples:
  waitscope decode users01.dbf                 is this datafile really encrypted?
  waitscope decode base/5/16384 --block 7
  waitscope decode gdb.txt
  psql -Atc \"select get_raw_page('t', 7)\" | waitscope decode -")]
pub struct Arguments {
    /// A datafile, a device, a dump or hex text; - is standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The blocks to show, such as 907, 10-20 or 10- [default: count them all, or show a dump's]
    #[arg(short, long, value_name = "N[-M]", value_parser = range)]
    block: Option<RangeInclusive<u64>>,
    /// Only count the blocks
    #[arg(long)]
    summary: bool,
    /// How to show it [default: text, or what the output's name ends in]
    #[arg(long, value_enum)]
    format: Option<PlainFormat>,
    /// Write to this file, which must not exist yet
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten, next_help_heading = "In place of recognition")]
    given: Given,
}

#[derive(Args)]
struct Given {
    /// Whose blocks these are
    #[arg(long, value_parser = engine(), ignore_case = true)]
    engine: Option<&'static dyn Format>,
    /// Such as 8k or 8192
    #[arg(long, value_name = "SIZE", value_parser = size)]
    block_size: Option<usize>,
    /// The number of the input's first block, on which PostgreSQL's checksums depend
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32))]
    first_block: Option<u32>,
    /// Whether the input is the bytes themselves, or text that spells them
    #[arg(long, value_enum)]
    input: Option<Input>,
    /// Where the bytes were. In memory, PostgreSQL's and InnoDB's checksums may be out of date
    #[arg(long, value_enum)]
    origin: Option<Origin>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Input {
    Raw,
    Hex,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Origin {
    Disk,
    Memory,
}

fn engine() -> impl TypedValueParser<Value = &'static dyn Format> {
    let values = FORMATS.iter().map(|it| PossibleValue::new(it.spellings()[0]).aliases(&it.spellings()[1..]));
    PossibleValuesParser::new(values).try_map(|name| {
        let found = FORMATS.iter().find(|it| it.spellings().contains(&name.to_lowercase().as_str()));
        found.copied().ok_or("no such engine")
    })
}

fn range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let number = |text: &str| text.parse::<u32>().ok().map(u64::from);
    let (from, to) = text.split_once('-').unwrap_or((text, text));
    let ends = number(from).zip(if to.is_empty() { Some(u64::MAX) } else { number(to) });
    let range = ends.map(|(from, to)| from..=to).filter(|range| !range.is_empty());
    range.ok_or("give a block's number, or a range such as 10-20 or 10-")
}

fn size(text: &str) -> Result<usize, &'static str> {
    let size = values::bytes(text).and_then(|size| usize::try_from(size).ok());
    size.filter(|size| FORMATS.iter().any(|it| it.sizes().contains(size)))
        .ok_or("give a power of two from 1k to 64k")
}

impl Given {
    fn options(self) -> Result<Options, Usage> {
        if let Some((engine, size)) =
            self.engine.zip(self.block_size).filter(|(it, size)| !it.sizes().contains(size))
        {
            return Err(Usage(format!(
                "{} has no blocks of {size} bytes. Leave out --block-size",
                engine.name()
            )));
        }
        Ok(Options {
            forced: Forced { format: self.engine, size: self.block_size },
            form: self.input.map(|input| if input == Input::Raw { Form::Raw } else { Form::Hex }),
            medium: self
                .origin
                .map(|origin| if origin == Origin::Disk { Medium::Disk } else { Medium::Memory }),
            first_block: self.first_block.map(u64::from),
            ..Options::default()
        })
    }
}

pub fn run(arguments: Arguments) -> Result<Outcome> {
    let Arguments { file, block, summary, format, output, given } = arguments;
    let is_piped = file == Path::new("-");
    if is_piped && io::stdin().is_terminal() {
        say("waitscope: paste the dump, and end it with Ctrl-D.");
    }
    let options = Options { blocks: block, only_checks: summary, ..given.options()? };
    let output = Output::new(output.as_deref())?;
    let is_json = format.unwrap_or_else(|| view::suiting(&output)) == PlainFormat::Json;
    let mut writer = BlockWriter::new(is_json, view::has_color(&output));
    let (mut stream, mut census, mut written) = (Stream::new(output), Census::default(), Ok(()));
    let (started, mut bar) = (Instant::now(), None);

    let mut take = |block: Block| {
        if block.sections.is_some() {
            let mut text = Vec::new();
            written = writer.block(&block, &mut text).map_err(Into::into).and_then(|()| stream.send(&text));
        } else if block.offset.is_multiple_of(1 << 20) && started.elapsed() > inputs::PATIENCE {
            let size = || file.metadata().map_or(0, |it| it.len());
            bar.get_or_insert_with(|| inputs::new_bar(size())).set_position(block.offset);
        }
        census.add(block);
        if written.is_ok() && !stream.is_closed { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let read = blocks::read(&file, &options, &mut take);
    bar.inspect(|bar| bar.finish_and_clear());
    written?;
    let name = if is_piped { "standard input".into() } else { file.to_string_lossy() };
    let warnings = read.map_err(|error| anyhow!("cannot decode {name}: {error}"))?;
    warnings.iter().for_each(|warning| say(format_args!("warning: {warning}")));

    let (summary, mut text) = (census.finish(), Vec::new());
    writer.finish(&summary, &warnings, &mut text)?;
    stream.send(&text)?;
    Ok(if summary.damaged.is_empty() { Outcome::Done } else { Outcome::CheckFailed })
}
