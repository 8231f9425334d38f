//! A server of the test's own, on a free port of loopback.

use std::io::{Seek, Write};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::client::Client;
use crate::program::{Folder, PROGRAM, Run};

pub const PASSWORD: &str = "a long enough pässword";
const INVENTORY: &str = "[all:vars]\nansible_connection=local\nansible_python_interpreter=/usr/bin/python3\n";
/// It leaves its process group as Ansible's workers do, and ignores being asked to end.
pub const ENDLESS: &str = r#"- debug: {msg: under way}
- raw: setsid sh -c 'trap "" TERM; touch $HOME/asleep; sleep 300' & sleep 300"#;

pub struct Server {
    child: Child,
    pub folder: Folder,
    pub nobody: Client,
}

#[track_caller]
pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(began.elapsed() < Duration::from_secs(180), "waited in vain until {what}");
        thread::sleep(Duration::from_millis(40));
    }
}

/// Otherwise the test is skipped.
pub fn has_ansible() -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_there = env::split_paths(&path).any(|folder| folder.join("ansible-playbook").exists());
    if !is_there {
        assert!(
            !env::var("CI").is_ok_and(|it| it == "true"),
            "ansible-playbook is missing, and CI may not skip"
        );
        io::stderr().write_all(b"skipping a test: ansible-playbook is not on PATH\n").unwrap();
    }
    is_there
}

pub fn make_admin(folder: &Folder, arguments: &[&str], password: &str) -> Run {
    let mut input = tempfile::tempfile().unwrap();
    writeln!(input, "{password}").and_then(|()| input.rewind()).unwrap();
    Run::of(folder.command(PROGRAM, &["serve", "admin", "--data=data"]).args(arguments).stdin(input))
}

pub fn serve(folder: &Folder, flags: &[&str]) -> Command {
    let mut command = folder.command(PROGRAM, &["serve", "--data=data", "--listen=127.0.0.1:0"]);
    command.args(flags).env("HOME", folder.path("")).env("ANSIBLE_HOME", folder.path("ansible"));
    command
}

fn spawn(folder: &Folder, flags: &[&str]) -> (Child, Client) {
    let said = folder.path("said");
    let mut child = serve(folder, flags).stderr(fs::File::create(&said).unwrap()).spawn().unwrap();
    let address =
        || Some(fs::read_to_string(&said).ok()?.split_once("://")?.1.split_once('\n')?.0.to_owned());
    until("it listens", || address().is_some() || child.try_wait().unwrap().is_some());
    (child, Client::new(&address().unwrap_or_else(|| panic!("{:?}", fs::read_to_string(&said)))))
}

impl Server {
    /// With the admin `root`.
    pub fn start(flags: &[&str]) -> Self {
        let folder = Folder::new();
        make_admin(&folder, &["root"], PASSWORD).result();
        Self::start_in(folder, flags)
    }

    pub fn start_in(folder: Folder, flags: &[&str]) -> Self {
        let (child, nobody) = spawn(&folder, flags);
        Self { child, folder, nobody }
    }

    pub fn admin(&self) -> Client {
        self.nobody.log_in("root")
    }

    pub fn stop(&mut self, signal: Signal) -> Option<i32> {
        if self.child.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
        }
        self.child.wait().unwrap().code()
    }

    pub fn restart(&mut self, flags: &[&str]) {
        self.stop(Signal::SIGTERM);
        (self.child, self.nobody) = spawn(&self.folder, flags);
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path("data").join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }

    /// A template's fields, for a playbook of these tasks on an inventory of its own, whose hosts are this machine.
    pub fn playbook(&self, name: &str, hosts: &[&str], tasks: &str) -> Value {
        let tasks = tasks.replace('\n', "\n    ");
        self.put(
            &format!("playbooks/{name}.yml"),
            format!("- hosts: all\n  gather_facts: false\n  tasks:\n    {tasks}\n"),
        );
        self.put(&format!("inventories/{name}.ini"), format!("{}\n{INVENTORY}", hosts.join("\n")));
        json!({ "name": name, "playbook": format!("{name}.yml"), "inventory": format!("{name}.ini") })
    }

    pub fn template(&self, admin: &Client, name: &str, hosts: &[&str], tasks: &str) -> i64 {
        admin.post("/api/templates", self.playbook(name, hosts, tasks)).id()
    }

    /// A template that fetches a stored capture from each of the hosts `live` and `clients`, and fails on any other.
    pub fn fetcher(&self, admin: &Client, hosts: &[&str]) -> i64 {
        let captures = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/captures");
        let copy = format!(
            "- raw: cp {captures}/v1-{{{{ inventory_hostname }}}}.wsc {{{{ waitscope_results }}}}/{{{{ inventory_hostname }}}}.wsc"
        );
        self.template(admin, "fetcher", hosts, &copy)
    }

    /// Of the server and all that it started, which inherit its HOME.
    pub fn processes(&self) -> usize {
        let home = format!("HOME={}", self.folder.path("").display());
        let environments = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|it| fs::read(it.path().join("environ")).ok());
        environments.filter(|all| all.split(|byte| *byte == 0).any(|it| it == home.as_bytes())).count()
    }

    pub fn until_asleep(&self) {
        until("the endless playbook sleeps", || fs::remove_file(self.folder.path("asleep")).is_ok());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop(Signal::SIGTERM);
    }
}
