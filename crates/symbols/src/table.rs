//! Reading a program's tables of symbols.

use std::collections::HashMap;

use object::{
    Endianness, ReadRef,
    elf::{PT_TLS, SHN_ABS, STT_TLS},
    read::elf::{ElfFile64, ProgramHeader, SectionHeader, Sym},
};

use crate::limits::{MOST_SYMBOLS, Strings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub place: Place,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// It moves with the program when that is loaded.
    InProgram(u64),
    Absolute(u64),
    /// From the thread pointer, as x86-64 lays out a program's own variables.
    ThreadLocal(i64),
}

/// Without `names`, all that are exported.
pub fn read<'a, R: ReadRef<'a>>(
    elf: &ElfFile64<'a, Endianness, R>,
    names: Option<&[&str]>,
) -> HashMap<String, Symbol> {
    let order = elf.endian();
    let locals = elf.elf_program_headers().iter().find(|header| header.p_type(order) == PT_TLS);
    let locals = locals.and_then(|it| it.p_memsz(order).checked_next_multiple_of(it.p_align(order).max(1)));
    let tables = [elf.elf_dynamic_symbol_table()].into_iter().chain(names.map(|_| elf.elf_symbol_table()));
    let mut symbols = HashMap::new();
    for table in tables {
        // One read, where the library would make one for each name.
        let section = elf.elf_section_table().section(table.string_section());
        let Ok(strings) = section.and_then(|section| section.data(order, elf.data())) else { continue };
        let mut strings = Strings::new(strings);
        for symbol in table.iter().take(MOST_SYMBOLS).filter(|symbol| !symbol.is_undefined(order)) {
            let Some(name) = strings.at(symbol.st_name(order)) else { continue };
            if names.is_some_and(|names| names.iter().all(|wanted| wanted.as_bytes() != name)) {
                continue;
            }
            let value = symbol.st_value(order);
            let place = match locals {
                Some(size) if symbol.st_type() == STT_TLS => {
                    Place::ThreadLocal(value.wrapping_sub(size) as i64)
                }
                _ if symbol.st_shndx(order) == SHN_ABS => Place::Absolute(value),
                _ => Place::InProgram(value),
            };
            let name = String::from_utf8_lossy(name).into_owned();
            symbols.entry(name).or_insert(Symbol { place, size: symbol.st_size(order) });
        }
    }
    symbols
}
