//! Where it listens, whom it believes, and requests that make no sense.

use serde_json::json;

use super::server::{PASSWORD, Server, make_admin, serve};
use crate::program::{Folder, Run};

#[test]
fn an_address_beyond_loopback_needs_tls_or_a_proxy() {
    let folder = Folder::new();
    folder
        .run(&["serve", "--data=data", "--listen=192.0.2.1:8470"])
        .assert_refused(2, &["--tls-cert", "--behind-proxy"]);
    assert!(!folder.path("data").exists());
}

#[test]
fn tls_is_spoken_with_the_given_certificate() {
    let folder = Folder::with("junk", "no PEM");
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert";
    Run::of(&mut folder.command("openssl", &make.split(' ').collect::<Vec<_>>())).result();
    Run::of(&mut serve(&folder, &["--tls-cert=cert", "--tls-key=junk"]))
        .assert_refused(1, &["junk", "--tls-key"]);
    make_admin(&folder, &["root"], PASSWORD).result();
    let server = Server::start_in(folder, &["--tls-cert=cert", "--tls-key=key"]);
    let login = json!({ "name": "root", "password": PASSWORD }).to_string();
    let curl = |scheme| {
        let url = format!("{scheme}://{}/api/session", server.nobody.address);
        let arguments = [
            "-sSif",
            "--noproxy",
            "*",
            "--cacert",
            "cert",
            "-H",
            "Content-Type: application/json",
            "-d",
            &login,
            &url,
        ];
        Run::of(&mut server.folder.command("curl", &arguments))
    };
    let reply = curl("https");
    assert!(reply.result().contains("set-cookie: __Host-") && reply.stdout.contains("; Secure"), "{reply:?}");
    assert_ne!(curl("http").code, Some(0));
}

#[test]
fn only_behind_a_proxy_are_other_names_and_forwarded_addresses_believed() {
    let mut server = Server::start(&[]);
    for (host, status) in
        [("localhost:9", 200), ("[::1]:9", 200), ("example.org", 421), ("127.0.0.1.example.org", 421)]
    {
        assert_eq!(
            ["/", "/api/health"].map(|path| server.nobody.with("Host", host).get(path).status),
            [status; 2],
            "{host}"
        );
    }
    server.restart(&["--behind-proxy"]);
    let from = |addresses| server.nobody.with("Host", "example.org").with("X-Forwarded-For", addresses);
    assert!(from("192.0.2.9").try_password("root", PASSWORD).header("set-cookie").ends_with("; Secure"));
    let admin = from("192.0.2.1, 192.0.2.2").log_in("root");
    assert_eq!(admin.get("/api/audit?count=2").column("address"), ["192.0.2.2", "192.0.2.9"]);
}

#[test]
fn pages_run_only_their_own_scripts_and_no_form_can_log_in() {
    let server = Server::start(&[]);
    let page = server.nobody.get("/");
    let policy = page.header("content-security-policy");
    assert!(
        policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"),
        "{policy}"
    );
    assert_eq!(page.header("x-content-type-options"), "nosniff");
    server
        .nobody
        .with("Content-Type", "text/plain")
        .try_password("root", PASSWORD)
        .assert_refused(415, "application/json");
    let shown = server.admin().with("Accept", "text/html").get("/api/runs?%3Cb%3E=1");
    assert!(String::from_utf8_lossy(&shown.body).contains("\"&lt;b>\""), "{shown:?}");
}

#[test]
fn a_request_that_makes_no_sense_is_told_why() {
    let server = Server::start(&[]);
    let admin = server.admin();
    let long = format!("{{\"name\": \"{}\"}}", "x".repeat(100_000));
    for (method, path, body, status, phrase) in [
        ("GET", "/static/../data/waitscope.db", "", 404, "nothing here"),
        ("PUT", "/api/runs", "", 405, "GET, POST"),
        ("GET", "/api/runs/one", "", 400, "id cannot be"),
        ("GET", "/api/runs/99999999999999999999", "", 400, "id cannot be"),
        ("GET", "/api/runs?count=0", "", 400, "from 1 to 1000"),
        ("GET", "/api/runs?cuont=1", "", 400, "no parameter \"cuont\""),
        ("GET", "/api/runs?count=1&count=2", "", 400, "once"),
        ("GET", "/api/diff?b=1", "", 400, "a is missing"),
        ("POST", "/api/runs", "", 400, "missing field `template`"),
        ("POST", "/api/runs", "[1]", 400, "no JSON object"),
        ("POST", "/api/runs", "{\"template\": 1", 400, "EOF"),
        ("POST", "/api/runs", "{\"template\": 1, \"extra_vars\": {}}", 400, "unknown field"),
        ("POST", "/api/tokens", "{\"name\": \"a\\u001b[2J\"}", 400, "control character"),
        ("POST", "/api/tokens", "{\"name\": \"a\", \"expires_in_days\": 0}", 400, "from 1 to"),
        ("POST", "/api/tokens", &long, 413, "64"),
    ] {
        admin.send(method, path, body.as_bytes()).assert_refused(status, phrase);
    }
}
