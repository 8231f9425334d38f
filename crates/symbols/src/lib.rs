//! Symbols and constants of an ELF program, stripped or not. Addresses are those in the file.

mod flow;
mod functions;
mod handover;
mod kernel;
mod limits;
mod module;
mod references;
mod sites;
mod table;

use std::{collections::HashMap, fs::File, path::Path};

pub use flow::{Binary, Computation, Doubt, Exit, Import, Linkage, Outline, Stop, Target, Way};
pub use handover::{Handover, Home};
pub use kernel::KernelNames;
use limits::{Bounded, MOST_BYTES, MOST_CODE_BYTES, MOST_SECTIONS};
pub use module::{Caller, DebugSearch, Function, Module, Registers, Rule};
use object::{Architecture, Object, ObjectKind, ObjectSection, ReadRef};
pub use references::Reference;
pub use table::{Place, Symbol};
use waitscope_model::probe::Site;

#[derive(Debug, thiserror::Error)]
#[error("its program is not a 64-bit ELF file that can be read ({0})")]
pub struct Error(String);

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Self(error.to_string())
    }
}

#[derive(Clone, Copy, Debug)]
struct Extent {
    address: u64,
    size: u64,
}

#[derive(Debug)]
struct Section {
    name: String,
    extent: Extent,
    offset: u64,
}

/// Reads only the parts that are asked for, and never maps the file, which its owner could shorten.
#[derive(Debug)]
pub struct Program {
    file: Bounded,
    architecture: Architecture,
    entry: u64,
    is_fixed: bool,
    symbols: HashMap<String, Symbol>,
    sections: Vec<Section>,
}

impl Program {
    /// Knows all exported symbols.
    pub fn read(file: File) -> Result<Self, Error> {
        Self::read_symbols(file, None)
    }

    /// Knows only these symbols, exported or not. That is far quicker for a large program.
    pub fn read_for(file: File, names: &[&str]) -> Result<Self, Error> {
        Self::read_symbols(file, Some(names))
    }

    fn read_symbols(file: File, names: Option<&[&str]>) -> Result<Self, Error> {
        let file = Bounded::new(file);
        let elf = object::read::elf::ElfFile64::<object::Endianness, _>::parse(&file)?;
        let symbols = table::read(&elf, names);
        let sections = elf
            .sections()
            .filter(|section| section.address() != 0)
            .take(MOST_SECTIONS)
            .filter_map(|section| {
                let (offset, size) = section.file_range()?;
                let extent = Extent { address: section.address(), size };
                Some(Section { name: section.name().ok()?.to_owned(), extent, offset })
            })
            .collect();
        let (architecture, entry) = (elf.architecture(), elf.entry());
        let is_fixed = elf.kind() == ObjectKind::Executable;
        Ok(Self { file, architecture, entry, is_fixed, symbols, sections })
    }

    pub fn entry(&self) -> u64 {
        self.entry
    }

    pub fn export(&self, name: &str) -> Option<u64> {
        self.extent(name).map(|extent| extent.address)
    }

    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.get(name).copied()
    }

    /// The whole name of the one symbol that starts so.
    pub fn completed(&self, start: &str) -> Option<&str> {
        let mut found = self.symbols.keys().filter(|name| name.starts_with(start));
        found.next().filter(|_| found.next().is_none()).map(String::as_str)
    }

    fn extent(&self, name: &str) -> Option<Extent> {
        match self.symbol(name)? {
            Symbol { place: Place::InProgram(address), size } => Some(Extent { address, size }),
            _ => None,
        }
    }

    /// The read-only data, where string constants are.
    pub fn constants(&self) -> Option<&[u8]> {
        self.bytes_up_to(self.sections.iter().find(|section| section.name == ".rodata")?.extent, MOST_BYTES)
    }

    pub fn is_code(&self, address: u64) -> bool {
        let text = self.sections.iter().find(|section| section.name == ".text");
        text.is_some_and(|text| address.wrapping_sub(text.extent.address) < text.extent.size)
    }

    /// The fixed addresses that an exported function uses, in the order of its instructions. This
    /// finds variables whose names were stripped. `None` for processors other than x86-64.
    pub fn references(&self, function: &str) -> Option<Vec<Reference>> {
        self.references_in(self.extent(function)?)
    }

    /// The same for code that has no name.
    pub fn references_at(&self, address: u64, size: u64) -> Option<Vec<Reference>> {
        self.references_in(Extent { address, size })
    }

    fn references_in(&self, extent: Extent) -> Option<Vec<Reference>> {
        let code = self.bytes(extent)?;
        (self.architecture == Architecture::X86_64)
            .then(|| references::in_x86_64(code, extent.address, self.is_fixed))
    }

    /// Where to probe an exported function. `file` is this program's path.
    pub fn site(&self, function: &str, file: &Path) -> Option<Site> {
        let extent = self.extent(function)?;
        let is_x86 = self.architecture == Architecture::X86_64;
        let (within, argument) = if is_x86 { sites::cheapest_in_x86_64(self.bytes(extent)?) } else { (0, 0) };
        Some(Site { file: file.to_owned(), offset: self.offset(extent)? + within, argument })
    }

    /// Of code.
    fn bytes(&self, extent: Extent) -> Option<&[u8]> {
        self.bytes_up_to(extent, MOST_CODE_BYTES)
    }

    fn bytes_up_to(&self, extent: Extent, most: u64) -> Option<&[u8]> {
        (&self.file).read_bytes_at(self.offset(extent)?, extent.size.min(most)).ok()
    }

    fn offset(&self, extent: Extent) -> Option<u64> {
        let (section, within) = self.sections.iter().find_map(|section| {
            let within = extent.address.checked_sub(section.extent.address)?;
            (within.checked_add(extent.size)? <= section.extent.size).then_some((section, within))
        })?;
        section.offset.checked_add(within)
    }
}
