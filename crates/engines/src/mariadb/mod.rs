//! MariaDB with a thread for each connection, from the functions that it exports for its plugins.

pub(crate) mod fuzzing;
mod layout;
mod locks;
mod marks;
pub(crate) mod page;
mod waits;

use std::os::unix::fs::MetadataExt;

use layout::Layout;
use locks::Locks;
use smallvec::smallvec;
use waitscope_host::{Host, Memory, Process, Stat};
use waitscope_model::probe::{Calling, FieldValue, Plan, Position};
use waitscope_sqltext::Dialect;

use crate::{
    About, DataFile, Engine, Found, Habits, Identity, Image, Instance, LockWait, LoginUse, Request, Step,
    Unsupported, Wait, program::Program, threads,
};

/// Of the protocol's commands: between two, a query, and a prepared statement once and in bulk.
const SLEEP: u8 = 0;
const EXECUTING: [u8; 3] = [3, 23, 250];
const PATH_BYTES: usize = 512;

pub(crate) struct MariaDb;

impl Engine for MariaDb {
    fn name(&self) -> &'static str {
        "MariaDB"
    }

    fn layers(&self) -> &'static str {
        include_str!("layers.txt")
    }

    fn names_its_processes(&self, name: &str) -> bool {
        matches!(name, "mariadbd" | "mysqld")
    }

    fn open(&self, _: &Host, process: &Process, stat: &Stat) -> Option<Found> {
        let image = Image::of(process).filter(|_| process.leader() == Some(process.pid))?;
        // It has this text once it has read its settings.
        let version = text(&image, image.address("server_version").ok()?)?;
        let (number, _) = version.split_once("-MariaDB")?;
        let directory = text(&image, image.address("mysql_real_data_home").ok()?)?;
        let metadata = process.metadata_of(&directory).ok()?;
        let about = About {
            engine: self.name(),
            version: Some(number.to_owned()),
            main_pid: process.pid,
            main_started: stat.started,
            user: process.account().map(|account| account.user),
            directory: directory.trim_end_matches('/').to_owned(),
            directory_id: (metadata.dev(), metadata.ino()),
            port: image.u32("mysqld_port").filter(|&port| port != 0),
            system_identifier: None,
        };
        let instance: Box<dyn Instance> = match Server::new(&about, image) {
            Ok(server) => Box::new(server),
            Err(reason) => Box::new(Program::new(
                process.pid,
                Some(format!(
                    "This MariaDB is traced as any other program, with no calls, statements or waits, so idle \
                     threads count as blocked: {reason}."
                )),
            )),
        };
        Some(Found { about, instance: Ok(instance) })
    }

    fn main_of(&self, _: &Host, process: &Process, _: &Stat) -> Option<u32> {
        process.leader()
    }
}

fn text(image: &Image, address: u64) -> Option<String> {
    Some(String::from_utf8_lossy(&image.memory.text(address, PATH_BYTES)?).into_owned())
}

struct Server {
    pid: u32,
    /// The last part of its data directory.
    folder: String,
    most_connections: u32,
    memory: Memory,
    layout: Layout,
    plan: Plan,
    locks: Locks,
}

impl Server {
    fn new(about: &About, image: Image) -> Result<Self, Unsupported> {
        if image.u32("thread_handling") != Some(0) {
            return Err(Unsupported("its thread_handling is not one-thread-per-connection".to_owned()));
        }
        let layout = Layout::of(&image)?;
        let binary_log = image.pointer("log_bin_basename").and_then(|path| text(&image, path));
        let marks = marks::of(&image, about.main_pid, &layout, binary_log.as_deref())?;
        Ok(Self {
            pid: about.main_pid,
            folder: about.directory.rsplit('/').next().unwrap_or_default().to_owned(),
            most_connections: image.u32("max_connections").unwrap_or(0),
            plan: Plan { lock_word: waits::ROW_LOCK, ..Plan::marked(marks, layout.identity()) },
            locks: Locks::of(&image),
            memory: image.memory,
            layout,
        })
    }
}

impl Instance for Server {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn habits(&self) -> Habits {
        let (dialect, login) = (Dialect::MariaDb, LoginUse::Nothing);
        Habits {
            dialect,
            is_server: true,
            main_listens: true,
            rests_unannounced: true,
            counts_executions: true,
            login,
        }
    }

    fn guarded(&self) -> Result<&dyn crate::Guarded, crate::Unsupported> {
        Err(crate::Unsupported(format!("{}. Use a proxy's filter, or KILL QUERY", crate::gates::THREADED)))
    }

    fn most_processes(&self) -> u32 {
        self.most_connections.saturating_mul(2)
    }

    fn members(&self, host: &Host) -> Vec<Process> {
        threads(host, [host.process(self.pid)])
    }

    fn position(&self, thread: &Process) -> Position {
        let Some((session, command)) = self.layout.connection(&self.memory, thread.pid) else {
            return Position::default();
        };
        if command == SLEEP {
            return Position { session, calling: Calling::BetweenCalls, ..Position::default() };
        }
        let is_asleep = thread.stat().is_ok_and(|stat| stat.state == 'S');
        let is_locked_out = is_asleep && self.locks.holder(&self.memory, session).is_some();
        Position {
            session,
            command,
            calling: Calling::InCall,
            wait: if is_locked_out { waits::ROW_LOCK } else { 0 },
        }
    }

    fn wait(&self, word: u32) -> Wait {
        waits::named(word)
    }

    fn identity(&self, thread: u32, fields: &[FieldValue]) -> Option<Identity> {
        Some(layout::identity(thread == self.pid, fields))
    }

    fn request<'a>(&self, command: &'a [u8], _: bool) -> Request<'a> {
        let executes = command.first().is_some_and(|command| EXECUTING.contains(command));
        Request { steps: smallvec![Step { executes, ..Step::default() }], uncertain: false }
    }

    fn lock_waits(&self, waiters: &[Process]) -> Vec<Option<LockWait>> {
        let wait = |waiter: &Process| {
            let (session, _) = self.layout.connection(&self.memory, waiter.pid)?;
            let blocker = self.layout.blocker(&self.memory, self.locks.holder(&self.memory, session)?)?;
            Some(LockWait { lock: "row lock".to_owned(), blockers: vec![blocker], ..LockWait::default() })
        };
        waiters.iter().map(wait).collect()
    }

    fn file(&self, parts: &[&[u8]]) -> DataFile {
        let path = match parts {
            [.., folder, name] if *folder != self.folder.as_bytes() => [*folder, name].join(&b'/'),
            _ => parts.last().copied().unwrap_or_default().to_vec(),
        };
        DataFile { path: String::from_utf8_lossy(&path).into_owned(), relation: None }
    }
}
