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

use crate::{archive, compression, text};

/// A file may be made to unpack into itself.
const MOST_LAYERS: usize = 3;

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
    if path == Path::new("-") {
        open(&mut scanner, &mut Stream::new(io::stdin().lock()), None, 0)?;
    } else if let Some(mut file) = DataFile::open(path)? {
        open(&mut scanner, &mut file, Some(path), 0)?;
    } else {
        open(&mut scanner, &mut Stream::new(File::open(path)?), None, 0)?;
    }
    scanner.finish()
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
    let mut whole = head.chain(BufReader::with_capacity(CHUNK, source::rest(source, head.len() as u64)));
    match (packing, wide) {
        _ if is_packed && layers == MOST_LAYERS => Err(BlockError::unpacking("it has too many layers")),
        (Some(packing), _) => unpack(scanner, (packing.open)(&mut whole), layers),
        _ if is_packed => {
            let file = archive::spool(&mut whole)?;
            let mut zip = ZipArchive::new(BufReader::new(file)).map_err(BlockError::unpacking)?;
            (0..zip.len()).try_for_each(|index| match zip.by_index(index) {
                Ok(member) if member.size() == 0 => Ok(()),
                member => unpack(scanner, member.map_err(io::Error::other), layers),
            })
        }
        (_, Some(encoding)) => scanner.text(&mut text::narrowed(whole, encoding)),
        _ => scanner.text(&mut whole),
    }
}

fn unpack(scanner: &mut Scanner, inner: io::Result<impl Read>, layers: usize) -> Result<(), BlockError> {
    match open(scanner, &mut Stream::new(inner.map_err(BlockError::unpacking)?), None, layers + 1) {
        Err(BlockError::Reading { cause, .. }) if cause.raw_os_error().is_none() => {
            Err(BlockError::unpacking(cause))
        }
        outcome => outcome,
    }
}
