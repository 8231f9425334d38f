//! Requests changed as the fuzzer would change them. The server is too heavy to be built into that.

use std::{
    env, fs,
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::json;

use super::server::{PASSWORD, Server};
use crate::mutation::changed;

/// Of each seed.
const CHANGES: usize = 48;
const TEMPLATE: &str = r#"{"name":"t","playbook":"site.yml","inventory":"site.ini","allow_limit":true,"parameters":[
    {"name":"n","type":"integer","min":1,"max":9,"default":2},{"name":"c","type":"choice","choices":["a"],"default":"a"},
    {"name":"w","type":"text","max_length":9,"default":"b"}]}"#;
/// Each with the status that it gets unchanged. The run's note is checked last, so that no playbook starts.
const SEEDS: [(&str, &str, &str, u16); 8] = [
    ("GET", "/api/audit?count=5&before=99", "", 200),
    ("GET", "/api/results?run=1&whole=true", "", 200),
    ("GET", "/api/runs/9/files/a%2Fb.wsc", "", 404),
    ("GET", "/api/diff?a=1&b=2&format=json", "", 404),
    ("POST", "/api/tokens", r#"{"name":"script","expires_in_days":30}"#, 201),
    ("PATCH", "/api/users/2", r#"{"role":"operator","disabled":false}"#, 200),
    ("PUT", "/api/templates/2", TEMPLATE, 200),
    (
        "POST",
        "/api/runs",
        r#"{"template":1,"parameters":{"n":3,"w":"x"},"limit":["db1","eu-west"],"note":"\t\t"}"#,
        400,
    ),
];

/// A part of the head stays on its line, so that the request stays one whole request.
fn status(
    address: &str,
    method: &str,
    [path, cookie, forwarded, host, body]: &[Vec<u8>; 5],
    csrf: &str,
) -> u16 {
    let mut request = Vec::new();
    let starts = [&format!("{method} ")[..], " HTTP/1.0\r\nCookie: ", "\r\nX-Forwarded-For: ", "\r\nHost: "]
        .map(str::to_owned);
    for (start, part) in starts.iter().zip([path, cookie, forwarded, host]) {
        request.extend(start.bytes().chain(part.iter().copied().filter(|byte| !b"\r\n".contains(byte))));
    }
    write!(request, "\r\nX-CSRF-Token: {csrf}\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
    let (mut stream, mut start) = (TcpStream::connect(address).unwrap(), [0; 12]);
    stream.write_all(&[&request[..], body].concat()).unwrap();
    stream.read_exact(&mut start).unwrap_or_else(|error| panic!("{error}: {}", request.escape_ascii()));
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

#[test]
fn no_change_of_a_request_makes_the_server_fail() {
    let first = env::var("WAITSCOPE_TEST_SEED").map_or(0, |seed| seed.parse::<u32>().unwrap());
    let server = Server::start(&["--behind-proxy"]);
    let login = server.nobody.try_password("root", PASSWORD);
    let (session, csrf) =
        (login.header("set-cookie").split(';').next().unwrap(), login.json()["csrf_token"].take());
    let csrf = csrf.as_str().unwrap();
    let admin = server.nobody.with("Cookie", session).with("X-CSRF-Token", csrf);
    server.playbook("site", &[], "- debug: {msg: none}");
    admin.add_user("ann", "viewer");
    for name in ["first", "second"] {
        let mut template: serde_json::Value = serde_json::from_str(TEMPLATE).unwrap();
        template["name"] = json!(name);
        admin.post("/api/templates", template).id();
    }

    let (cookie, mut seeds) = (format!("theme=dark; {session}"), u64::from(first) << 16..);
    for (method, path, body, expected) in SEEDS {
        let sound = [path, &cookie, "10.0.0.1, ::ffff:10.0.0.2", "[::1]:8080", body].map(Vec::from);
        assert_eq!(status(&admin.address, method, &sound, csrf), expected, "{path}");
        for seed in seeds.by_ref().take(CHANGES) {
            let main = if body.is_empty() { 0 } else { 4 };
            let (mut parts, at) = (sound.clone(), if seed % 2 == 0 { main } else { (seed / 2 % 4) as usize });
            parts[at] = changed(&sound[at], seed);
            let status = status(&admin.address, method, &parts, csrf);
            assert!(status < 500, "{status} for {path} with {}", parts[at].escape_ascii());
        }
    }
    let said = fs::read_to_string(server.folder.path("said")).unwrap();
    assert!(!said.contains("panicked"), "{said}");
}

#[test]
fn a_body_a_parameter_and_a_head_have_their_sizes() {
    let server = Server::start(&[]);
    let admin = server.admin();
    admin.send("POST", "/api/tokens", &[b' '; (64 << 10) + 1]).assert_refused(413, "limit of 64");
    admin.get(&format!("/api/audit?count={}", "1".repeat(1001))).assert_refused(400, "up to 1000 bytes");
    let (mut stream, mut start) = (TcpStream::connect(&admin.address).unwrap(), [0; 12]);
    let head = format!("GET / HTTP/1.0\r\nCookie: {}", "x".repeat(256 << 10));
    stream.write_all(&head.as_bytes()[..256 << 10]).and_then(|()| stream.read_exact(&mut start)).unwrap();
    assert!(start.ends_with(b" 431"), "{}", start.escape_ascii());
}
