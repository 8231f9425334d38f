//! Password, service and option files, as editors save them.

use std::{
    fs::{self, Permissions},
    io::{Read, Write},
    os::unix::{fs::PermissionsExt, net::UnixListener},
    thread,
};

use crate::program::{Folder, PROGRAM, Run};

fn forms(text: &str) -> [Vec<u8>; 4] {
    let marked = format!("\u{feff}{text}").replace('\n', "\r\n");
    [
        text.replace('\n', "\r").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.into(),
        [b"# caf\xe9\n", text.as_bytes()].concat(),
    ]
}

/// With `content` as the file `name` in its home, which is also where the server's socket is.
fn snap(folder: &Folder, name: &str, content: &[u8], connect: &str) -> Run {
    fs::write(folder.path(name), content).unwrap();
    fs::set_permissions(folder.path(name), Permissions::from_mode(0o600)).unwrap();
    let connect = connect.replace("HOME", &folder.path("").display().to_string());
    Run::of(
        folder.command(PROGRAM, &["snap", "--connect", &connect]).env_clear().env("HOME", folder.path("")),
    )
}

#[test]
fn a_password_file_in_any_form_gives_the_same_password() {
    let folder = Folder::new();
    let server = UnixListener::bind(folder.path(".s.PGSQL.5432")).unwrap();
    let hear_password = |server: UnixListener| {
        let (mut client, _) = server.accept().unwrap();
        let mut piece = [0; 1000];
        assert!(client.read(&mut piece).unwrap() > 0);
        client.write_all(b"R\0\0\0\x08\0\0\0\x03").unwrap();
        let length = client.read(&mut piece).unwrap();
        String::from_utf8_lossy(&piece[..length]).into_owned()
    };
    for form in forms("*:*:*:bob:no\n*:5432:shop:ann:sésame\n*:*:*:*:no\n") {
        let server = server.try_clone().unwrap();
        let heard = thread::spawn(move || hear_password(server));
        snap(&folder, ".pgpass", &form, "host=HOME user=ann dbname=shop").assert_refused(1, &["as ann"]);
        let heard = heard.join().unwrap();
        assert!(heard.ends_with("\x0csésame\0"), "{heard:?}");
    }
}

#[test]
fn a_service_or_an_option_file_is_read_in_any_form_and_refused_where_its_own_client_would() {
    let folder = Folder::new();
    for (name, heading, connect) in [
        (".pg_service.conf", "[shop]", "service=shop host=HOME"),
        ("my.cnf", "[client]", "mariadb://?defaults-file=my.cnf&socket=HOME/none"),
    ] {
        let with = |content: &[u8]| snap(&folder, name, content, connect);
        for form in forms(&format!("{heading}\nuser=zoë\n")) {
            with(&form).assert_refused(1, &["cannot log in as zoë"]);
        }
        let run = with(format!("{heading}\npassword: sesame\n").as_bytes());
        run.assert_refused(1, &["line 2", name, "NAME=VALUE"]);
        assert!(!run.stderr.contains("sesame"));
        with(&vec![b'\n'; (1 << 20) + 1]).assert_refused(1, &["longer than 1 MiB"]);
    }
}
