//! What a relation's file is, by its name and by the cluster that it lies in.

use std::path::{self, Path};

use memchr::memmem;
use waitscope_host::{open_ordinary, read_start};

use crate::blocks::Bytes;

/// After this version, the control file's fields may have moved.
const NEWEST_CONTROL: u64 = 1800;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Name {
    /// What its pages are, if it is a map.
    pub map: Option<&'static str>,
    pub segment: u64,
}

impl Name {
    /// Such as `16384`, `16384_vm`, `16384.1` or `t3_16384`.
    pub fn of(path: &Path) -> Option<Self> {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let name = path.file_name()?.to_str()?;
        let temporary = name.strip_prefix('t').and_then(|rest| rest.split_once('_'));
        let name = temporary.filter(|(backend, _)| is_number(backend)).map_or(name, |(_, rest)| rest);
        let (name, segment) = name.split_once('.').unwrap_or((name, "0"));
        let (relation, map) = match name.split_once('_') {
            None => (name, None),
            Some((relation, "init")) => (relation, None),
            Some((relation, "fsm")) => (relation, Some("free space map")),
            Some((relation, "vm")) => (relation, Some("visibility map")),
            Some(_) => return None,
        };
        // A relation has at most 32 TB. A longer number is likelier a copy's date.
        let segment = segment.parse::<u16>().ok().filter(|_| is_number(relation) && is_number(segment))?;
        Some(Self { map, segment: segment.into() })
    }
}

/// From `global/pg_control`.
#[derive(Clone, Copy)]
pub struct Control {
    pub block_size: usize,
    pub segment_blocks: u64,
    pub has_checksums: bool,
}

impl Control {
    pub fn above(relation: &Path) -> Option<Self> {
        Name::of(relation)?;
        let relation = path::absolute(relation).ok()?;
        let top = [(1, "global"), (2, "base"), (4, "pg_tblspc")].into_iter().find_map(|(steps, name)| {
            relation.ancestors().nth(steps).filter(|folder| folder.ends_with(name))
        })?;
        let file = read_start(open_ordinary(&top.parent()?.join("global/pg_control")).ok()?, 512).ok()?;
        // What comes before differs between versions. This constant is there to check the format of floats.
        let sizes = memmem::find(&file, &1_234_567f64.to_le_bytes())? + 8;
        let file = Bytes::new(&file, &[]);
        (file.uint(8, 4)? <= NEWEST_CONTROL).then_some(Self {
            block_size: file.uint(sizes, 4)? as usize,
            segment_blocks: file.uint(sizes + 4, 4)?,
            has_checksums: file.uint(sizes + 36, 4)? != 0,
        })
    }
}
