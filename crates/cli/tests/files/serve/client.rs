//! Just enough HTTP to send anything and see the whole reply.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use super::server::{PASSWORD, until};

#[derive(Clone)]
pub struct Client {
    pub address: String,
    headers: Vec<(&'static str, String)>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: Vec<u8>,
}

impl Client {
    pub fn new(address: &str) -> Self {
        let client = Self { address: address.to_owned(), headers: Vec::new() };
        client.with("Host", address).with("Content-Type", "application/json")
    }

    pub fn without(&self, name: &str) -> Self {
        Self { headers: self.headers.iter().filter(|(it, _)| *it != name).cloned().collect(), ..self.clone() }
    }

    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.without(name);
        client.headers.push((name, value.to_owned()));
        client
    }

    pub fn try_password(&self, name: &str, password: &str) -> Reply {
        self.post("/api/session", json!({ "name": name, "password": password }))
    }

    /// As a browser has it.
    pub fn log_in(&self, name: &str) -> Self {
        let reply = self.try_password(name, PASSWORD);
        let with_token = self.with("X-CSRF-Token", reply.json()["csrf_token"].as_str().unwrap());
        with_token.with("Cookie", reply.header("set-cookie").split(';').next().unwrap())
    }

    pub fn bearing(&self, token: &str) -> Self {
        Self::new(&self.address).with("Authorization", &format!("Bearer {token}"))
    }

    pub fn new_token(&self) -> (Value, String) {
        let issued = self.post("/api/tokens", json!({ "name": "script" })).json();
        (issued["token"]["id"].clone(), issued["secret"].as_str().unwrap().to_owned())
    }

    /// The reply without its body, and the body to come. `framing` is the header that says how long ours is.
    pub fn open(
        &self,
        method: &str,
        path: &str,
        framing: &str,
        body: &[u8],
    ) -> (Reply, impl BufRead + use<>) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let headers: String =
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        // Replies to 1.0 come in no chunks.
        let version = if framing.contains("chunked") { "1.1" } else { "1.0" };
        let head =
            format!("{method} {path} HTTP/{version}\r\n{headers}Connection: close\r\n{framing}\r\n\r\n");
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        let (mut rest, mut head) = (BufReader::new(stream), String::new());
        while rest.read_line(&mut head).unwrap() > 2 {}
        (Reply { status: head[9..12].parse().unwrap(), head, body: Vec::new() }, rest)
    }

    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Reply {
        let (mut reply, mut rest) = self.open(method, path, &format!("Content-Length: {}", body.len()), body);
        rest.read_to_end(&mut reply.body).unwrap();
        reply
    }

    pub fn call(&self, method: &str, path: &str, body: Value) -> Reply {
        self.send(method, path, body.to_string().as_bytes())
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, b"")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.call("POST", path, body)
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, b"")
    }

    pub fn upload(&self, name: &str, content: &[u8]) -> Reply {
        self.send("POST", &format!("/api/uploads?name={name}"), content)
    }

    pub fn add_user(&self, name: &str, role: &str) -> i64 {
        self.post("/api/users", json!({ "name": name, "role": role, "password": PASSWORD })).id()
    }

    pub fn grant(&self, user: i64, template: i64) {
        self.send("PUT", &format!("/api/users/{user}/grants/{template}"), b"").text();
    }

    pub fn start(&self, template: i64) -> i64 {
        self.post("/api/runs", json!({ "template": template })).id()
    }

    pub fn run(&self, id: i64) -> Value {
        self.get(&format!("/api/runs/{id}")).json()
    }

    pub fn ended(&self, id: i64) -> Value {
        until("the run ends", || !self.run(id)["ended_at"].is_null());
        self.run(id)
    }

    pub fn log(&self, run: i64) -> String {
        self.get(&format!("/api/runs/{run}/log")).text().to_owned()
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    /// Of a request that was done.
    #[track_caller]
    pub fn text(&self) -> &str {
        let text = str::from_utf8(&self.body).unwrap();
        assert!((200..300).contains(&self.status), "{}: {text}", self.status);
        text
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    pub fn id(&self) -> i64 {
        self.json()["id"].as_i64().unwrap()
    }

    /// One field of each item of a list.
    #[track_caller]
    pub fn column(&self, field: &str) -> Vec<Value> {
        self.json().as_array().unwrap().iter().map(|item| item[field].clone()).collect()
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, phrase: &str) {
        let text = String::from_utf8_lossy(&self.body);
        assert_eq!(self.status, status, "{text}");
        let error = serde_json::from_str::<Value>(&text).unwrap()["error"].take();
        assert!(error.as_str().unwrap().contains(phrase), "{phrase:?} is not in: {error}");
    }
}
