//! A wall clock that is set while it records. That is done only in a guest.

use std::{env, fs, process::Command};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::Signal;
use waitscope_model::Interval;

use super::load::{Load, start_of};
use crate::rig::{
    Rig, check,
    clients::succeed,
    equal,
    guest::{GUESTS, is_in_guest},
    mentions, pause,
    recorder::{Running, report_of, waitscope},
    within,
};

pub fn long_steps_of_the_wall_clock_change_no_length_of_time(rig: &Rig) -> Result<()> {
    if is_in_guest()? {
        return step_the_clock(rig);
    }
    let printed = GUESTS[0].run(&format!(
        "CI=true '{}' --color never long_steps_of_the_wall_clock || true",
        env::current_exe()?.display()
    ))?;
    mentions(&printed, &["ok. 1 passed"])
}

fn step_the_clock(rig: &Rig) -> Result<()> {
    let (cluster, folder) = (rig.cluster(&[])?, tempfile::tempdir()?);
    let mut command = waitscope();
    command.args([
        "record",
        "--max-cost=100",
        "--rotate=1d",
        "--keep-age=1d",
        &format!("--pid={}", cluster.pid()),
    ]);
    let mut rotating = Running::start(command.arg("-o").arg(folder.path()))?;
    rotating.until_it_says("attached to")?;
    let (single, load) = (rig.record(&cluster, &[])?, Load::start(&cluster, 0.1)?);
    let mut set_to = Vec::new();
    // The first file is closed before the last step, which is past its age.
    for (hours, then) in [(-3, 17.0), (72, 3.0)] {
        load.advance(5)?;
        // A step would stretch or cut the server's own sleeps.
        set_to.push(load.between_rounds(|| {
            let time = Timestamp::now() + SignedDuration::from_hours(hours);
            succeed(Command::new("date").arg(format!("--set=@{}", time.as_second()))).map(|_| time)
        })?);
        pause(then);
    }
    let (work, capture) = (load.end()?, single.stop()?);
    rotating.signal(Signal::SIGTERM)?;
    equal("the exit code", rotating.wait()?.code, Some(0))?;

    let steps = ["clock was set back by 1080", "clock was set forward by 259"];
    mentions(&work.agrees_with_file(&capture.path)?.all_warnings(), &steps)?;
    let files = fs::read_dir(&folder)?.map(|file| start_of(&file?.path())).collect::<Result<Vec<_>>>()?;
    check(files.len() >= 3, format_args!("there are {} files", files.len()))?;
    let (whole, start) = (report_of(folder.path(), &[])?, *files.iter().min().context("no file")?);
    work.agrees_with(&whole, Interval::new(start, start + (whole.duration_s * 1e9) as u64))?;
    mentions(&whole.all_warnings(), &steps)?;
    // The files after a step go by the new clock.
    let [from, to] = [6, 10].map(|seconds| set_to[0] + SignedDuration::from_secs(seconds));
    let part = report_of(folder.path(), &[&format!("--from={from}"), &format!("--to={to}")])?;
    within(25.0, "a range by the new clock", part.duration_s, 4.0..=4.0)
}
