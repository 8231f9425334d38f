//! What a program can make us read. Any user may run one under a server's name, and a sparse file of any size costs
//! that user nothing.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    fs::File,
    ops::Range,
};

use object::{ReadCache, ReadCacheOps, ReadRef};

/// Far above any real section that is read whole.
pub const MOST_BYTES: u64 = 256 << 20;
const MOST_BYTES_OF_A_FILE: u64 = 2 * MOST_BYTES;
/// An instruction takes up to forty times its size once it is decoded.
pub const MOST_CODE_BYTES: u64 = 4 << 20;
/// Of one table.
pub const MOST_SYMBOLS: usize = 2_000_000;
pub const MOST_SECTIONS: usize = 4096;
pub const LONGEST_NAME: usize = 4096;

/// Keeps what it has read, and refuses to read past the limits.
#[derive(Debug)]
pub struct Bounded<R: ReadCacheOps = File> {
    cache: ReadCache<R>,
    paid_for: RefCell<HashSet<(u64, u64)>>,
    left: Cell<u64>,
}

impl<R: ReadCacheOps> Bounded<R> {
    pub fn new(file: R) -> Self {
        Self { cache: ReadCache::new(file), paid_for: RefCell::default(), left: MOST_BYTES_OF_A_FILE.into() }
    }

    pub fn into_inner(self) -> R {
        self.cache.into_inner()
    }

    fn pay(&self, offset: u64, size: u64) -> Result<(), ()> {
        const BOOKKEEPING: u64 = 128;
        let mut paid_for = self.paid_for.borrow_mut();
        if !paid_for.contains(&(offset, size)) {
            let left = (size <= MOST_BYTES).then(|| self.left.get().checked_sub(size + BOOKKEEPING));
            self.left.set(left.flatten().ok_or(())?);
            paid_for.insert((offset, size));
        }
        Ok(())
    }
}

impl<'a, R: ReadCacheOps> ReadRef<'a> for &'a Bounded<R> {
    fn len(self) -> Result<u64, ()> {
        (&self.cache).len()
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        self.pay(offset, size).and_then(|()| (&self.cache).read_bytes_at(offset, size))
    }

    fn read_bytes_at_until(self, range: Range<u64>, delimiter: u8) -> Result<&'a [u8], ()> {
        self.pay(range.start, LONGEST_NAME as u64)?;
        (&self.cache).read_bytes_at_until(range, delimiter)
    }
}

/// A table of symbols' names. They may overlap, and so be far longer together than the table is.
pub struct Strings<'a> {
    table: &'a [u8],
    left: usize,
}

impl<'a> Strings<'a> {
    pub fn new(table: &'a [u8]) -> Self {
        const SHARED_ENDINGS: usize = 16 << 20;
        Self { table, left: table.len() + SHARED_ENDINGS }
    }

    /// `None` for one that is too long, and for all once there have been too many bytes.
    pub fn at(&mut self, offset: u32) -> Option<&'a [u8]> {
        let rest = self.table.get(offset as usize..).filter(|_| self.left > 0)?;
        let length = memchr::memchr(0, &rest[..rest.len().min(LONGEST_NAME)]);
        self.left = self.left.saturating_sub(length.unwrap_or(LONGEST_NAME));
        Some(&rest[..length?])
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::FileExt, path::PathBuf};

    use super::*;
    use crate::{DebugSearch, Module, Program};

    const SYMBOL_BYTES: u64 = 24;

    /// An ELF file of exported functions, whose names start at these offsets. Its table claims so many bytes.
    struct Forgery(PathBuf);

    impl Forgery {
        fn new(name: &str, strings: &[u8], offsets: Range<u32>, table_bytes: u64) -> Self {
            let words = |words: &[u64]| words.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>();
            let (strings_at, strings_bytes) = (256, strings.len() as u64);
            let table_at = (strings_at + strings_bytes).next_multiple_of(8);
            let bytes = [
                &b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0\0\0"[..],
                &words(&[0, 0, 64, 64 << 32, 64 << 16 | 3 << 32 | 1 << 48]),
                &[0; 64],
                &words(&[3 << 32, 0, 0, strings_at, strings_bytes, 0, 1, 0]),
                &words(&[11 << 32, 0, 0, table_at, table_bytes, 1, 8, SYMBOL_BYTES]),
                strings,
            ];
            let symbol = |at: u32| words(&[u64::from(at) | 0x12 << 32 | 1 << 48, u64::from(at) + 1, 1]);
            let path = std::env::temp_dir().join(format!("waitscope-{name}-{}", std::process::id()));
            let file = File::create_new(&path).unwrap();
            file.write_all_at(&bytes.concat(), 0).unwrap();
            file.write_all_at(&offsets.flat_map(symbol).collect::<Vec<_>>(), table_at).unwrap();
            file.set_len(table_at + table_bytes).unwrap();
            Self(path)
        }

        /// The bytes of all names, by each of the two readers.
        fn name_bytes(&self) -> [Option<usize>; 2] {
            let program = Program::read(File::open(&self.0).unwrap()).ok();
            let module = Module::open(&self.0, "forgery", &DebugSearch::default()).ok();
            [
                program.map(|it| it.symbols.keys().map(String::len).sum()),
                module.map(|it| it.functions().filter_map(|it| it.symbol).map(str::len).sum()),
            ]
        }
    }

    impl Drop for Forgery {
        fn drop(&mut self) {
            let _ = fs::remove_file(&self.0);
        }
    }

    #[test]
    fn a_table_of_gigabytes_in_a_sparse_file_is_refused() {
        assert_eq!(Forgery::new("small", b"\0main\0", 1..2, SYMBOL_BYTES).name_bytes(), [Some(4); 2]);
        assert_eq!(Forgery::new("sparse", b"\0main\0", 1..2, SYMBOL_BYTES << 27).name_bytes(), [None; 2]);
    }

    #[test]
    fn names_that_overlap_are_not_copied_without_end() {
        const COUNT: u32 = 40_000;
        let name = |number| format!("{}{number}\0", "x".repeat(4000));
        let strings: String = (0..10).map(name).collect();
        let forgery = Forgery::new("overlap", strings.as_bytes(), 0..COUNT, SYMBOL_BYTES * u64::from(COUNT));
        assert!(forgery.name_bytes().iter().all(|bytes| (1..17 << 20).contains(&bytes.unwrap())));
    }
}
