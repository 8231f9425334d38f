//! An entry point for each parser. `crates/cli/tests/parsers.rs` runs the same ones.

mod binaries;
mod captures;
mod hosts;
mod made_up;
mod memories;
mod program;
mod records;
mod rows;
mod texts;

use tempfile::NamedTempFile;

/// Gives whether the input was understood. It must not panic, hang or fill the memory.
pub type Target = fn(&[u8]) -> bool;

/// Each has a folder of that name in `seeds`.
pub const TARGETS: &[(&str, Target)] = &[
    ("awr", records::report),
    ("blocks", binaries::blocks),
    ("calls", records::calls),
    ("capture", captures::file),
    ("clients", texts::client_files),
    ("elf", binaries::elf),
    ("hex", binaries::blocks),
    ("kernel", hosts::kernel),
    ("keys", rows::keys),
    ("lab", records::lab),
    ("latencies", records::latencies),
    ("logs", texts::log),
    ("mariadb", memories::mariadb),
    ("messages", texts::message),
    ("options", hosts::mariadb_options),
    ("oracle", memories::oracle),
    ("packed", records::report),
    ("packets", binaries::packets),
    ("payloads", captures::payloads),
    ("postgres", memories::postgres),
    ("procfs", hosts::procfs),
    ("replies", binaries::replies),
    ("requests", binaries::requests),
    ("rules", texts::rules),
    ("settings", hosts::oracle_settings),
    ("snap", rows::snap),
    ("sql", texts::sql),
    ("stacks", records::stacks),
    ("trace", records::trace),
    ("values", texts::values),
];

fn file_of(input: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    file
}
