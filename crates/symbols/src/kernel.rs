//! The kernel's functions.

use std::ops::Range;

/// No function is longer. Code that was loaded after the list was read lies in such gaps.
const LONGEST_FUNCTION: u64 = 64 << 10;

#[derive(Default)]
pub struct KernelNames {
    text: Vec<u8>,
    /// In order of address.
    functions: Vec<(u64, Range<u32>)>,
}

impl KernelNames {
    /// Takes the text of `/proc/kallsyms`. It has megabytes, and is most of the cost of starting, so this goes by columns.
    pub fn parse(list: &[u8]) -> Self {
        let mut names = Self::default();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', list) {
            let line = &list[std::mem::replace(&mut start, end + 1)..end];
            let Some((digits, [b' ', b't' | b'T' | b'w' | b'W', b' ', rest @ ..])) =
                line.split_first_chunk::<16>()
            else {
                continue;
            };
            // The padding before a function has a name too.
            if rest.starts_with(b"__pfx_") {
                continue;
            }
            let address =
                digits.iter().fold(0, |sum, digit| sum << 4 | u64::from((digit & 15) + 9 * (digit >> 6)));
            // Where the host hides addresses, all are 0.
            if address != 0 {
                let from = names.text.len() as u32;
                names.text.extend_from_slice(&rest[..memchr::memchr(b'\t', rest).unwrap_or(rest.len())]);
                names.functions.push((address, from..names.text.len() as u32));
            }
        }
        names.functions.sort_by_key(|&(address, _)| address);
        names
    }

    pub fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    pub fn at(&self, address: u64) -> Option<&str> {
        let at = self.functions.partition_point(|&(start, _)| start <= address).checked_sub(1)?;
        let (start, name) = &self.functions[at];
        let name = str::from_utf8(&self.text[name.start as usize..name.end as usize]).ok();
        name.filter(|_| address - start < LONGEST_FUNCTION)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_functions_with_addresses_have_names() {
        let lines = [
            (0x2000, "t in_module\t[xfs]"),
            (0xfaf, "T vfs_read"),
            (0x1100, "D a_variable"),
            (0, "T hidden"),
        ];
        let names =
            KernelNames::parse(lines.map(|(at, rest)| format!("{at:016x} {rest}\n")).concat().as_bytes());
        let found = [0xfae, 0x1180, 0x2001, 0x2_0000].map(|address| names.at(address));
        assert_eq!(found, [None, Some("vfs_read"), Some("in_module"), None]);
    }
}
