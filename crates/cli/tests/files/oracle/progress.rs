//! The bar that a long run shows.

use std::{
    fs::File,
    io::{self, Read, Write},
    process::Stdio,
    thread,
    time::Duration,
};

use nix::pty::openpty;

use super::tracer::Tracer;
use crate::program::{Folder, PROGRAM, Run};

/// The trace comes through a pipe with a pause in it, so the run is long on any machine.
fn slow_run(stderr: Stdio) -> Run {
    let mut tracer = Tracer::new(7, 0);
    while tracer.text.len() < 4 << 20 {
        tracer.query(1, "select total from orders where id = :1", "1", 1);
    }
    let (reader, mut writer) = io::pipe().unwrap();
    let feeder = thread::spawn(move || {
        let (first, second) = tracer.text.as_bytes().split_at(2 << 20);
        writer.write_all(first).unwrap();
        thread::sleep(Duration::from_millis(500));
        writer.write_all(second).unwrap();
    });
    let run = Run::of(Folder::new().command(PROGRAM, &["report", "-"]).stdin(reader).stderr(stderr));
    feeder.join().unwrap();
    run
}

#[test]
fn a_long_run_shows_its_progress_on_a_terminal_only() {
    let terminal = openpty(None, None).unwrap();
    let screen = thread::spawn(move || {
        let mut shown = Vec::new();
        // A terminal whose other side has closed ends with an error.
        let _ = File::from(terminal.master).read_to_end(&mut shown);
        String::from_utf8(shown).unwrap()
    });
    let (watched, piped) = (slow_run(terminal.slave.into()), slow_run(Stdio::piped()));
    let shown = screen.join().unwrap();
    assert!(shown.contains("Reading: "), "{shown:?}");
    assert_eq!((piped.result(), piped.stderr.as_str()), (watched.result(), ""));
}
