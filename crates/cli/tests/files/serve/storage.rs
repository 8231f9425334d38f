//! The data folder: its database across releases, its lock, its privacy and its retention.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::results::CAPTURE;
use super::server::{PASSWORD, Server, make_admin, serve, until};
use crate::program::{Folder, Run};

/// Made by the first release, and never to be made again.
const VERSION_1: &[u8] = include_bytes!("../../../../../testdata/serve/v1.db");
/// Where SQLite's header has `user_version`.
const VERSION_AT: usize = 60;

/// A SQL trace of about this size.
pub fn trace_of(bytes: usize) -> Vec<u8> {
    let wait = "WAIT #1: nam='db file sequential read' ela= 100 p1=1 p2=1 p3=1\n";
    [&include_bytes!("../../../../../testdata/oracle/9i.trc")[..], wait.repeat(bytes / wait.len()).as_bytes()]
        .concat()
}

fn folder_with(name: &str, content: &[u8]) -> Folder {
    let folder = Folder::new();
    let path = folder.path("data").join(name);
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    fs::set_permissions(folder.path("data"), fs::Permissions::from_mode(0o755)).unwrap();
    folder
}

#[test]
fn the_first_releases_database_opens_with_all_that_it_held() {
    let server = Server::start_in(
        folder_with("waitscope.db", VERSION_1),
        &["--keep-age=36500d", "--keep-audit=36500d"],
    );
    let (admin, ann) = (
        server.admin(),
        server.nobody.bearing(include_str!("../../../../../testdata/serve/v1.token").trim()),
    );
    assert_eq!(admin.get("/api/users").column("role"), ["operator", "admin"]);
    assert_eq!(ann.get("/api/templates").json()[0]["parameters"][0]["max"], 60);
    let runs = ann.get("/api/runs");
    assert_eq!(runs.column("status"), ["succeeded"]);
    assert_eq!(runs.column("parameters"), [json!({ "seconds": 5 })]);
    assert_eq!(ann.get("/api/results").column("name"), ["slow.wsc", "db1"]);
    server.put("runs/1/results/db1.wsc", CAPTURE);
    server.put("uploads/2/slow.wsc", CAPTURE);
    assert_eq!(
        ann.get("/api/diff?a=1&b=2&format=json").json()["a"]["db_time_s"],
        ann.get("/api/results/1").json()["db_time_s"]
    );
    assert!(admin.get("/api/audit").column("action").contains(&json!("grant.add")));
    assert_eq!(ann.upload("new.wsc", CAPTURE).id(), 3);
}

#[test]
fn a_newer_or_foreign_database_or_folder_is_refused_and_left_as_it_is() {
    let mut newer = VERSION_1.to_vec();
    newer[VERSION_AT + 2] = 1;
    for (name, content, phrase) in [
        ("waitscope.db", &newer[..], "a newer waitscope"),
        ("waitscope.db", CAPTURE, "not a database"),
        ("scratch/notes", b"mine", "no waitscope.db"),
        ("letter", b"mine", "no waitscope.db"),
    ] {
        let folder = folder_with(name, content);
        Run::of(&mut serve(&folder, &[])).assert_refused(1, &[phrase]);
        make_admin(&folder, &["root"], PASSWORD).assert_refused(1, &[phrase]);
        assert!(fs::read(folder.path("data").join(name)).unwrap() == content);
    }
}

#[test]
fn a_folder_is_private_and_has_one_server() {
    let server = Server::start(&[]);
    Run::of(&mut serve(&server.folder, &[])).assert_refused(1, &["another waitscope", "--data"]);
    server.admin().upload("mine.wsc", CAPTURE).id();
    for name in ["", "waitscope.db", "waitscope.db-wal", "keys", "uploads/1/mine.wsc"] {
        assert_eq!(
            server.folder.path("data").join(name).metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{name}"
        );
    }
}

#[test]
fn the_oldest_go_when_there_is_too_much_and_all_in_their_time() {
    let mut server = Server::start(&["--keep-size=1M"]);
    let admin = server.admin();
    let names_after = |name, bytes| {
        admin.upload(name, &trace_of(bytes)).id();
        admin.get("/api/results").column("name")
    };
    assert_eq!(names_after("a", 400_000), ["a"]);
    assert_eq!(names_after("b", 400_000), ["b", "a"]);
    assert_eq!(names_after("c", 400_000), ["c", "b"]);
    assert_eq!(names_after("d", 2_000_000), ["d"]);
    assert_eq!(admin.get("/api/audit?count=1").column("action"), ["retention.delete"]);

    server.put("uploads/77/left-by-a-crash", "");
    server.restart(&["--keep-age=500ms", "--keep-audit=500ms"]);
    let admin = server.admin();
    admin.upload("e", CAPTURE).id();
    until("all is gone", || {
        ["/api/results", "/api/audit"].iter().all(|it| admin.get(it).json() == json!([]))
    });
    assert_eq!(fs::read_dir(server.folder.path("data/uploads")).unwrap().count(), 0);
}
