//! Inputs that give no report: one message with the cause and the remedy, and no output file.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use crate::inputs::{capture, four_sessions};
use crate::program::{Folder, PROGRAM, Run};

const NOBODY: u32 = 65534;

#[track_caller]
fn assert_unreadable(folder: &Folder, cause: &str, remedy: &str) {
    let run = folder.run(&["report", "in.wsc", "-o", "out.html"]);
    run.assert_refused(1, &["cannot read in.wsc", cause, remedy]);
    assert!(!folder.path("out.html").exists());
}

#[test]
fn a_missing_file() {
    assert_unreadable(&Folder::new(), "no such file", "Check the name");
}

#[test]
fn a_folder() {
    let folder = Folder::new();
    fs::create_dir(folder.path("in.wsc")).unwrap();
    assert_unreadable(&folder, "it is a folder", "Name captures, SQL traces or AWR reports");
}

#[test]
fn an_empty_file() {
    assert_unreadable(&Folder::with("in.wsc", ""), "it is empty", "Check that the recording");
}

#[test]
fn a_file_that_is_not_a_capture() {
    let folder = Folder::with("in.wsc", "SELECT 1;\n");
    assert_unreadable(&folder, "it looks like text", "waitscope record");
}

#[test]
fn a_capture_of_a_newer_format_version() {
    // The header's checksum covers the version, so changing that alone would be mere damage.
    let version_and_checksum = [1000, 0xa407_fd7d].map(u32::to_le_bytes).concat();
    let mut bytes = capture(&four_sessions());
    bytes[8..16].copy_from_slice(&version_and_checksum);
    assert_unreadable(&Folder::with("in.wsc", bytes), "format version 1000", "Upgrade waitscope");
}

#[test]
fn a_bad_file_after_a_good_one_gives_no_partial_report() {
    let folder = Folder::with("good.wsc", capture(&four_sessions()));
    folder.run(&["report", "good.wsc", "gone.wsc"]).assert_refused(1, &["cannot read gone.wsc"]);
}

#[test]
fn a_file_without_permission_to_read() {
    let folder = Folder::with("in.wsc", capture(&four_sessions()));
    let set_mode = |name, mode| fs::set_permissions(folder.path(name), Permissions::from_mode(mode)).unwrap();
    let arguments = ["report", "in.wsc"];
    let mut command = folder.command(PROGRAM, &arguments);
    // Root reads anything, and another user may not reach the build folder.
    if nix::unistd::geteuid().is_root() {
        // A copy written by this process could still be open in another test's child, and so not start.
        Run::of(&mut folder.command("install", &["-m", "755", PROGRAM, "waitscope"])).result();
        set_mode(".", 0o755);
        command = folder.command(folder.path("waitscope"), &arguments);
        command.uid(NOBODY).gid(NOBODY);
    }

    set_mode("in.wsc", 0o644);
    assert!(Run::of(&mut command).result().contains("DB time 1.50 s"), "reading needs no root");
    set_mode("in.wsc", 0o000);
    let phrases = ["cannot read in.wsc", "permission denied", "read it as the user who recorded it"];
    Run::of(&mut command).assert_refused(1, &phrases);
}
