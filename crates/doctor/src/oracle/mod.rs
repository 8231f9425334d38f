//! Checks of an Oracle instance. None has been run on a real Oracle Database, and each says so.
//!
//! Those for ORA-27140 follow Frits Hoogland's "Starting an instance with sqlplus and running into ORA-27302: failure
//! occurred at: skgpwinit6".

mod asm;
mod group;
pub mod keystore;
mod program;
mod semaphores;

use std::{
    io,
    path::{Path, PathBuf},
};

use waitscope_analysis::checks::Check;
use waitscope_sql::Connection;

use crate::server::{Entry, InstanceName, Server};

pub struct Instance<'a> {
    server: &'a Server,
    name: &'a InstanceName,
    /// The program that the next connection runs, which after a relink is not the one that the instance does.
    program: io::Result<PathBuf>,
}

impl<'a> Instance<'a> {
    pub fn new(server: &'a Server, name: &'a InstanceName) -> Self {
        // Even its own user may not look into a process that was started setgid.
        let program = running_program(server).or_else(|error| listed_program(server, &name.sid).ok_or(error));
        Self { server, name, program }
    }

    fn home(&self) -> Option<&Path> {
        self.program.as_ref().ok()?.ancestors().nth(2)
    }

    fn program_file(&self) -> io::Result<Entry> {
        let path = self.program.as_ref().map_err(|error| io::Error::from(error.kind()))?;
        self.server.files()?.find(path)
    }
}

/// A relink renames the old file to `oracleO`, or removes it.
fn running_program(server: &Server) -> io::Result<PathBuf> {
    let path = server.link("exe")?;
    let is_oracle = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"oracle"));
    Ok(if is_oracle { path.with_file_name("oracle") } else { path })
}

/// Under RAC, oratab has the database's name, which lacks the instance's number.
fn listed_program(server: &Server, sid: &str) -> Option<PathBuf> {
    let table = server.files().ok()?.read("/etc/oratab").ok()?;
    let home = |name: &str| {
        table.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')?.split(':').next())
    };
    let database = sid.trim_end_matches(|it: char| it.is_ascii_digit()).trim_end_matches('_');
    home(sid)
        .or_else(|| home(database))
        .filter(|home| home.starts_with('/'))
        .map(|home| Path::new(home).join("bin/oracle"))
}

/// `running` are all the host's servers, some of which may share the instance's home or its disks.
pub fn checks(
    instance: &Instance,
    running: &[Server],
    asm_disks: &[PathBuf],
    login: Option<&mut Connection>,
) -> Vec<Check> {
    let file = instance.program_file();
    let mut checks = vec![
        program::check(instance, &file),
        group::check(instance, &file, running),
        semaphores::check(instance, file.as_ref().ok(), running),
    ];
    if !instance.name.is_asm() {
        checks.push(asm::check(instance, &file, running, asm_disks));
        checks.extend(key_checks(Some(instance), login));
    }
    checks.into_iter().map(unproven).collect()
}

pub fn key_checks(instance: Option<&Instance>, login: Option<&mut Connection>) -> Vec<Check> {
    keystore::checks(instance, login).into_iter().map(unproven).collect()
}

fn unproven(check: Check) -> Check {
    Check { unproven: true, ..check }
}
