//! What `snap` does before it has a server.

use std::{
    fs,
    io::Read,
    net::{Ipv4Addr, TcpListener},
    thread,
};

use crate::program::{Folder, PROGRAM, Run};

#[test]
fn a_password_on_the_command_line_is_refused_and_not_repeated() {
    let folder = Folder::new();
    let nowhere = folder.path("nowhere").display().to_string();
    for (connect, place) in [
        (format!("postgresql://ann:sesame@/shop?host={nowhere}"), ".pgpass"),
        (format!("host={nowhere} password=sesame"), ".pgpass"),
        (format!("mariadb://ann:sesame@?no-defaults&socket={nowhere}"), ".my.cnf"),
        ("ann/sesame".to_owned(), "WAITSCOPE_PASSWORD"),
    ] {
        let run = folder.run(&["snap", "--connect", &connect, "-o", "out.wsc"]);
        run.assert_refused(2, &["process list", place]);
        assert!(!run.stderr.contains("sesame") && !folder.path("out.wsc").exists());
    }
}

#[test]
fn an_end_needs_its_beginning_and_a_beginning_replaces_no_other_file() {
    let folder = Folder::with("notes", "mine");
    let connect = format!("host={}", folder.path("nowhere").display());
    folder.run(&["snap", "end", "--state=none"]).assert_refused(1, &["Run `waitscope snap begin` first"]);
    folder.run(&["snap", "end", "--state=notes"]).assert_refused(1, &["is not from"]);
    folder
        .run(&["snap", "begin", "--connect", &connect, "--state=notes"])
        .assert_refused(1, &["already exists"]);
    folder.run(&["snap", "--connect", &connect, "-o", "notes"]).assert_refused(1, &["already exists"]);
    folder.run(&["snap", "--connect", &connect]).assert_refused(1, &["cannot log in", "nowhere"]);
    assert_eq!(fs::read(folder.path("notes")).unwrap(), b"mine");
}

#[test]
fn an_oracle_connect_string_goes_to_the_listener_with_no_oracle_software() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let connect = format!("ann@{}/shop", listener.local_addr().unwrap());
    let heard = thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        let (mut heard, mut piece) = (String::new(), [0; 1000]);
        while !heard.contains("SERVICE_NAME")
            && let Ok(size @ 1..) = client.read(&mut piece)
        {
            heard += &String::from_utf8_lossy(&piece[..size]);
        }
        heard
    });
    let folder = Folder::new();
    let mut command = folder.command(PROGRAM, &["snap", "--connect", &connect]);
    let run = Run::of(command.env("WAITSCOPE_PASSWORD", "sesame").env("PATH", "").env_remove("ORACLE_HOME"));
    run.assert_refused(1, &["cannot log in as ann@127.0.0.1", "Check that the server runs"]);
    let heard = heard.join().unwrap();
    assert!(heard.contains("(SERVICE_NAME=shop)") && !heard.contains("sesame"), "{heard}");
}
