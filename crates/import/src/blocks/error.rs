use std::io::{self, ErrorKind};

use super::hex::LONGEST_DUMP;
use crate::Cause;

/// It follows the file's name.
#[derive(Debug, thiserror::Error)]
pub enum BlockError {
    #[error("{}", opening(.0))]
    Opening(#[from] io::Error),
    #[error("{cause}, in the MiB after byte {offset}. --block reads the parts before and after it")]
    Reading { offset: u64, cause: io::Error },
    #[error("it is a folder. Name one datafile in it")]
    Folder,
    #[error("it is empty, so it has no blocks")]
    Empty,
    #[error(
        "it is text, with no hex dump as gdb, Oracle, xxd, hexdump, od or psql print one. To decode its own bytes, \
         add --input raw"
    )]
    NoDump,
    #[error(
        "the dump at line {line} is of more than {} MiB. Give the datafile itself, or dump fewer blocks",
        LONGEST_DUMP >> 20
    )]
    DumpTooLong { line: u64 },
    #[error(transparent)]
    Text(#[from] Cause),
    #[error("it begins like a compressed file, but does not unpack: {0}. If it is none, add --input raw")]
    Unpacking(String),
    #[error(
        "it ends before block {wanted}. --block counts from the input's start; to say which block a dump is, use \
         --first-block"
    )]
    NoSuchBlock { wanted: u64 },
}

fn opening(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::NotFound => "there is no such file. Check the name".to_owned(),
        ErrorKind::PermissionDenied => {
            "permission denied. Read it as the user who owns the database".to_owned()
        }
        _ => error.to_string(),
    }
}

impl BlockError {
    pub(super) fn unpacking(detail: impl ToString) -> Self {
        Self::Unpacking(detail.to_string())
    }
}
