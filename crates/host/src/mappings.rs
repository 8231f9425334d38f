//! Where a process has its code.

use std::{fs, io, path::PathBuf};

use crate::Process;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeMapping {
    pub start: u64,
    pub end: u64,
    /// In its file.
    pub offset: u64,
    /// Major and minor.
    pub device: (u32, u32),
    /// 0 if it is of no file.
    pub inode: u64,
    /// As the process would name it. For no file, empty or as in `[vdso]`.
    pub path: String,
}

/// Where a process's program was loaded. A child has the same until it starts another program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub code_end: u64,
    pub stack_start: u64,
}

impl CodeMapping {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let (range, rights) = (fields.next()?, fields.next()?);
        if !rights.contains('x') {
            return None;
        }
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let ((start, end), offset) = (range.split_once('-')?, hex(fields.next()?)?);
        let (major, minor) = fields.next()?.split_once(':')?;
        Some(Self {
            start: hex(start)?,
            end: hex(end)?,
            offset,
            device: (hex(major)? as u32, hex(minor)? as u32),
            inode: fields.next()?.parse().ok()?,
            path: fields.next().unwrap_or_default().trim_start().trim_end_matches(" (deleted)").to_owned(),
        })
    }
}

impl Process {
    /// In order of address. None, if it has ended and not been reaped.
    pub fn code_mappings(&self) -> io::Result<Vec<CodeMapping>> {
        let maps = fs::read(self.folder.join("maps"))?;
        Ok(String::from_utf8_lossy(&maps).lines().filter_map(CodeMapping::parse).collect())
    }

    /// A path to the very file, even if that was replaced or is in another mount namespace.
    pub fn mapped_file(&self, mapping: &CodeMapping) -> PathBuf {
        self.folder.join(format!("map_files/{:x}-{:x}", mapping.start, mapping.end))
    }

    /// A path to its root folder.
    pub fn root(&self) -> PathBuf {
        self.folder.join("root")
    }

    pub fn layout(&self) -> Option<Layout> {
        let line = fs::read(self.folder.join("stat")).ok()?;
        let line = String::from_utf8_lossy(&line);
        let mut fields = line.rsplit_once(") ")?.1.split(' ').skip(24).map(|field| field.parse().ok());
        Some(Layout { code_end: fields.next()??, stack_start: fields.next()?? })
    }

    /// Its stack pointer and next instruction, if it sleeps.
    pub fn sleeping_place(&self) -> Option<(u64, u64)> {
        let line = fs::read_to_string(self.folder.join("syscall")).ok()?;
        let mut words = line.split_whitespace().rev();
        let mut next = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
        let instruction = next()?;
        Some((next()?, instruction))
    }

    /// The kernel's functions that it sleeps in, innermost first.
    pub fn kernel_stack(&self) -> Vec<String> {
        let lines = fs::read_to_string(self.folder.join("stack")).unwrap_or_default();
        lines.lines().filter_map(|line| Some(line.split([' ', '+']).nth(1)?.to_owned())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_library_keeps_its_name() {
        let line = "7f00-7f80 r-xp 00026000 fe:01 1234                       /opt/my lib/libz.so.1 (deleted)";
        let mapping = CodeMapping::parse(line).unwrap();
        assert_eq!((mapping.file_name(), mapping.offset, mapping.inode), ("libz.so.1", 0x26000, 1234));
        assert_eq!(CodeMapping::parse(&line.replace("r-xp", "rw-p")), None);
        assert_eq!(CodeMapping::parse("7f00-7f80 r-xp 00000000 00:00 0 ").unwrap().path, "");
    }
}
