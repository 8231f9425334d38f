//! A new version of a stored format must come with a sample, which every later release has to open.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::program::Folder;

fn listed(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(format!("{}/../../{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn bytes_at(path: &Path, at: usize) -> Option<[u8; 4]> {
    fs::read(path).unwrap().get(at..)?.first_chunk().copied()
}

#[test]
fn a_capture_of_each_version_is_kept_and_opens() {
    for version in 1..=waitscope_format::VERSION {
        let mut captures = listed("testdata/captures");
        captures.retain(|path| bytes_at(path, 8) == Some(version.to_le_bytes()));
        assert!(!captures.is_empty(), "add a capture of version {version} to testdata/captures");
        for path in captures {
            let run = Folder::new().run(&["report", path.to_str().unwrap(), "--format=json"]);
            assert!(run.json()["db_time_s"].is_number() && !run.stderr.contains("newer"), "{path:?}");
        }
    }
}

/// `serve::storage` opens them.
#[test]
fn a_database_of_each_version_is_kept() {
    for version in 1..=listed("crates/serve/src/store/migrations").len() as u32 {
        let is_of_version = |path: &PathBuf| bytes_at(path, 60) == Some(version.to_be_bytes());
        assert!(listed("testdata/serve").iter().any(is_of_version), "add v{version}.db to testdata/serve");
    }
}
