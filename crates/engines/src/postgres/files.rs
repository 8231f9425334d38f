//! What a file of the data directory is, from the end of its path.

use crate::{DataBlock, DataFile, Relation};

/// Their files come and go, so the folder stands for them.
const FOLDERS: [&str; 9] = [
    "pgsql_tmp",
    "pg_wal",
    "pg_xact",
    "pg_subtrans",
    "pg_multixact",
    "pg_commit_ts",
    "pg_twophase",
    "pg_replslot",
    "pg_logical",
];

pub fn describe(parts: &[&[u8]]) -> DataFile {
    let parts: Vec<_> = parts.iter().map(|part| String::from_utf8_lossy(part)).collect();
    let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
    let name = parts.last().copied().unwrap_or_default();
    // The log is often on a file system of its own, whose folder has any name.
    let is_log = name.len() == 24 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
        || name.starts_with("xlogtemp.");
    let known = FOLDERS.into_iter().find(|folder| parts.contains(folder));
    if let Some(folder) =
        known.or(is_log.then_some("pg_wal")).or(name.starts_with("pgsql_tmp").then_some("pgsql_tmp"))
    {
        return DataFile { path: format!("{folder}/"), relation: None };
    }
    // A relation has a file for each fork and gigabyte, and the first stands for all.
    let file = name.split(['.', '_']).next().and_then(|number| number.parse().ok());
    let in_database = |top: &str, database: &str| {
        let (database, file) = (database.parse().ok()?, file?);
        Some((format!("{top}/{database}/{file}"), Relation::ByFile { database, file }))
    };
    let relation = match parts[..] {
        [.., "global", _] => {
            file.map(|file| (format!("global/{file}"), Relation::ByFile { database: 0, file }))
        }
        [.., top, database, _] if top == "base" || top.starts_with("PG_") => in_database(top, database),
        _ => None,
    };
    match relation {
        Some((path, relation)) => DataFile { path, relation: Some(relation) },
        None => DataFile { path: parts[parts.len().saturating_sub(2)..].join("/"), relation: None },
    }
}

/// From a buffer's tag.
pub fn block([space, database, file, fork, number]: [u32; 5], block_size: u64) -> DataBlock {
    const FILE_BYTES: u64 = 1 << 30;
    let fork = ["main", "fsm", "vm", "init"].get(fork as usize).copied().unwrap_or("unknown");
    let offset = u64::from(number) * block_size % FILE_BYTES;
    DataBlock { space, relation: Relation::ByFile { database, file }, fork, number: number.into(), offset }
}

pub fn relation_path(block: &DataBlock) -> String {
    const DEFAULT_SPACE: u32 = 1663;
    let (Relation::ByFile { database, file } | Relation::ById { database, id: file }) = block.relation;
    match block.space {
        _ if database == 0 => format!("global/{file}"),
        DEFAULT_SPACE => format!("base/{database}/{file}"),
        space => format!("pg_tblspc/{space}/…/{database}/{file}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_named_as_a_dba_knows_them() {
        for (path, shown, relation) in [
            ("data/base/5/16384.12", "base/5/16384", Some((5, 16384))),
            ("ts/PG_15_202209061/5/16400_fsm", "PG_15_202209061/5/16400", Some((5, 16400))),
            ("data/global/1262", "global/1262", Some((0, 1262))),
            ("data/global/pg_control", "global/pg_control", None),
            ("wal/000000010000000000000001", "pg_wal/", None),
            ("base/pgsql_tmp/pgsql_tmp77.0.fileset/0.0", "pgsql_tmp/", None),
            ("data/base/5/t3_16384", "5/t3_16384", None),
        ] {
            let file = describe(&path.split('/').map(str::as_bytes).collect::<Vec<_>>());
            let relation = relation.map(|(database, file)| Relation::ByFile { database, file });
            assert_eq!(file, DataFile { path: shown.to_owned(), relation });
        }
    }
}
