//! The tables' files and device: keeping them out of the page cache, and counting what is read.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use nix::sys::stat::{major, minor};
use waitscope_analysis::lab::{
    Run,
    io::{DEVICE_READ_BYTES, DEVICE_READS, Mode},
};
use waitscope_host::{DeviceNumber, Host};

use super::Table;
use crate::experiment::{Error, Product, Session, Stage, evict, open_data_file};

const SECTOR: f64 = 512.0;

#[derive(Default)]
pub struct Storage {
    /// Of each table and its index. Only PostgreSQL reads through the page cache.
    files: Vec<Vec<File>>,
    device: Option<DeviceNumber>,
    pub device_name: Option<String>,
}

/// A large relation has a file for each gigabyte.
fn segments(first: &Path) -> impl Iterator<Item = File> + use<> {
    let (first, stem) = (first.to_owned(), first.to_owned());
    let paths =
        [first].into_iter().chain((1u32..).map(move |number| stem.with_extension(number.to_string())));
    paths.map_while(|path| open_data_file(&path))
}

fn paths_of(table: &Table, session: &mut Session, stage: &Stage) -> Option<Vec<PathBuf>> {
    let (name, data) = (&table.name, stage.data()?);
    match table.product {
        Product::Postgres => {
            let query = format!("SELECT pg_relation_filepath('{name}'), pg_relation_filepath('{name}_id')");
            Some(
                session
                    .rows(&query)
                    .ok()?
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|path| data.join(path))
                    .collect(),
            )
        }
        Product::MariaDb => Some(vec![data.join(stage.schema()).join(format!("{name}.ibd"))]),
        Product::Oracle => None,
    }
}

impl Storage {
    pub fn find(stage: &Stage, session: &mut Session, tables: &[Table], mode: Mode) -> Self {
        let paths: Vec<_> =
            tables.iter().map(|table| paths_of(table, session, stage).unwrap_or_default()).collect();
        let first = paths.iter().flatten().next().and_then(|path| path.metadata().ok());
        let device =
            first.map(|it| DeviceNumber { major: major(it.dev()) as u32, minor: minor(it.dev()) as u32 });
        let host = Host::local();
        let device = device.filter(|&device| host.activity(host.disk_of(device)).is_some());

        let is_evicted = mode == Mode::Physical && stage.product == Product::Postgres;
        let open = |paths: &Vec<PathBuf>| paths.iter().flat_map(|path| segments(path)).collect();
        let files: Vec<Vec<_>> = paths.iter().filter(|_| is_evicted).map(open).collect();
        // Only clean pages can be evicted.
        files.iter().flatten().for_each(|file| _ = file.sync_data());
        if files.iter().any(Vec::is_empty) {
            stage.audience.warn(
                "The tables' files are out of reach, so the server's page cache may answer reads. Run this as \
                 root on the server's host, or make the working set larger than its memory.",
            );
        }
        Self { files, device, device_name: device.and_then(|device| host.device_name(device)) }
    }

    pub fn files_of(&self, table: usize) -> &[File] {
        self.files.get(table).map_or(&[], Vec::as_slice)
    }

    pub fn evict_all(&self) {
        self.files.iter().flatten().for_each(evict);
    }

    /// The requests and the sectors that the device has read for anyone.
    fn reads(&self) -> Option<(f64, f64)> {
        let line =
            fs::read_to_string(Host::local().path(format!("sys/dev/block/{}/stat", self.device?))).ok()?;
        let mut numbers = line.split_whitespace().map(|number| number.parse().ok());
        numbers.next()?.zip(numbers.nth(1)?)
    }

    pub fn counting(&self, work: impl FnOnce() -> Result<Run, Error>) -> Result<Run, Error> {
        let before = self.reads();
        let mut run = work()?;
        if let Some((before, after)) = before.zip(self.reads()) {
            run.figures.insert(DEVICE_READS.to_owned(), after.0 - before.0);
            run.figures.insert(DEVICE_READ_BYTES.to_owned(), (after.1 - before.1) * SECTOR);
        }
        Ok(run)
    }
}
