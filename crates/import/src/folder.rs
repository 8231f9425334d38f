//! Finds the files of a folder, and the order to read them in.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use waitscope_model::Record;

use crate::importer::{Importer, Place};
use crate::statements::Statements;
use crate::{Cause, Error, Options, Resolution, Watch};

/// How much of each file is read to learn when it begins.
const PEEK: u64 = 256 << 10;
const DEEPEST: usize = 8;

pub struct Listing {
    /// The oldest first, so that offsets count from the very start.
    pub files: Vec<PathBuf>,
    /// Each holds the same as one in `files`, perhaps in another form.
    pub copies: Vec<PathBuf>,
}

/// `choose` may take paths away before any file is opened.
pub fn list(folder: &Path, choose: impl FnOnce(&mut Vec<PathBuf>)) -> Result<Listing, Error> {
    let mut paths = Vec::new();
    gather(folder, DEEPEST, &mut paths)
        .map_err(|error| Place::new(&folder.to_string_lossy()).error(error))?;
    choose(&mut paths);
    paths.sort();
    let mut peeked: Vec<_> = paths.into_iter().map(|path| (peek(&path), path)).collect();
    peeked.sort_by_key(|(first, _)| first.map_or(i64::MAX, |(start, _)| start));
    let mut seen = FxHashSet::default();
    let (files, copies): (Vec<_>, Vec<_>) =
        peeked.into_iter().partition(|(first, _)| first.is_none_or(|it| seen.insert(it)));
    if files.is_empty() {
        return Err(Place::new(&folder.to_string_lossy()).error(Cause::Folder));
    }
    let [files, copies] = [files, copies].map(|list| list.into_iter().map(|(_, path)| path).collect());
    Ok(Listing { files, copies })
}

fn gather(folder: &Path, depth: usize, paths: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, is_hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        // Oracle keeps an index beside each trace.
        if is_hidden || path.extension().is_some_and(|it| it == "trm") {
            continue;
        }
        if entry.file_type()?.is_dir() && depth > 0 {
            gather(&path, depth - 1, paths)?;
        } else if path.is_file() {
            paths.push(path);
        }
    }
    Ok(())
}

/// When its first records are of, and their source.
fn peek(path: &Path) -> Option<(i64, u64)> {
    let (mut source, mut start) = (None, None);
    let sink = &mut |record| match record {
        Record::Source(first) => _ = source.get_or_insert((first.clock, first.id)),
        Record::Total(total) => _ = start.get_or_insert(total.interval.start),
        _ => {}
    };
    let (options, mut statements) =
        (Options { resolution: Resolution::Finest, redact: true, many: false }, Statements::new(true));
    Importer::new(options, Watch::default(), &mut statements, &mut Default::default(), None, sink)
        .read_whole(&mut File::open(path).ok()?.take(PEEK), &Place::new(""))
        .ok()?;
    let ((clock, id), start) = source.zip(start)?;
    Some((clock.map_or(i64::MAX - 1, |clock| clock.unix_nanos_at(start)), id))
}
