//! One process. It is less privileged than we are, so nothing that it controls is trusted.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::PathBuf,
};

use crate::{DeviceNumber, Memory, Mount, open_ordinary, read_start};

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub(crate) folder: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stat {
    pub name: String,
    /// `R` for running or runnable, `Z` for ended; other letters are kinds of sleep.
    pub state: char,
    pub parent: u32,
    /// In clock ticks since boot. With the pid it names one process for good.
    pub started: u64,
}

/// Nanoseconds since the process began, as the scheduler counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SchedulerTotals {
    pub cpu: u64,
    pub queued: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub user: u32,
    pub group: u32,
    pub other_groups: Vec<u32>,
}

impl Account {
    fn may_read(&self, file: &fs::Metadata) -> bool {
        let is_in_group = self.group == file.gid() || self.other_groups.contains(&file.gid());
        [0, file.uid()].contains(&self.user) || file.mode() & if is_in_group { 0o040 } else { 0o004 } != 0
    }
}

impl Stat {
    pub fn has_ended(&self) -> bool {
        matches!(self.state, 'Z' | 'X')
    }
}

impl Process {
    pub(crate) fn at(pid: u32, folder: PathBuf) -> Self {
        Self { pid, folder }
    }

    pub fn stat(&self) -> io::Result<Stat> {
        let line = fs::read(self.folder.join("stat"))?;
        parse_stat(&String::from_utf8_lossy(&line))
            .ok_or_else(|| io::Error::other(format!("the stat file of process {} is malformed", self.pid)))
    }

    /// A kernel that does not keep them shows zeros.
    pub fn scheduler_totals(&self) -> Option<SchedulerTotals> {
        let line = fs::read_to_string(self.folder.join("schedstat")).ok()?;
        let mut numbers = line.split_whitespace().map(|number| number.parse().ok());
        Some(SchedulerTotals { cpu: numbers.next()??, queued: numbers.next()?? }).filter(|it| it.cpu > 0)
    }

    /// The program that is running, even if its file was replaced or is in another mount namespace.
    pub fn open_program(&self) -> io::Result<File> {
        File::open(self.program_path())
    }

    pub fn program_path(&self) -> PathBuf {
        self.folder.join("exe")
    }

    /// A path to the C library that it has mapped, which holds as that to its program does.
    pub fn c_library_path(&self) -> Option<PathBuf> {
        let maps = fs::read(self.folder.join("maps")).ok()?;
        let maps = String::from_utf8_lossy(&maps);
        let is_library = |line: &&str| {
            let name = line.rsplit('/').next().unwrap_or_default();
            ["libc.so", "libc-2.", "ld-musl-"].iter().any(|start| name.starts_with(start))
        };
        let (start, end) = maps.lines().find(is_library)?.split(' ').next()?.split_once('-')?;
        let [start, end] = [start, end].map(|it| it.trim_start_matches('0'));
        Some(self.folder.join(format!("map_files/{start}-{end}")))
    }

    /// Where in its file the mapped byte at `address` lies.
    pub fn file_offset(&self, address: u64) -> Option<u64> {
        let maps = fs::read(self.folder.join("maps")).ok()?;
        String::from_utf8_lossy(&maps).lines().find_map(|line| {
            let mut fields = line.split([' ', '-']).map(|it| u64::from_str_radix(it, 16).ok());
            let (start, end) = (fields.next()??, fields.next()??);
            let offset = u64::from_str_radix(line.split(' ').nth(2)?, 16).ok()?;
            (start..end).contains(&address).then(|| offset.checked_add(address - start))?
        })
    }

    /// The numbers in a line of its status.
    fn status(&self, name: &str) -> Option<Vec<u32>> {
        let status = fs::read(self.folder.join("status")).ok()?;
        let status = String::from_utf8_lossy(&status);
        let line = status.lines().rev().find_map(|line| line.strip_prefix(name))?;
        line.split_whitespace().map(|number| number.parse().ok()).collect()
    }

    /// The one that it acts as.
    pub fn account(&self) -> Option<Account> {
        let effective = |name| self.status(name)?.get(1).copied();
        Some(Account {
            user: effective("Uid:")?,
            group: effective("Gid:")?,
            other_groups: self.status("Groups:")?,
        })
    }

    /// The process that this is a thread of, which is itself for a main thread.
    pub fn leader(&self) -> Option<u32> {
        self.status("Tgid:")?.pop()
    }

    /// Its process's number as that sees it, which differs in a container.
    pub fn own_pid(&self) -> Option<u32> {
        self.status("NStgid:").or_else(|| self.status("Tgid:"))?.pop()
    }

    pub fn first_argument(&self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        File::open(self.folder.join("cmdline")).ok()?.take(256).read_to_end(&mut line).ok()?;
        line.split(|&byte| byte == 0).next().map(<[u8]>::to_vec)
    }

    pub fn ipc_namespace(&self) -> Option<u32> {
        Some(fs::metadata(self.folder.join("ns/ipc")).ok()?.ino() as u32)
    }

    /// Of a path as the process itself would name it.
    pub fn metadata_of(&self, path: &str) -> io::Result<fs::Metadata> {
        fs::metadata(self.folder.join("root").join(path.trim_start_matches('/')))
    }

    /// Whether it sleeps reading a socket or a pipe.
    pub fn reads_from_peer(&self) -> bool {
        let reads = [libc::SYS_read, libc::SYS_readv, libc::SYS_recvfrom, libc::SYS_recvmsg];
        let call = self.system_call().filter(|&(number, _)| reads.contains(&(number as _)));
        let file = call.and_then(|(_, file)| fs::read_link(self.folder.join(format!("fd/{file}"))).ok());
        file.is_some_and(|it| ["socket:", "pipe:"].iter().any(|kind| it.to_string_lossy().starts_with(kind)))
    }

    pub fn threads(&self) -> Vec<u32> {
        let entries = fs::read_dir(self.folder.join("task")).into_iter().flatten();
        entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect()
    }

    /// Where the program's entry point is in memory, which tells how far it was moved.
    pub fn entry_address(&self) -> io::Result<u64> {
        let vector = fs::read(self.folder.join("auxv"))?;
        let mut pairs = vector.as_chunks::<8>().0.chunks_exact(2);
        pairs
            .find(|pair| u64::from_ne_bytes(pair[0]) == libc::AT_ENTRY)
            .map(|pair| u64::from_ne_bytes(pair[1]))
            .ok_or_else(|| io::Error::other(format!("process {} has no entry point", self.pid)))
    }

    /// The working directory, as the process itself would name it.
    pub fn directory(&self) -> io::Result<OsString> {
        Ok(fs::read_link(self.folder.join("cwd"))?.into_os_string())
    }

    /// The working directory itself, which is the same thing from any mount namespace.
    pub fn directory_metadata(&self) -> io::Result<fs::Metadata> {
        fs::metadata(self.folder.join("cwd"))
    }

    /// The first `limit` bytes of an ordinary file under the working directory. That may be a link to anywhere, so
    /// the process must be allowed to read the file itself.
    pub fn read_own_file(&self, relative: &str, limit: u64) -> io::Result<Vec<u8>> {
        let file = open_ordinary(&self.folder.join("cwd").join(relative))?;
        let facts = file.metadata()?;
        match self.account().is_some_and(|account| account.may_read(&facts)) {
            true => read_start(file, limit),
            false => Err(io::ErrorKind::PermissionDenied.into()),
        }
    }

    /// As the process sees them. None, if it has ended.
    pub fn mounts(&self) -> Vec<Mount> {
        let table = fs::read(self.folder.join("mountinfo")).unwrap_or_default();
        String::from_utf8_lossy(&table).lines().filter_map(Mount::parse).collect()
    }

    /// The number and first argument of the one that it sleeps in.
    pub fn system_call(&self) -> Option<(usize, u64)> {
        let line = fs::read_to_string(self.folder.join("syscall")).ok()?;
        let mut words = line.split_whitespace();
        Some((words.next()?.parse().ok()?, u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()?))
    }

    /// A descriptor's file system and path. The file itself is not touched, since that could hang too.
    pub fn open_file(&self, descriptor: u64) -> Option<(DeviceNumber, Vec<u8>)> {
        let path =
            fs::read_link(self.folder.join(format!("fd/{descriptor}"))).ok().filter(|it| it.is_absolute())?;
        let about = fs::read_to_string(self.folder.join(format!("fdinfo/{descriptor}"))).ok()?;
        let id: u32 = about.lines().find_map(|line| line.strip_prefix("mnt_id:"))?.trim().parse().ok()?;
        let mount = self.mounts().into_iter().find(|mount| mount.id == id)?;
        let path = path.as_os_str().as_encoded_bytes();
        Some((mount.device, path.strip_suffix(b" (deleted)").unwrap_or(path).to_vec()))
    }

    pub(crate) fn cgroups(&self) -> Option<String> {
        fs::read_to_string(self.folder.join("cgroup")).ok()
    }

    pub fn memory(&self) -> io::Result<Memory> {
        File::open(self.folder.join("mem")).map(Memory)
    }
}

fn parse_stat(line: &str) -> Option<Stat> {
    // The name is the process's own choice, and may hold spaces and parentheses.
    let (head, rest) = line.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').collect();
    Some(Stat {
        name: head.split_once('(')?.1.to_owned(),
        state: fields.first()?.chars().next()?,
        parent: fields.get(1)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::Host;

    #[test]
    fn a_name_cannot_fake_the_fields_after_it() {
        let stat = parse_stat("7 (a) R 1 (b) S 42 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 991 0 0").unwrap();
        assert_eq!(stat, Stat { name: "a) R 1 (b".into(), state: 'S', parent: 42, started: 991 });
    }

    #[test]
    fn a_pipe_or_another_users_file_is_refused_without_waiting() {
        let root = tempfile::tempdir().unwrap();
        let directory = root.path().join("proc/7/cwd");
        fs::create_dir_all(&directory).unwrap();
        nix::unistd::mkfifo(&directory.join("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        fs::write(directory.join("plain"), "abcdef").unwrap();
        fs::set_permissions(directory.join("plain"), PermissionsExt::from_mode(0o600)).unwrap();
        let run_as = |user: u32| {
            let status = format!("Uid:\t{user}\t{user}\nGid:\t{user}\t{user}\nGroups:\n");
            fs::write(root.path().join("proc/7/status"), status).unwrap();
        };
        let (process, owner) = (Host::under(root.path()).process(7), directory.metadata().unwrap().uid());
        run_as(owner + 1);
        assert_eq!(process.read_own_file("plain", 4).unwrap_err().kind(), io::ErrorKind::PermissionDenied);
        run_as(owner);
        assert!(process.read_own_file("pipe", 4).is_err());
        assert_eq!(process.read_own_file("plain", 4).unwrap(), b"abcd");
    }

    #[test]
    fn a_removed_file_keeps_its_name() {
        let (folder, own) = (tempfile::tempdir().unwrap(), Host::local().process(std::process::id()));
        let path = folder.path().join("16384");
        let file = File::create(&path).unwrap();
        fs::remove_file(&path).unwrap();
        let (_, found) = own.open_file(std::os::fd::AsRawFd::as_raw_fd(&file) as u64).unwrap();
        assert!(found.ends_with(b"/16384"), "{}", found.escape_ascii());
    }

    #[test]
    fn totals_that_the_kernel_does_not_keep_are_unknown() {
        let root = tempfile::tempdir().unwrap();
        let totals = |line| {
            fs::write(root.path().join("schedstat"), line).unwrap();
            Process::at(7, root.path().into()).scheduler_totals()
        };
        assert_eq!(totals("0 0 0\n"), None);
        assert_eq!(totals("9 0 1\n"), Some(SchedulerTotals { cpu: 9, queued: 0 }));
    }
}
