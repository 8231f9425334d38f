//! Two hosts for Ansible, each with its own network, name, system folders, sshd and PostgreSQL under load.
//!
//! They share this machine's process ids, as the recorder must, so a pid file tells their servers apart.

use std::{
    fs::{self, File},
    net::TcpStream,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    process::{self, Command},
};

use anyhow::{Context, Result, ensure};
use nix::{
    sched::{CloneFlags, setns, unshare},
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::TempDir;
use waitscope_lab::{Error::Lacks, Fault, Scene};

use super::{
    Rig,
    recorder::{Ended, PROGRAM, Running},
    until,
};

pub const COLLECTION: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../ansible");
pub const HEALTHY: &str = "db1";
/// A session there holds a row while idle in transaction, and others wait for it.
pub const FAULTY: &str = "db2";
/// It is only in [`Fleet::inventory_with_dead_host`].
pub const DEAD: &str = "db3";

const SSHD: [&str; 2] = ["/usr/sbin/sshd", "/var/cache/waitscope-dev/sshd/usr/sbin/sshd"];

/// While it lasts, the thread that started it is in the controller's network, with all that it starts. That
/// network has a loopback device and a way to each host, and no way out.
pub struct Fleet {
    pub hosts: Vec<Member>,
    pub inventory: PathBuf,
    pub inventory_with_dead_host: PathBuf,
    /// The private key of `dba`, who may use sudo on both hosts.
    pub key: PathBuf,
    pub known_hosts: PathBuf,
    folder: TempDir,
    _controller: Away,
}

pub struct Member {
    pub name: &'static str,
    pub scene: Scene,
    sshd: Running,
    /// Held open, so that no other namespace gets its number.
    mounts: File,
}

/// Puts the thread in new network and name spaces, and takes it back when dropped.
struct Away([File; 2]);

impl Away {
    fn go() -> Result<Self> {
        let home = Self([File::open("/proc/thread-self/ns/net")?, File::open("/proc/thread-self/ns/uts")?]);
        unshare(CloneFlags::CLONE_NEWNET | CloneFlags::CLONE_NEWUTS)
            .map_err(|cause| Lacks(format!("network namespaces ({cause})")))?;
        run("ip link set lo up")?;
        Ok(home)
    }

    fn home_network(&self) -> String {
        format!("/proc/{}/fd/{}", process::id(), self.0[0].as_raw_fd())
    }
}

impl Drop for Away {
    fn drop(&mut self) {
        for home in &self.0 {
            setns(home, CloneFlags::empty()).expect("a thread that could leave a namespace can return");
        }
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|cause| Lacks(format!("{name} ({cause})")))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn run(line: &str) -> Result<()> {
    let words: Vec<_> = line.split(' ').collect();
    succeed(Command::new(words[0]).args(&words[1..]))
}

/// Gives the public half.
fn make_key(path: &Path) -> Result<String> {
    succeed(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]).arg(path))?;
    Ok(fs::read_to_string(path.with_extension("pub"))?)
}

/// In a range for documentation. The controller's end of the wire is one below.
fn address(number: usize) -> String {
    format!("203.0.113.{}", 4 * number + 2)
}

impl Member {
    fn start(rig: &Rig, folder: &Path, number: usize, name: &'static str, fault: &str) -> Result<Self> {
        let sshd = SSHD.into_iter().find(|path| Path::new(path).exists()).ok_or(Lacks("sshd".to_owned()))?;
        let away = Away::go()?;
        fs::write("/proc/sys/kernel/hostname", name)?;
        run(&format!("ip link add eth0 type veth peer name {name} netns {}", away.home_network()))?;
        run(&format!("ip address add {}/30 dev eth0", address(number)))?;
        run("ip link set eth0 up")?;
        let scene = Scene::open(&rig.installation, &[Fault::named(fault).context("no such fault")?], 1)?;
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", include_str!("../programs/host.sh"), "sh", sshd, PROGRAM]);
        command.arg(folder).arg(name).arg(scene.traced().data().join("postmaster.pid"));
        let mut sshd = Running::start(&mut command)?;
        sshd.until_it_says("sshd starts")?;
        drop(away);

        let mounts = File::open(format!("/proc/{}/ns/mnt", sshd.pid()))?;
        let member = Self { name, scene, sshd, mounts };
        run(&format!("ip address add 203.0.113.{}/30 dev {name}", 4 * number + 1))?;
        // Chromium drops its requests at any change of the network, and a link-local address would come late.
        run(&format!("ip link set {name} addrgenmode none"))?;
        run(&format!("ip link set {name} up"))?;
        until("sshd listens", || Ok(TcpStream::connect((address(number), 22)).is_ok()))?;
        Ok(member)
    }

    /// Its sshd's.
    pub fn pid(&self) -> u32 {
        self.sshd.pid()
    }

    /// Where we see the host's file of this absolute path. /etc, /usr, /var and /run are the host's own.
    pub fn path(&self, path: &str) -> PathBuf {
        format!("/proc/{}/root{path}", self.pid()).into()
    }

    /// sshd, and all that was started through it.
    pub fn processes(&self) -> Vec<u32> {
        let ours = fs::read_link(format!("/proc/self/fd/{}", self.mounts.as_raw_fd())).unwrap_or_default();
        let all = fs::read_dir("/proc").into_iter().flatten().flatten();
        all.filter(|entry| fs::read_link(entry.path().join("ns/mnt")).is_ok_and(|theirs| theirs == ours))
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let _ = until("the host's processes end", || {
            let left = self.processes();
            for &pid in &left {
                let _ = kill(Pid::from_raw(pid as i32), Signal::SIGKILL);
            }
            Ok(left.is_empty())
        });
    }
}

impl Fleet {
    pub fn start(rig: &Rig) -> Result<Self> {
        succeed(Command::new("sudo").arg("--version"))?;
        ensure!(
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
                .any(|folder| folder.join("ansible-playbook").exists()),
            Lacks("ansible-playbook".to_owned())
        );
        let controller = Away::go()?;
        let folder = tempfile::Builder::new().prefix("fleet").tempdir_in("/tmp")?;
        let file = |name: &str| folder.path().join(name);
        make_key(&file("key"))?;
        let (mut hosts, mut known, mut listed) = (Vec::new(), String::new(), String::new());
        for (number, (name, fault)) in [(HEALTHY, "none"), (FAULTY, "row-lock")].into_iter().enumerate() {
            known += &format!("{} {}", address(number), make_key(&file(name))?);
            listed += &format!("{name} ansible_host={}\n", address(number));
            hosts.push(Member::start(rig, folder.path(), number, name, fault)?);
        }
        fs::write(file("known_hosts"), known)?;
        // Every fleet has the same addresses, so they must not share connections. An unoptimised recorder is costly.
        let variables = format!(
            "[all:vars]\nansible_user=dba\nansible_python_interpreter=/usr/bin/python3\nansible_pipelining=true\n\
             ansible_control_path_dir={0}/sockets\nansible_ssh_common_args=-F /dev/null -o UserKnownHostsFile={0}/known_hosts\n\
             waitscope_pid_file=/run/postmaster.pid\nwaitscope_max_cost=100\n",
            folder.path().display()
        );
        fs::write(file("hosts.ini"), format!("{listed}{variables}"))?;
        fs::write(file("more.ini"), format!("{DEAD} ansible_host={}\n{listed}{variables}", address(2)))?;
        Ok(Self {
            hosts,
            inventory: file("hosts.ini"),
            inventory_with_dead_host: file("more.ini"),
            key: file("key"),
            known_hosts: file("known_hosts"),
            folder,
            _controller: controller,
        })
    }

    /// On the controller, and removed with the fleet.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// One of Ansible's programs, which keeps its own files in our folder.
    pub fn ansible(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env("ANSIBLE_HOME", self.path("ansible"));
        command.env("HOME", self.folder.path()).env("LC_ALL", "C.UTF-8").env("ANSIBLE_NOCOLOR", "1");
        command
    }

    /// A playbook by its path or its name in an installed collection.
    pub fn playbook(&self, playbook: &str, inventory: &Path, variables: &serde_json::Value) -> Command {
        let mut command = self.ansible("ansible-playbook");
        command.arg(playbook).arg("--inventory").arg(inventory).arg("--private-key").arg(&self.key);
        command.arg("--extra-vars").arg(variables.to_string());
        command
    }

    /// Runs one of the checkout's playbooks on both hosts.
    pub fn play(&self, name: &str, variables: serde_json::Value, flags: &[&str]) -> Result<Ended> {
        let playbook = format!("{COLLECTION}/playbooks/{name}.yml");
        Running::start(self.playbook(&playbook, &self.inventory, &variables).args(flags))?.wait()
    }
}
