//! Opens a datafile, a device, a raw dump or hex text as a stream of decoded blocks.

mod error;
mod hex;
mod scan;
mod source;

use std::{
    fs::File,
    io::{self, BufReader, Read},
    ops::{ControlFlow, RangeInclusive},
    path::Path,
};

pub use error::BlockError;
use scan::{CHUNK, Scanner};
use source::{DataFile, Source, Stream};
use waitscope_engines::blocks::{Bytes, recognise};
pub use waitscope_engines::blocks::{FORMATS, Forced, Format, Medium};
use waitscope_model::block::Block;
use zip::ZipArchive;

use crate::{Cause, archive, budget::Budget, compression, importer::MAX_LAYERS, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Raw,
    Hex,
}

#[derive(Clone, Default)]
pub struct Options {
    pub forced: Forced,
    pub form: Option<Form>,
    pub medium: Option<Medium>,
    pub first_block: Option<u64>,
    /// These are taken apart. Without them, so are the blocks of a small input, and others are only checked.
    pub blocks: Option<RangeInclusive<u64>>,
    pub only_checks: bool,
}

pub type Take<'a> = dyn FnMut(Block) -> ControlFlow<()> + 'a;

/// Gives blocks to `take` until that has had enough, and then returns the warnings. `-` is standard input.
pub fn read(path: &Path, options: &Options, take: &mut Take) -> Result<Vec<String>, BlockError> {
    let mut scanner = Scanner::new(options, take);
    let budget = &Budget::for_datafile();
    let outcome = if path == Path::new("-") {
        open(&mut scanner, &mut Stream::new(io::stdin().lock()), None, 0, budget)
    } else if let Some(mut file) = DataFile::open(path)? {
        open(&mut scanner, &mut file, Some(path), 0, budget)
    } else {
        open(&mut scanner, &mut Stream::new(File::open(path)?), None, 0, budget)
    };
    budget.check().map_err(Cause::from)?;
    outcome.and_then(|()| scanner.finish())
}

/// Traces have the odd control code, in a bind value. A block may be full of text, but not in its header.
fn is_text(head: &[u8]) -> bool {
    let head = &head[..head.len().min(8192)];
    let is_control = |byte: &&u8| matches!(byte, 0..=7 | 0x0e..=0x1a | 0x1c..=0x1f);
    head.iter().take(64).filter(is_control).count() == 0
        && head.iter().filter(is_control).count() <= head.len() / 200
}

fn open(
    scanner: &mut Scanner,
    source: &mut dyn Source,
    path: Option<&Path>,
    layers: usize,
    budget: &Budget,
) -> Result<(), BlockError> {
    let head = source.read_at(0, CHUNK)?;
    if head.is_empty() {
        return Err(BlockError::Empty);
    }
    let Options { form, forced, .. } = *scanner.options;
    // A page may begin with any bytes, and so with a compressed file's.
    let is_raw = || !is_text(&head) && recognise(Bytes::new(&head, &[]), forced).is_some();
    if form == Some(Form::Raw) || form.is_none() && is_raw() {
        return scanner.raw(source, head, path);
    }
    let (packing, wide) = (compression::recognise(&head), text::wide_encoding(&head));
    let is_packed = packing.is_some() || archive::is_zip(&head);
    if !is_packed && wide.is_none() && form.is_none() && !is_text(&head) {
        return scanner.raw(source, head, path);
    }
    let whole = head.chain(BufReader::with_capacity(CHUNK, source::rest(source, head.len() as u64)));
    let mut whole: Box<dyn Read> =
        if layers == 0 { Box::new(budget.earning(whole)) } else { Box::new(whole) };
    match (packing, wide) {
        _ if is_packed && layers == MAX_LAYERS => Err(Cause::NestedTooDeeply { limit: MAX_LAYERS }.into()),
        (Some(packing), _) => unpack(scanner, (packing.open)(&mut whole), layers, budget),
        _ if is_packed => {
            let file = archive::seekable(&mut whole, None, budget)?;
            let mut zip = ZipArchive::new(BufReader::new(file)).map_err(BlockError::unpacking)?;
            budget.add_members(zip.len()).map_err(Cause::from)?;
            (0..zip.len()).try_for_each(|index| match zip.by_index(index) {
                Ok(member) if member.size() == 0 => Ok(()),
                member => unpack(scanner, member.map_err(io::Error::other), layers, budget),
            })
        }
        (_, Some(encoding)) => scanner.text(&mut text::narrowed(whole, encoding)),
        _ => scanner.text(&mut whole),
    }
}

fn unpack(
    scanner: &mut Scanner,
    inner: io::Result<impl Read>,
    layers: usize,
    budget: &Budget,
) -> Result<(), BlockError> {
    let inner = budget.spending(inner.map_err(BlockError::unpacking)?);
    match open(scanner, &mut Stream::new(inner), None, layers + 1, budget) {
        Err(BlockError::Reading { cause, .. }) if cause.raw_os_error().is_none() => {
            Err(BlockError::unpacking(cause))
        }
        outcome => outcome,
    }
}
