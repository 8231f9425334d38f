//! Times a program on a file.

use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

/// Seconds, and peak megabytes.
pub fn run(program: &str, arguments: &[&str], path: &Path) -> Result<(f64, f64)> {
    let began = Instant::now();
    let mut child = Command::new(program)
        .args(arguments)
        .arg(path)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    let mut kibibytes = 0.0;
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{program} failed");
            return Ok((began.elapsed().as_secs_f64(), kibibytes * 1024.0 / 1e6));
        }
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        kibibytes = status
            .split_once("VmHWM:")
            .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok())
            .unwrap_or(kibibytes);
        sleep(Duration::from_millis(5));
    }
}
