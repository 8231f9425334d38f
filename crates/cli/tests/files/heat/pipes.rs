//! Input that is drawn as it arrives.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
    os::fd::AsFd,
};

use anyhow::Result;
use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::stat::Mode,
    unistd::mkfifo,
};

use super::{ours::reads, printers::*, *};
use crate::{
    inputs::capture_and_total_ends,
    oracle::tracer::{READ, Tracer},
    program::PROGRAM,
    tmux::Terminal,
};

/// Shows `first` while the pipe is still open, and then with the rest, `whole`.
fn draws_in_two_steps(content: &[u8], cut: usize, first: &str, whole: &str) -> Result<()> {
    let folder = Folder::new();
    mkfifo(&folder.path("pipe"), Mode::S_IRWXU)?;
    let terminal = Terminal::run("cat pipe | waitscope heatmap", &folder.path(""), (80, 24))?;
    let mut pipe = File::create(folder.path("pipe"))?;
    pipe.write_all(&content[..cut])?;
    assert!(!terminal.shows(&[first, "latest"])?.contains("restored"));
    pipe.write_all(&content[cut..])?;
    drop(pipe);
    assert!(terminal.is_restored(0)?.contains(whole));
    Ok(())
}

#[test]
fn a_tool_s_output_is_drawn_before_it_ends() -> Result<()> {
    for content in [records(&CUMULATIVE), bcc(&INTERVALS), bpftrace(&INTERVALS), dtrace(&CUMULATIVE)] {
        let last = content.find("10:00:06").unwrap();
        let cut = content[..last].rfind("<begin").unwrap_or(content[..last].rfind('\n').unwrap() + 1);
        draws_in_two_steps(content.as_bytes(), cut, "110 operations", "180 operations")?;
    }
    let (log, bcc) = (fio(&INTERVALS), bcc(&INTERVALS));
    draws_in_two_steps(log.as_bytes(), fio(&INTERVALS[..2]).len(), "110 operations", "180 operations")?;
    // A buffered writer stops anywhere.
    draws_in_two_steps(bcc.as_bytes(), bcc.rfind("512 ->").unwrap(), "170 operations", "180 operations")
}

#[test]
fn a_trace_and_a_capture_are_drawn_before_they_end() -> Result<()> {
    let mut tracer = Tracer::new(7, 0);
    tracer.statement(1, "select total from orders");
    let cuts = [(); 5].map(|()| {
        tracer.call("FETCH", 1, 10, 1, |it| it.wait(1, READ, 700_000));
        tracer.text.len()
    });
    draws_in_two_steps(tracer.text.as_bytes(), cuts[2], "3 waits", "5 waits")?;
    let (capture, ends) = capture_and_total_ends(&reads(0..10));
    draws_in_two_steps(&capture, ends[4], "12 waits", "30 waits")
}

#[test]
fn records_are_written_as_they_come_and_a_closed_reader_ends_it() -> Result<()> {
    let (input, mut writer) = io::pipe()?;
    let folder = Folder::new();
    let mut command = folder.command(PROGRAM, &["heatmap", "--format=latencymap"]);
    let (reader, output) = io::pipe()?;
    let mut child = command.stdin(input).stdout(output.try_clone()?).spawn()?;
    writer.write_all(bcc(&INTERVALS).as_bytes())?;
    assert!(BufReader::new(reader).lines().any(|line| line.unwrap() == "256,70"));
    // Another test's child may hold the reading end until it has started.
    assert_eq!(poll(&mut [PollFd::new(output.as_fd(), PollFlags::empty())], 60_000u16)?, 1);
    writer.write_all(bcc(&[(8, [1; 4]), (10, [1; 4])]).as_bytes())?;
    assert_eq!(child.wait()?.code(), Some(0));
    Ok(())
}

#[test]
fn ctrl_c_keeps_what_the_tool_prints_as_it_ends() -> Result<()> {
    let folder = Folder::with("last", bcc(&INTERVALS));
    let script = r#"sh -c 'trap "cat last; exit" INT; sleep 0.5; echo ready >&2; while sleep 0.05; do :; done' | waitscope heatmap"#;
    let terminal = Terminal::run(script, &folder.path(""), (80, 30))?;
    terminal.shows(&["ready"])?;
    assert!(terminal.press("C-c")?.shows(&["restored"])?.contains("180 operations"));
    Ok(())
}
