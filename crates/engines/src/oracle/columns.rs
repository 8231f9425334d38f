//! Where the columns of X$KSUSE and X$KSUPR lie in a session and a process. Any release update may move
//! them, so they come from the program's own tables, as Mikhail Velikikh's xinfo reads those, or from a query.

use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt, path::PathBuf};

use waitscope_host::{Process, read_text};

use crate::{Image, Query};

pub const SYMBOLS: [&str; 2] = ["kqftab", "kqftap"];
const TABLES: [&str; 2] = ["X$KSUSE", "X$KSUPR"];
const TABLE_WORDS: u64 = 10;
const COLUMN_WORDS: u64 = 8;
const MOST_ENTRIES: u64 = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    pub offset: u16,
    pub size: u16,
}

/// By table and column, as in `X$KSUSE.KSUSENUM`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Columns(BTreeMap<String, Column>);

impl Columns {
    /// A column that is computed has the offset 0. `None` if that leaves none.
    fn new(all: impl Iterator<Item = (String, Column)>) -> Option<Self> {
        Some(Self(all.filter(|(_, column)| column.offset != 0).collect())).filter(|it| !it.0.is_empty())
    }

    fn of_texts(name: String, offset: &str, size: &str) -> Option<(String, Column)> {
        Some((name, Column { offset: offset.parse().ok()?, size: size.parse().ok()? }))
    }

    pub fn of_session(&self, name: &str) -> Option<Column> {
        self.0.get(&format!("{}.{name}", TABLES[0])).copied()
    }

    pub fn of_process(&self, name: &str) -> Option<Column> {
        self.0.get(&format!("{}.{name}", TABLES[1])).copied()
    }

    pub fn in_program(image: &Image) -> Option<Self> {
        let [tables, parts] =
            SYMBOLS.map(|name| Some((image.address(name).ok()?, image.program.symbol(name)?.size)));
        let ((tables, tables_size), (parts, parts_size), memory) = (tables?, parts?, &image.memory);
        let count = (tables_size / (8 * TABLE_WORDS)).min(MOST_ENTRIES);
        let part_size = parts_size.checked_div(count)?;
        // Tables and columns both start with their name's length and address.
        let name = |entry: &[u64]| {
            String::from_utf8(memory.bytes(entry[1], Some(entry[0]).filter(|&it| it <= 128)? as usize)?).ok()
        };
        let (mut all, mut wanted) = (Vec::new(), TABLES.to_vec());
        let entries = memory.words(tables, (count * TABLE_WORDS) as usize);
        for (index, entry) in (0..).zip(entries.chunks_exact(TABLE_WORDS as usize)) {
            let position = name(entry).and_then(|name| wanted.iter().position(|it| *it == name));
            let Some(table) = position.map(|at| wanted.remove(at)) else { continue };
            let first = memory.pointer(parts.wrapping_add(index * part_size + 8))?;
            let columns =
                memory.words(first, ((entry[7] & 0xffff_ffff).min(MOST_ENTRIES) * COLUMN_WORDS) as usize);
            // The last word is the number of a function that converts the value.
            for column in columns.chunks_exact(COLUMN_WORDS as usize).filter(|column| column[7] == 0) {
                let place = Column { offset: column[6] as u16, size: column[5] as u16 };
                all.extend(name(column).map(|name| (format!("{table}.{name}"), place)));
            }
        }
        Self::new(all.into_iter())
    }

    /// As the [`Cache`] has them.
    pub fn in_text(text: &str) -> Option<Self> {
        Self::new(text.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, offset, size] => Self::of_texts(name.to_owned(), offset, size),
            _ => None,
        }))
    }

    pub fn by_query(query: Query) -> Result<Option<Self>, String> {
        let rows = query(
            "select t.kqftanam, c.kqfconam, c.kqfcooff, c.kqfcosiz from x$kqfco c, x$kqfta t \
             where c.kqfcotab = t.indx and t.kqftanam in ('X$KSUSE', 'X$KSUPR')",
        )?;
        Ok(Self::new(rows.iter().filter_map(|row| match &row[..] {
            [Some(table), Some(name), Some(offset), Some(size)] => {
                Self::of_texts(format!("{table}.{name}"), offset, size)
            }
            _ => None,
        })))
    }
}

/// A file of the columns that were last proven for one program, so that a login is needed only once.
pub struct Cache(PathBuf);

impl Cache {
    /// Patching and relinking both make a new file.
    pub fn of(process: &Process) -> Option<Self> {
        let program = fs::metadata(process.program_path()).ok()?;
        let folder =
            std::env::var_os("WAITSCOPE_CACHE_DIR").map_or("/var/cache/waitscope".into(), PathBuf::from);
        let (inode, size, changed) = (program.ino(), program.size(), (program.mtime(), program.mtime_nsec()));
        Some(Self(folder.join(format!("oracle-{inode}-{size}-{}.{:09}", changed.0, changed.1))))
    }

    pub fn read(&self) -> Option<Columns> {
        Columns::in_text(&read_text(&self.0).ok()?)
    }

    /// A failure only means that they must be found again.
    pub fn write(&self, columns: &Columns) {
        let lines =
            columns.0.iter().map(|(name, Column { offset, size })| format!("{name} {offset} {size}\n"));
        let draft = self.0.with_extension(format!("draft{}", std::process::id()));
        let written = self.0.parent().map_or(Ok(()), fs::create_dir_all);
        let _ = written
            .and_then(|()| fs::write(&draft, lines.collect::<String>()))
            .and_then(|()| fs::rename(&draft, &self.0))
            .or_else(|_| fs::remove_file(&draft));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_of_over_a_mebibyte_is_not_used() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let offset = |length: usize| {
            let line = "X$KSUSE.KSUSENUM 88 2";
            fs::write(&file, line.to_owned() + &"\n".repeat(length - line.len())).unwrap();
            Some(Cache(file.path().into()).read()?.of_session("KSUSENUM")?.offset)
        };
        assert_eq!([1 << 20, (1 << 20) + 1].map(offset), [Some(88), None]);
    }
}
