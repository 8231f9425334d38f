//! One ELF file as a process runs it: its functions, named or not, and the way from each to its caller.

mod debug_files;
mod frames;
mod landing_pads;
mod names;
mod unwinding;

use std::{fs::File, os::unix::fs::FileExt, path::Path};

pub use debug_files::DebugSearch;
pub(crate) use debug_files::open_ordinary;
use frames::CallFrames;
use names::Names;
use object::{Endianness, Object, ObjectSection, ObjectSegment, ReadRef, read::elf::ElfFile64};
pub use unwinding::{Caller, Registers, Rule};

use crate::{Bounded, Error, MOST_BYTES, MOST_CODE_BYTES};

/// Its addresses are those in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function<'a> {
    pub start: u64,
    pub size: u64,
    /// As the linker has it.
    pub symbol: Option<&'a str>,
    /// Its code only chooses the function that is to run under its name.
    pub is_indirect: bool,
}

struct Segment {
    address: u64,
    offset: u64,
    size: u64,
}

/// It never maps the file, which its owner could shorten.
pub struct Module {
    pub name: String,
    file: Option<File>,
    segments: Vec<Segment>,
    names: Names,
    frames: CallFrames,
    /// It has more names than those that it exports.
    pub has_own_names: bool,
}

fn section<'a, R: ReadRef<'a>>(elf: &ElfFile64<'a, Endianness, R>, name: &str) -> Option<(u64, &'a [u8])> {
    let section = elf.section_by_name(name).filter(|section| section.size() <= MOST_BYTES)?;
    Some((section.address(), section.data().ok()?))
}

impl Module {
    /// `name` is what its nameless functions go by.
    pub fn open(path: &Path, name: &str, search: &DebugSearch) -> Result<Self, Error> {
        let file = open_ordinary(path).map_err(|error| Error(error.to_string()))?;
        let cache = Bounded::new(file);
        let module = Self::read(&cache, name, search)?;
        Ok(Self { file: Some(cache.into_inner()), ..module })
    }

    /// For one that is in no file. It gives no [`code`](Self::code).
    pub fn of_bytes(bytes: &[u8], name: &str, search: &DebugSearch) -> Result<Self, Error> {
        Self::read(bytes, name, search)
    }

    fn read<'a>(data: impl ReadRef<'a>, name: &str, search: &DebugSearch) -> Result<Self, Error> {
        let elf = ElfFile64::<Endianness, _>::parse(data)?;
        let mut names = Names::default();
        let mut has_own_names = names.add(&elf);
        if !has_own_names && let Ok(Some(id)) = elf.build_id() {
            has_own_names = search.files(id).any(|file| {
                let cache = Bounded::new(file);
                let debug = ElfFile64::<Endianness, _>::parse(&cache);
                debug.is_ok_and(|debug| debug.build_id() == Ok(Some(id)) && names.add(&debug))
            });
        }
        if !has_own_names && let Some((_, packed)) = section(&elf, ".gnu_debugdata") {
            let bytes = debug_files::unpack(packed);
            has_own_names = ElfFile64::<Endianness, _>::parse(&bytes[..]).is_ok_and(|mini| names.add(&mini));
        }
        names.sort();
        let segments = elf.segments().map(|segment| {
            let (offset, size) = segment.file_range();
            Segment { address: segment.address(), offset, size }
        });
        let frames = CallFrames::new(section(&elf, ".eh_frame"), section(&elf, ".eh_frame_hdr"));
        Ok(Self {
            name: name.to_owned(),
            file: None,
            segments: segments.collect(),
            names,
            frames,
            has_own_names,
        })
    }

    /// Those that have names, once under each.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.names.all().map(|function| self.with_size(function))
    }

    /// An exported symbol names only the bytes that it covers, and not the stripped functions after it.
    pub fn function_at(&self, address: u64) -> Option<Function<'_>> {
        let named = self.names.at_or_before(address).map(|function| self.with_size(function));
        named.filter(|it| address - it.start < it.size.max(1)).or_else(|| {
            let (start, size) = self.frames.extent_at(address)?;
            Some(Function { start, size, symbol: None, is_indirect: false })
        })
    }

    /// A function written in assembly may state none.
    fn with_size<'a>(&self, function: Function<'a>) -> Function<'a> {
        let extent = (function.size == 0).then(|| self.frames.extent_at(function.start)).flatten();
        let size = extent.filter(|&(start, _)| start == function.start).map_or(function.size, |it| it.1);
        Function { size, ..function }
    }

    /// Demangled, and without its parameters.
    pub fn name_of(&self, function: &Function) -> String {
        function.symbol.map_or_else(|| format!("{}+{:#x}", self.name, function.start), names::demangled)
    }

    pub fn offset_of(&self, address: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|it| address.wrapping_sub(it.address) < it.size)?;
        segment.offset.checked_add(address.wrapping_sub(segment.address))
    }

    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|it| offset.wrapping_sub(it.offset) < it.size)?;
        segment.address.checked_add(offset.wrapping_sub(segment.offset))
    }

    pub fn code(&self, function: &Function) -> Option<Vec<u8>> {
        self.bytes(function.start, function.size)
    }

    pub fn bytes(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; Some(size).filter(|&size| size <= MOST_CODE_BYTES)? as usize];
        self.file.as_ref()?.read_exact_at(&mut bytes, self.offset_of(address)?).ok()?;
        Some(bytes)
    }

    /// The function that the instruction before `address` calls, if that is a direct call.
    pub fn called_before(&self, address: u64) -> Option<u64> {
        const CALL: u8 = 0xe8;
        let [CALL, a, b, c, d] = self.bytes(address.checked_sub(5)?, 5)?[..] else { return None };
        address.checked_add_signed(i32::from_le_bytes([a, b, c, d]).into())
    }
}
