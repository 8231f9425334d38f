//! The names of a module's functions, from any number of symbol tables.

use std::{fmt, ops::Range};

use cpp_demangle::{DemangleOptions, Symbol};
use object::{
    Endianness, ReadRef,
    elf::{STB_GLOBAL, STT_FUNC, STT_GNU_IFUNC},
    read::elf::{ElfFile64, SectionHeader, Sym},
};

use super::Function;
use crate::limits::{LONGEST_NAME, MOST_SYMBOLS, Strings};

struct Entry {
    start: u64,
    size: u64,
    name: Range<usize>,
    /// Of several names for one function, that with the highest is shown.
    merit: (bool, i8, bool),
    is_indirect: bool,
}

#[derive(Default)]
pub struct Names {
    text: String,
    entries: Vec<Entry>,
}

impl Names {
    /// Gives whether the file has more functions than those that it exports.
    pub fn add<'a, R: ReadRef<'a>>(&mut self, elf: &ElfFile64<'a, Endianness, R>) -> bool {
        let (order, mut before) = (elf.endian(), 0);
        for table in [elf.elf_dynamic_symbol_table(), elf.elf_symbol_table()] {
            before = self.entries.len();
            // One read, where the library would make one for each name.
            let section = elf.elf_section_table().section(table.string_section());
            let Ok(strings) = section.and_then(|section| section.data(order, elf.data())) else { continue };
            let mut strings = Strings::new(strings);
            for symbol in
                table.iter().take(MOST_SYMBOLS).filter(|it| [STT_FUNC, STT_GNU_IFUNC].contains(&it.st_type()))
            {
                let name = strings.at(symbol.st_name(order)).unwrap_or_default();
                let name = name.split(|&byte| byte == b'@').next().unwrap_or_default();
                if symbol.is_undefined(order) || name.is_empty() {
                    continue;
                }
                let (from, size) = (self.text.len(), symbol.st_size(order));
                self.text.push_str(&String::from_utf8_lossy(name));
                let underscores = name.iter().take(9).take_while(|&&byte| byte == b'_').count() as i8;
                self.entries.push(Entry {
                    start: symbol.st_value(order),
                    size,
                    name: from..self.text.len(),
                    merit: (size > 0, -underscores, symbol.st_bind() == STB_GLOBAL),
                    is_indirect: symbol.st_type() == STT_GNU_IFUNC,
                });
            }
        }
        self.entries.len() > before
    }

    pub fn sort(&mut self) {
        let name = |entry: &Entry| &self.text[entry.name.clone()];
        self.entries.sort_unstable_by(|a, b| {
            (a.start, a.merit).cmp(&(b.start, b.merit)).then_with(|| name(b).cmp(name(a)))
        });
        self.entries.dedup_by(|a, b| a.start == b.start && name(a) == name(b));
    }

    fn function(&self, entry: &Entry) -> Function<'_> {
        let Entry { start, size, is_indirect, .. } = *entry;
        Function { start, size, symbol: Some(&self.text[entry.name.clone()]), is_indirect }
    }

    pub fn all(&self) -> impl Iterator<Item = Function<'_>> {
        self.entries.iter().map(|entry| self.function(entry))
    }

    pub fn at_or_before(&self, address: u64) -> Option<Function<'_>> {
        let at = self.entries.partition_point(|entry| entry.start <= address).checked_sub(1)?;
        Some(self.function(&self.entries[at]))
    }
}

/// A mangled name can repeat its parts, and so double in length with every few letters.
struct Short(String);

impl fmt::Write for Short {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// An ending such as `.cold` stays.
pub fn demangled(symbol: &str) -> String {
    let (name, ending) = symbol.split_at(symbol.find('.').unwrap_or(symbol.len()));
    let options = DemangleOptions::new().no_params().no_return_type();
    let parsed = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    let mut plain = Short(String::new());
    let is_read = parsed.is_some_and(|parsed| parsed.structured_demangle(&mut plain, &options).is_ok());
    if is_read { plain.0 + ending } else { symbol.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::demangled;

    #[test]
    fn parameters_go_and_endings_stay() {
        let names =
            ["_ZN4JOIN8optimizeEv", "_Z11mysql_parseP3THDPcjP12Parser_state.cold", "f.part.0", "_Zork"];
        assert_eq!(names.map(demangled), ["JOIN::optimize", "mysql_parse.cold", "f.part.0", "_Zork"]);
    }

    #[test]
    fn a_name_that_doubles_itself_stays_mangled() {
        let doubling = |times: u32| {
            let pair =
                |at| format!("S0_IS{0}_S{0}_E", char::from_digit(at, 36).unwrap().to_ascii_uppercase());
            format!("_Z1fI1pIiiE{}Evv", (1..=times).map(pair).collect::<String>())
        };
        assert_eq!(demangled(&doubling(1)), "f<p<int, int>, p<p<int, int>, p<int, int> > >");
        assert_eq!(demangled(&doubling(16)), doubling(16));
    }
}
