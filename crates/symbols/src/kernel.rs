//! The kernel's functions.

use std::ops::Range;

/// No function is longer. Code that was loaded after the list was read lies in such gaps.
const LONGEST_FUNCTION: u64 = 64 << 10;

#[derive(Default)]
pub struct KernelNames {
    text: String,
    /// In order of address.
    functions: Vec<(u64, Range<u32>)>,
}

impl KernelNames {
    /// Takes the text of `/proc/kallsyms`.
    pub fn parse(list: &str) -> Self {
        let mut names = Self::default();
        for line in list.lines() {
            let Some((address, rest)) = line.split_once(' ') else { continue };
            let name =
                rest.strip_prefix(['t', 'T', 'w', 'W']).and_then(|rest| rest.split_whitespace().next());
            // Where the host hides addresses, all are 0. The padding before a function has a name too.
            if let (Ok(address @ 1..), Some(name)) = (u64::from_str_radix(address, 16), name)
                && !name.starts_with("__pfx_")
            {
                let start = names.text.len() as u32;
                names.text.push_str(name);
                names.functions.push((address, start..names.text.len() as u32));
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
        (address - start < LONGEST_FUNCTION).then(|| &self.text[name.start as usize..name.end as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_functions_with_addresses_have_names() {
        let names =
            KernelNames::parse("2000 t in_module\t[xfs]\n1000 T vfs_read\n1100 D a_variable\n0 T hidden\n");
        let found = [0xfff, 0x1180, 0x2001, 0x2_0000].map(|address| names.at(address));
        assert_eq!(found, [None, Some("vfs_read"), Some("in_module"), None]);
    }
}
