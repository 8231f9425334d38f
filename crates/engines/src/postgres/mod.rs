//! PostgreSQL 14 to 18, from the variables that every stock build exports.

mod activity;
mod files;
mod gates;
mod identity;
mod locks;
mod offsets;
pub(crate) mod page;
mod plan;
pub mod protocol;
mod versions;
pub mod waits;

use std::{os::unix::fs::MetadataExt, sync::mpsc, thread, time::Duration};

use versions::Version;
use waits::WaitTable;
use waitscope_host::{Host, Process, Stat};
use waitscope_model::{
    Metric,
    probe::{COUNTERS, FieldValue, Plan},
};
use waitscope_sqltext::Dialect;

use crate::{
    About, Activity, DataBlock, DataFile, Engine, Found, Guarded, Habits, Identity, Image, Instance,
    LockWait, LoginUse, Request, Unsupported, Wait, children,
};

const LONGEST_READ: Duration = Duration::from_secs(5);

pub(crate) struct Postgres;

impl Engine for Postgres {
    fn name(&self) -> &'static str {
        "PostgreSQL"
    }

    fn layers(&self) -> &'static str {
        include_str!("layers.txt")
    }

    fn names_its_processes(&self, name: &str) -> bool {
        matches!(name, "postgres" | "postmaster")
    }

    fn open(&self, host: &Host, process: &Process, stat: &Stat) -> Option<Found> {
        let image = Image::of(process)?;
        if image.u32("PostmasterPid").filter(|&pid| pid != 0)? != image.u32("MyProcPid")? {
            return None;
        }
        // Until it has moved into its data directory, it has not read its settings.
        let control_file = control_file(process)?;
        let directory = process.directory_metadata().ok()?;
        let about = About {
            engine: self.name(),
            version: image.version_after("postgres (PostgreSQL) "),
            main_pid: process.pid,
            main_started: stat.started,
            user: process.account().map(|account| account.user),
            directory: process.directory().ok()?.to_string_lossy().into_owned(),
            directory_id: (directory.dev(), directory.ino()),
            port: image.u32("PostPortNumber"),
            system_identifier: control_file.first_chunk().copied().map(u64::from_ne_bytes),
        };
        let instance = Cluster::new(host, &about, image, &control_file).map(|cluster| Box::new(cluster) as _);
        Some(Found { about, instance })
    }

    fn main_of(&self, _: &Host, _: &Process, stat: &Stat) -> Option<u32> {
        Some(stat.parent)
    }
}

struct Cluster {
    main_pid: u32,
    image: Image,
    version: &'static Version,
    waits: WaitTable,
    plan: Plan,
    block_size: Option<u64>,
}

impl Cluster {
    fn new(host: &Host, about: &About, image: Image, control_file: &[u8]) -> Result<Self, Unsupported> {
        let version = Version::of(about.version.as_deref())?;
        let waits = WaitTable::parse(version.waits);
        let plan = plan::build(&image, version, &waits)?;
        plan::verify(&plan, version, &children(host, about.main_pid))?;
        Ok(Self {
            main_pid: about.main_pid,
            image,
            version,
            waits,
            plan,
            block_size: block_size(control_file),
        })
    }
}

/// It is empty if its disk hangs, which is when the server most needs tracing.
fn control_file(process: &Process) -> Option<Vec<u8>> {
    let (process, (tell, told)) = (process.clone(), mpsc::channel());
    thread::Builder::new().spawn(move || tell.send(process.read_own_file("global/pg_control", 8192))).ok()?;
    told.recv_timeout(LONGEST_READ).map_or(Some(Vec::new()), Result::ok)
}

/// In every version's control file, the block size follows a fixed floating-point number.
fn block_size(control_file: &[u8]) -> Option<u64> {
    let marker = 1_234_567f64.to_ne_bytes();
    let after = memchr::memmem::find(control_file, &marker)? + marker.len();
    let size = u32::from_ne_bytes(*control_file[after..].first_chunk()?);
    (size.is_power_of_two() && size <= 32768).then_some(size.into())
}

impl Instance for Cluster {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn habits(&self) -> Habits {
        let (dialect, login) = (Dialect::Postgres, LoginUse::RelationNames);
        Habits {
            dialect,
            is_server: true,
            main_listens: true,
            rests_unannounced: false,
            counts_executions: true,
            login,
        }
    }

    fn notes(&self) -> Vec<String> {
        let note = "The server's pg_control could not be read in time, so its disk may hang. \
                    Temporary bytes are not counted, and --connect gives no names.";
        Vec::from_iter(self.block_size.is_none().then(|| note.to_owned()))
    }

    fn guarded(&self) -> Result<&dyn Guarded, Unsupported> {
        Ok(self)
    }

    fn members(&self, host: &Host) -> Vec<Process> {
        children(host, self.main_pid)
    }

    fn most_processes(&self) -> u32 {
        // Connections that have not logged in yet may be as many again.
        self.image.u32("MaxBackends").unwrap_or(0).saturating_mul(2)
    }

    fn wait(&self, word: u32) -> Wait {
        self.waits.resolve(word, &self.image)
    }

    fn identity(&self, thread: u32, fields: &[FieldValue]) -> Option<Identity> {
        identity::read(fields, self.version, thread == self.main_pid)
    }

    fn counters(&self) -> [(Metric, Option<u64>); COUNTERS] {
        plan::counter_units(self.block_size)
    }

    fn request<'a>(&self, bytes: &'a [u8], waited: bool) -> Request<'a> {
        protocol::read(bytes, waited)
    }

    fn rows(&self, request: &[u8], reply: &[u8]) -> Option<u64> {
        protocol::rows(request, reply)
    }

    fn lock_waits(&self, waiters: &[Process]) -> Vec<Option<LockWait>> {
        let mut look = locks::Look::new(&self.image, self.version, &self.plan);
        waiters.iter().map(|waiter| look.wait_of(waiter)).collect()
    }

    fn usual_waker(&self, wait: &Wait) -> Option<&'static str> {
        match (wait.class.as_str(), wait.name.as_str()) {
            ("IPC", "SyncRep") => Some("walsender"),
            ("IPC", "CheckpointDone" | "CheckpointStart") => Some("checkpointer"),
            _ => None,
        }
    }

    fn shared_reader(&self) -> Option<&'static str> {
        Some(versions::IO_WORKER)
    }

    fn file(&self, parts: &[&[u8]]) -> DataFile {
        files::describe(parts)
    }

    fn block(&self, tag: [u32; 5]) -> Option<DataBlock> {
        Some(files::block(tag, self.block_size.unwrap_or(0)))
    }

    fn relation_path(&self, block: &DataBlock) -> String {
        files::relation_path(block)
    }

    fn activity(&self, process: &Process) -> Option<Activity> {
        activity::read(process, &self.plan)
    }
}
