//! A made-up server program, with only the symbols and the code that lead to its memory.

/// Where its variables begin, side by side. MariaDB's reader takes nothing lower for a pointer.
pub const BASE: u64 = 1 << 32;
const TEXT: u64 = BASE - 0x1_0000;
const FUNCTION_BYTES: usize = 32;

pub enum Code {
    /// It reads the variable of this name.
    Uses(&'static str),
    /// It follows the members at these offsets.
    Gives(&'static [u32]),
}

pub struct Program {
    /// Names with spaces between them. Each takes a word, or the bytes after its colon.
    pub variables: &'static str,
    pub functions: &'static [(&'static str, Code)],
}

fn packed(fields: &[(u64, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(value, width)| value.to_le_bytes().into_iter().take(width)).collect()
}

impl Program {
    /// Each with its address and size.
    fn variables(&self) -> impl Iterator<Item = (&'static str, u64, u64)> {
        self.variables.split_whitespace().scan(BASE, |next, word| {
            let (name, size) =
                word.split_once(':').map_or((word, 8), |(name, size)| (name, size.parse().unwrap()));
            *next += size;
            Some((name, *next - size, size))
        })
    }

    pub fn address(&self, variable: &str) -> u64 {
        self.variables().find(|it| it.0 == variable).unwrap().1
    }

    fn code(&self, code: &Code, at: u64) -> Vec<u8> {
        // mov rax, [rip + offset], or mov rax, [rax + offset]
        let load = |base: u8, offset: u32| [&[0x48, 0x8b, base][..], &offset.to_le_bytes()].concat();
        let mut bytes = match code {
            Code::Uses(variable) => load(0x05, (self.address(variable) - at - 7) as u32),
            Code::Gives(offsets) => offsets.iter().flat_map(|&offset| load(0x80, offset)).collect(),
        };
        // ret
        bytes.resize(FUNCTION_BYTES, 0xc3);
        bytes
    }

    pub fn elf(&self, constants: &str) -> Vec<u8> {
        const ABSOLUTE: u64 = 0xfff1;
        let (mut text, mut symbols) = (Vec::new(), vec![0; 24]);
        let mut names = b"\0.text\0.rodata\0".to_vec();
        let mut export = |name: &str, section, address, size| {
            symbols.extend(packed(&[
                (names.len() as u64, 4),
                (0x10, 2),
                (section, 2),
                (address, 8),
                (size, 8),
            ]));
            names.extend([name.as_bytes(), b"\0"].concat());
        };
        self.variables().for_each(|(name, address, size)| export(name, ABSOLUTE, address, size));
        for (name, code) in self.functions {
            let at = TEXT + text.len() as u64;
            export(name, 1, at, FUNCTION_BYTES as u64);
            text.extend(self.code(code, at));
        }
        // Each with its name, type, address and linked section.
        let sections = [
            (text, 1, 1, TEXT, 0),
            (constants.into(), 7, 1, 0x1000, 0),
            (symbols, 0, 11, 0, 4),
            (names, 0, 3, 0, 0),
        ];
        let (mut contents, mut table) = (Vec::new(), vec![0; 64]);
        for (content, name, kind, address, link) in sections {
            let (offset, size) = (64 + contents.len() as u64, content.len() as u64);
            table.extend(packed(&[
                (name, 4),
                (kind, 4),
                (0, 8),
                (address, 8),
                (offset, 8),
                (size, 8),
                (link, 8),
                (8, 8),
                (0, 8),
            ]));
            contents.extend(content);
            contents.resize(contents.len().next_multiple_of(8), 0);
        }
        let (kind, machine, table_at) = ((3, 2), (62, 2), (64 + contents.len() as u64, 8));
        let header = packed(&[
            kind,
            machine,
            (1, 4),
            (0, 8),
            (0, 8),
            table_at,
            (0, 4),
            (64, 2),
            (0, 4),
            (64, 2),
            (5, 2),
            (4, 2),
        ]);
        [b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(), header, contents, table].concat()
    }
}
