//! Pipes and output files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::inputs::{capture, four_sessions};
use crate::program::{Folder, PROGRAM, Run};

const FORMATS: [&str; 3] = ["text", "json", "html"];

fn folder() -> Folder {
    Folder::with("in.wsc", capture(&four_sessions()))
}

#[test]
fn a_dash_reads_standard_input() {
    // A pipe cannot seek, as a redirected file could. The capture fits in its buffer.
    let (reader, mut writer) = io::pipe().unwrap();
    writer.write_all(&capture(&four_sessions())).unwrap();
    drop(writer);
    let piped = Run::of(Folder::new().command(PROGRAM, &["report", "-"]).stdin(reader));
    assert_eq!(piped.result(), folder().run(&["report", "in.wsc"]).result());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for format in FORMATS {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let folder = folder();
        let run = Run::of(folder.command(PROGRAM, &["report", "in.wsc", "--format", format]).stdout(writer));
        assert_eq!((run.code, run.stderr.as_str()), (Some(0), ""), "{format}");
    }
}

#[test]
fn a_full_disk_is_not_taken_for_a_closed_pipe() {
    let (folder, full) = (folder(), File::options().write(true).open("/dev/full").unwrap());
    let run = Run::of(folder.command(PROGRAM, &["report", "in.wsc"]).stdout(full));
    run.assert_refused(1, &["cannot write to standard output"]);
}

#[test]
fn piped_text_has_no_colour() {
    let run = folder().run(&["report", "in.wsc"]);
    assert!(run.result().contains("DataFileRead") && !run.stdout.contains('\x1b'), "{run:?}");
}

#[test]
fn output_files_are_private_and_take_their_format_from_their_name() {
    let folder = folder();
    for format in FORMATS {
        let name = format!("out.{format}");
        // With no mask, the mode can only be the program's own doing.
        let script = format!(r#"umask 0 && exec "$0" report in.wsc -o {name}"#);
        assert_eq!(Run::of(&mut folder.command("sh", &["-c", &script, PROGRAM])).result(), "");
        let path = folder.path(&name);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o7777, 0o600, "{name}");
        let printed = folder.run(&["report", "in.wsc", "--format", format]);
        assert!(fs::read_to_string(path).unwrap() == printed.result(), "{name} is not the {format} report");
    }
}

#[test]
fn an_existing_file_is_left_as_it_is() {
    let folder = folder();
    fs::write(folder.path("notes.txt"), "precious").unwrap();
    for name in ["notes.txt", "in.wsc"] {
        let before = fs::read(folder.path(name)).unwrap();
        let run = folder.run(&["report", "in.wsc", "-o", name]);
        run.assert_refused(1, &[&format!("{name} already exists"), "Choose another name"]);
        assert_eq!(fs::read(folder.path(name)).unwrap(), before);
    }
}

#[test]
fn a_dangling_link_is_neither_followed_nor_replaced() {
    let folder = folder();
    symlink("elsewhere", folder.path("link")).unwrap();
    let run = folder.run(&["report", "in.wsc", "-o", "link"]);
    run.assert_refused(1, &["link already exists", "Choose another name"]);
    assert_eq!(fs::read_link(folder.path("link")).unwrap(), Path::new("elsewhere"));
    assert!(!folder.path("elsewhere").exists());
}

#[test]
fn a_missing_output_folder_is_named() {
    let run = folder().run(&["report", "in.wsc", "-o", "reports/out.html"]);
    run.assert_refused(1, &["cannot create reports/out.html", "Make the folder first"]);
}
