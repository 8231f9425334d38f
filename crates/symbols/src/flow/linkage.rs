//! How an x86-64 file reaches the functions of others: its relocations, and its procedure linkage table.

use std::{collections::BTreeMap, fs::File, ops::Range};

use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
    elf, read::elf::ElfFile64,
};

use super::Stop;
use crate::{Bounded, MOST_BYTES, limits::MOST_SYMBOLS};

/// What the dynamic linker puts in a slot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Import {
    Named(String),
    /// The function that this file's resolver at this address chooses.
    ChosenBy(u64),
}

#[derive(Default)]
pub struct Linkage {
    /// By the slot's address.
    pub imports: BTreeMap<u64, Import>,
    /// By the stub's start: its jump, and the slot that it jumps through.
    pub(super) stubs: BTreeMap<u64, (u64, u64)>,
    tables: Vec<Range<u64>>,
    /// Sorted.
    pointers: Vec<u64>,
}

impl Linkage {
    pub(super) fn read(file: &File) -> Option<Self> {
        let cache = Bounded::new(file);
        let elf = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
        let (mut linkage, symbols) = (Self::default(), elf.dynamic_symbol_table());
        let mut name_bytes = 0;
        for (slot, relocation) in elf.dynamic_relocations().into_iter().flatten().take(MOST_SYMBOLS) {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let addend = relocation.addend().cast_unsigned();
            let import = match (r_type, relocation.target()) {
                (elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT, RelocationTarget::Symbol(index)) => {
                    let name = symbols.as_ref().and_then(|all| all.symbol_by_index(index).ok()?.name().ok());
                    name_bytes += name.map_or(0, str::len) as u64;
                    name.filter(|_| name_bytes <= MOST_BYTES).map(|name| Import::Named(name.to_owned()))
                }
                (elf::R_X86_64_IRELATIVE, _) => Some(Import::ChosenBy(addend)),
                (elf::R_X86_64_RELATIVE, _) => {
                    linkage.pointers.push(addend);
                    None
                }
                _ => None,
            };
            linkage.imports.extend(import.map(|import| (slot, import)));
        }
        linkage.pointers.sort_unstable();
        let tables =
            [".plt", ".plt.sec", ".plt.got"].into_iter().filter_map(|name| elf.section_by_name(name));
        for table in tables.filter(|table| table.size() <= MOST_BYTES) {
            linkage.tables.push(table.address()..table.address().saturating_add(table.size()));
            linkage.add_stubs(table.data().ok()?, table.address());
        }
        Some(linkage)
    }

    /// A linker writes nothing but instructions there.
    fn add_stubs(&mut self, code: &[u8], address: u64) {
        let mut marker = None;
        for instruction in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
            let (here, slot) = (instruction.ip(), instruction.ip_rel_memory_address());
            if instruction.is_jmp_near_indirect() && self.imports.contains_key(&slot) {
                self.stubs.insert(marker.unwrap_or(here), (here, slot));
            }
            marker = (instruction.mnemonic() == Mnemonic::Endbr64).then_some(here);
        }
    }

    /// Whether the address is among the stubs.
    pub fn is_table(&self, address: u64) -> bool {
        self.tables.iter().any(|table| table.contains(&address))
    }

    /// Where this file's calls of another's function pass, and no other file's.
    pub fn stubs_of(&self, name: &str) -> impl Iterator<Item = Stop> {
        let is_wanted = move |slot| matches!(self.imports.get(slot), Some(Import::Named(it)) if it == name);
        let jumps = self.stubs.values().filter(move |(_, slot)| is_wanted(slot));
        jumps.map(|&(address, _)| Stop { address, is_emulated: false })
    }

    pub(super) fn pointers_into(&self, extent: &Range<u64>) -> &[u64] {
        let [from, to] = [extent.start, extent.end].map(|end| self.pointers.partition_point(|&it| it < end));
        &self.pointers[from..to]
    }
}
