//! Passwords, sessions, tokens, and the ways out of a lock-out.

use std::fs;

use serde_json::json;

use super::server::{PASSWORD, Server, make_admin};
use crate::program::Folder;

#[test]
fn nobody_logs_in_until_the_command_line_makes_an_admin() {
    let server = Server::start_in(Folder::new(), &[]);
    assert!(fs::read_to_string(server.folder.path("said")).unwrap().contains("waitscope serve admin NAME"));
    for password in ["", "admin", "nobody's password"] {
        server.nobody.try_password("admin", password).assert_refused(401, "wrong");
    }
    make_admin(&server.folder, &["root"], "too short").assert_refused(1, &["12 to 256 characters"]);
    make_admin(&server.folder, &["two words"], PASSWORD).assert_refused(2, &["letters, digits"]);
    assert_eq!(make_admin(&server.folder, &["root", "--if-none"], PASSWORD).result(), "created admin root\n");
    assert_eq!(
        make_admin(&server.folder, &["root", "--if-none"], "another long password").result(),
        "unchanged\n"
    );
    assert_eq!(server.admin().get("/api/users").column("name"), ["root"]);
}

#[test]
fn wrong_passwords_lock_a_name_and_then_an_address_until_the_command_line_helps() {
    let mut server = Server::start(&[]);
    server.admin().add_user("ann", "viewer");
    // Without --behind-proxy, this header means nothing.
    let from = |number: u32| server.nobody.with("X-Forwarded-For", &format!("192.0.2.{number}"));
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let tries = [1, 2, 3, 4, 5, 6, 7, 8]
            .map(|it| scope.spawn(move || from(it).try_password("ROOT", "guess").status));
        tries.map(|it| it.join().unwrap()).into()
    });
    assert_eq!([401, 429].map(|status| statuses.iter().filter(|it| **it == status).count()), [5, 3]);
    from(9).try_password("root", PASSWORD).assert_refused(429, "Wait 15 minutes");
    from(9).log_in("ann");
    (0..15)
        .for_each(|it| from(it).try_password(&format!("secret{it}"), "guess").assert_refused(401, "wrong"));
    server.restart(&[]);
    server.nobody.try_password("ann", PASSWORD).assert_refused(429, "too many");

    assert_eq!(make_admin(&server.folder, &["root"], PASSWORD).result(), "reset admin root\n");
    let audit = server.admin().get("/api/audit");
    assert_eq!(audit.column("action").iter().filter(|it| *it == "login.fail").count(), 20);
    assert!(!audit.text().contains("secret") && audit.column("address").contains(&json!("127.0.0.1")));
}

#[test]
fn sessions_and_tokens_end_with_a_new_password_a_ban_or_a_revocation() {
    let server = Server::start(&[]);
    let (admin, nobody) = (server.admin(), &server.nobody);
    let ann = format!("/api/users/{}", admin.add_user("ann", "operator"));
    let change = |fields| _ = admin.call("PATCH", &ann, fields).json();
    let ban = || {
        change(json!({ "disabled": true }));
        nobody.try_password("ann", PASSWORD).assert_refused(401, "wrong");
        change(json!({ "disabled": false }));
    };
    let set_own = |current| {
        nobody.log_in("ann").call(
            "PUT",
            "/api/session/password",
            json!({ "current_password": current, "new_password": PASSWORD }),
        )
    };
    let session = nobody.log_in("ann");
    let (id, secret) = session.new_token();
    admin.delete(&format!("/api/tokens/{id}")).text();
    nobody.bearing(&secret).get("/api/runs").assert_refused(401, "API token");
    set_own("guess").assert_refused(403, "current password");
    change(json!({ "role": "viewer" }));
    session.upload("x", b"").assert_refused(403, "operator");

    let endings: [&dyn Fn(); 5] = [
        &ban,
        &|| change(json!({ "password": PASSWORD })),
        &|| _ = set_own(PASSWORD).text(),
        &|| _ = admin.delete(&format!("{ann}/logins")).text(),
        &|| _ = admin.delete(&ann).text(),
    ];
    for end in endings {
        let session = nobody.log_in("ann");
        let both = [nobody.bearing(&session.new_token().1), session];
        both.iter().for_each(|it| assert_eq!(it.get("/api/session").json()["user"]["name"], "ann"));
        end();
        both.iter().for_each(|it| it.get("/api/session").assert_refused(401, "log in"));
    }
}

#[test]
fn the_last_admin_stays() {
    let server = Server::start(&[]);
    let admin = server.admin();
    admin.delete("/api/users/1").assert_refused(409, "last admin");
    for change in [json!({ "role": "operator" }), json!({ "disabled": true })] {
        admin.call("PATCH", "/api/users/1", change).assert_refused(409, "last admin");
    }
    admin
        .post("/api/users", json!({ "name": "Root", "role": "admin", "password": PASSWORD }))
        .assert_refused(409, "taken");
    admin.add_user("ann", "admin");
    admin.delete("/api/users/1").text();
    assert_eq!(
        server.nobody.log_in("ann").get("/api/audit?user=root").column("action"),
        ["user.delete", "user.create", "login"]
    );
}

#[test]
fn no_password_session_or_token_is_stored() {
    let server = Server::start(&[]);
    let login = server.nobody.try_password("root", PASSWORD);
    let cookie = login.header("set-cookie");
    assert!(cookie.contains("; HttpOnly; SameSite=Strict"), "{cookie}");
    let (session, token) = (cookie.split(['=', ';']).nth(1).unwrap(), server.admin().new_token().1);
    let files = ["data/waitscope.db", "data/waitscope.db-wal"]
        .map(|name| fs::read(server.folder.path(name)).unwrap())
        .concat();
    let holds = |text: &str| memchr::memmem::find(&files, text.as_bytes()).is_some();
    assert_eq!(
        ["$argon2id$", "script", PASSWORD, session, &token].map(holds),
        [true, true, false, false, false]
    );
    server.nobody.bearing(session).get("/api/session").assert_refused(401, "API token");
}
