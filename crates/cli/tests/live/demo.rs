//! `waitscope demo`, from start to clean-up.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::rig::{
    Rig, check, equal, mentions, pause,
    recorder::{Running, waitscope},
    report::{Report, Rows},
};

fn start(rig: &Rig, flags: &[&str]) -> Result<(Running, TempDir)> {
    let folder = tempfile::tempdir_in("/var/tmp")?;
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755))?;
    let mut command = waitscope();
    command.args(["demo", "--format=json", "--postgres"]).arg(&rig.installation.bin).args(flags);
    Ok((Running::start(command.current_dir(&folder).env("TMPDIR", folder.path()))?, folder))
}

fn nothing_is_left_but(pages: usize, folder: &Path) -> Result<()> {
    let names: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.file_name()).collect();
    equal("what is left", &names[..], &["waitscope-demo.html"][..pages])?;
    let directories =
        fs::read_dir("/proc")?.flatten().filter_map(|it| fs::read_link(it.path().join("cwd")).ok());
    equal("processes left", directories.filter(|directory| directory.starts_with(folder)).count(), 0)
}

pub fn shows_its_load_and_cleans_up(rig: &Rig) -> Result<()> {
    let (demo, folder) = start(rig, &["--duration=3s"])?;
    let ended = demo.wait()?;
    check(ended.code == Some(0), &ended.stderr)?;
    let report = Report::parse(ended.stdout.as_bytes())?;
    for (statement, wait) in
        [("FROM orders", "DataFileRead"), ("COMMIT", "WALSync"), ("UPDATE stock", "transactionid")]
    {
        let row = report.statement(statement)?.profile.row(wait)?;
        check(row.parts.seconds("blocked") > 0.0, format_args!("{statement} never slept in {wait}"))?;
    }
    mentions(&fs::read_to_string(folder.path().join("waitscope-demo.html"))?, &["UPDATE stock"])?;
    nothing_is_left_but(1, folder.path())
}

pub fn plants_the_fault_that_is_named(rig: &Rig) -> Result<()> {
    let (demo, folder) = start(rig, &["--duration=3s", "--fault=prepared"])?;
    let ended = demo.wait()?;
    check(ended.code == Some(0), &ended.stderr)?;
    let report = Report::parse(ended.stdout.as_bytes())?;
    mentions(&report.findings.first().context("no finding")?.text, &["prepared transaction"])?;
    nothing_is_left_but(1, folder.path())
}

pub fn cleans_up_on_ctrl_c(rig: &Rig) -> Result<()> {
    for (moment, pages) in [("starting a throwaway", 0), ("attached", 1)] {
        let (mut demo, folder) = start(rig, &["--duration=10m"])?;
        demo.until_it_says(moment)?;
        pause(0.2);
        demo.signal(Signal::SIGINT)?;
        let ended = demo.wait()?;
        check(ended.code == Some(0), &ended.stderr)?;
        nothing_is_left_but(pages, folder.path())?;
    }
    Ok(())
}
