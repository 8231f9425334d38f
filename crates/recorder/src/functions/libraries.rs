//! The program and the libraries that the processes have loaded, and how they are bound to each other.

use std::collections::HashSet;

use waitscope_host::{CodeMapping, Process};
use waitscope_symbols::{Binary, DebugSearch, Function, Import, Target};

/// A function, by its library's position and its address in that file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub library: usize,
    pub start: u64,
}

pub struct Library {
    pub binary: Binary,
    /// One that has it, and where.
    process: Process,
    mapping: CodeMapping,
}

impl Library {
    pub fn name(&self) -> &str {
        &self.binary.module.name
    }

    /// Without the cold parts of functions, which are never called.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.binary.module.functions().filter(|it| !it.symbol.is_some_and(|it| it.contains(".cold")))
    }

    /// Whether nearly every program on the host runs it.
    pub fn is_everyones(&self) -> bool {
        ["libc.so", "libc-2.", "libpthread", "ld-"].iter().any(|start| self.name().starts_with(start))
    }

    /// Whether it lies where any program finds it, and not among the server's own files.
    pub fn is_a_systems(&self) -> bool {
        let folder = self.mapping.path.strip_suffix(self.name()).unwrap_or_default();
        ["/lib/", "/lib64/", "/lib/x86_64-linux-gnu/"]
            .contains(&folder.strip_prefix("/usr").unwrap_or(folder))
    }

    fn slot_value(&self, slot: u64) -> Option<u64> {
        let moved_by = self.mapping.start.wrapping_sub(self.address_of_mapping()?);
        self.process.memory().ok()?.u64(slot.wrapping_add(moved_by))
    }

    /// A mapping starts on a page's boundary, which may be before its segment does.
    fn address_of_mapping(&self) -> Option<u64> {
        let middle = (self.mapping.end - self.mapping.start) / 2;
        let at =
            |within| Some(self.binary.module.address_of(self.mapping.offset + within)?.wrapping_sub(within));
        at(middle).or_else(|| at(middle - 1)).or_else(|| at(0))
    }
}

/// The program comes first.
pub struct Libraries(pub Vec<Library>);

impl Libraries {
    pub fn of(members: &[Process]) -> Result<Self, String> {
        let (mut all, mut seen, mut refusal) = (Vec::new(), HashSet::new(), None);
        for process in members {
            let search = DebugSearch::under(&process.root());
            let mut mappings = process.code_mappings().unwrap_or_default();
            let entry = process.entry_address().unwrap_or_default();
            mappings.sort_by_key(|mapping| !(mapping.start..mapping.end).contains(&entry));
            for mapping in
                mappings.into_iter().filter(|it| it.inode != 0 && seen.insert((it.device, it.inode)))
            {
                let path = process.mapped_file(&mapping);
                if !path.is_file() {
                    continue;
                }
                match Binary::open(&path, mapping.file_name(), &search) {
                    Ok(binary) => all.push(Library { binary, process: process.clone(), mapping }),
                    Err(error) => refusal = refusal.or(Some(error.to_string())),
                }
            }
        }
        if all.is_empty() { Err(refusal.unwrap_or("it runs no program".to_owned())) } else { Ok(Self(all)) }
    }

    /// The function that a library's call or jump leads to, with the name that it goes by there.
    pub fn resolve(&self, library: usize, target: Target) -> Option<(Key, String)> {
        let key = match target {
            Target::Function(start) => Key { library, start },
            Target::Slot(slot) => match self.0[library].binary.linkage().imports.get(&slot)? {
                Import::ChosenBy(start) => {
                    let (_, name) = self.named(Key { library, start: *start })?;
                    return Some((self.bound(library, slot)?, name));
                }
                Import::Named(symbol) => {
                    let (exported, is_indirect, name) = self.exporting(symbol)?;
                    let unbound =
                        || if is_indirect { self.chosen_by(exported, symbol) } else { Some(exported) };
                    return Some((self.bound(library, slot).or_else(unbound)?, name));
                }
            },
        };
        self.named(key)
    }

    /// The function that an indirect one has chosen for this processor, if anything has asked it yet.
    pub fn chosen_by(&self, resolver: Key, symbol: &str) -> Option<Key> {
        let own_first = [resolver.library].into_iter().chain(0..self.0.len());
        own_first.into_iter().find_map(|library| {
            let is_its = |import: &Import| match import {
                Import::ChosenBy(start) => Key { library, start: *start } == resolver,
                Import::Named(name) => name == symbol,
            };
            let imports = self.0[library].binary.linkage().imports.iter();
            imports.filter(|(_, import)| is_its(import)).find_map(|(&slot, _)| self.bound(library, slot))
        })
    }

    /// `None` unless a function starts just there.
    pub fn named(&self, key: Key) -> Option<(Key, String)> {
        let module = &self.0[key.library].binary.module;
        let function = module.function_at(key.start).filter(|it| it.start == key.start)?;
        Some((key, module.name_of(&function)))
    }

    fn exporting(&self, symbol: &str) -> Option<(Key, bool, String)> {
        self.0.iter().enumerate().find_map(|(library, it)| {
            let module = &it.binary.module;
            let function = module.functions().find(|function| function.symbol == Some(symbol))?;
            Some((Key { library, start: function.start }, function.is_indirect, module.name_of(&function)))
        })
    }

    /// Until its first call, a slot may lead back into its own table of stubs. The process could have
    /// written anything there, so only a function's start is believed.
    fn bound(&self, library: usize, slot: u64) -> Option<Key> {
        let address = self.0[library].slot_value(slot)?;
        let mappings = self.0[library].process.code_mappings().ok()?;
        let mapping = mappings.iter().find(|it| (it.start..it.end).contains(&address))?;
        let is_same = |it: &Library| (it.mapping.device, it.mapping.inode) == (mapping.device, mapping.inode);
        let library = self.0.iter().position(is_same)?;
        let binary = &self.0[library].binary;
        let start = binary.module.address_of(address - mapping.start + mapping.offset)?;
        self.named(Key { library, start }).map(|(key, _)| key).filter(|_| !binary.linkage().is_table(start))
    }
}
