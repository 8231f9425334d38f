//! A throwaway server with clients that keep it busy, and whatever was set up to make it suffer.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle, sleep},
    time::{Duration, Instant},
};

use fastrand::Rng;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};

use crate::{Client, Cluster, Error, Installation, Setup, Watch, cgroup::Cgroup, disk::Disk, system};

/// What a report of the scene should say.
pub struct Expected {
    pub kind: &'static str,
    /// Phrases of the finding's text.
    pub mentions: Vec<String>,
    /// The seconds that the fault has cost so far, by the clients' own clocks.
    pub planted: Box<dyn Fn() -> f64>,
}

pub struct Scene {
    pub expected: Vec<Expected>,
    /// Times the calls of the client that runs beside every fault.
    pub(crate) light_load: Watch,
    pub(crate) random: Rng,
    pub(crate) cluster: Cluster,
    pub(crate) standby: Option<Cluster>,
    pub(crate) traces_standby: bool,
    // The servers must be gone before these can be.
    pub(crate) cgroups: Vec<Cgroup>,
    pub(crate) disks: Vec<Disk>,
    closing: Arc<AtomicBool>,
    actors: Vec<JoinHandle<Result<(), Error>>>,
}

pub(crate) fn pause(milliseconds: u64) {
    sleep(Duration::from_millis(milliseconds));
}

pub(crate) fn until(
    what: &'static str,
    mut happened: impl FnMut() -> Result<bool, Error>,
) -> Result<(), Error> {
    let began = Instant::now();
    while !happened()? {
        if began.elapsed() > Duration::from_secs(60) {
            return Err(Error::Stalled(what));
        }
        pause(5);
    }
    Ok(())
}

impl Scene {
    pub(crate) fn new(installation: &Installation, settings: Vec<String>, seed: u64) -> Result<Self, Error> {
        Ok(Self {
            expected: Vec::new(),
            light_load: Watch::default(),
            random: Rng::with_seed(seed),
            cluster: Cluster::start(installation, Setup { settings, ..Setup::default() })?,
            standby: None,
            traces_standby: false,
            cgroups: Vec::new(),
            disks: Vec::new(),
            closing: Arc::default(),
            actors: Vec::new(),
        })
    }

    /// The server to record.
    pub fn traced(&self) -> &Cluster {
        self.standby.as_ref().filter(|_| self.traces_standby).unwrap_or(&self.cluster)
    }

    /// Fails if a client has, since the load was then not what it should be.
    pub fn check(&mut self) -> Result<(), Error> {
        let mut ended = self.actors.extract_if(.., |actor| actor.is_finished());
        ended.try_for_each(|actor| actor.join().expect("clients do not panic"))
    }

    pub(crate) fn client(&self, application: &str) -> Result<Client, Error> {
        Client::of(self.traced(), application)
    }

    pub(crate) fn run(&self, sql: &str) -> Result<(), Error> {
        Ok(self.cluster.connect("setup")?.run(sql)?)
    }

    /// A name that differs with the seed.
    pub(crate) fn name(&mut self, stem: &str) -> String {
        format!("{stem}_{}", (0..4).map(|_| self.random.lowercase()).collect::<String>())
    }

    /// Takes `turn` again and again, in a thread of its own, until the scene ends.
    pub(crate) fn repeat(&mut self, mut turn: impl FnMut(&mut Rng) -> Result<(), Error> + Send + 'static) {
        let (closing, mut random) = (Arc::clone(&self.closing), self.random.fork());
        self.actors.push(thread::spawn(move || {
            while !closing.load(Ordering::Relaxed) {
                turn(&mut random)?;
            }
            Ok(())
        }));
    }

    /// Keeps it until the scene ends: for a client, its session and so its transaction.
    pub(crate) fn keep(&mut self, thing: impl Send + 'static) {
        self.repeat(move |_| {
            let _kept = &thing;
            pause(20);
            Ok(())
        });
    }

    /// Keeps dropping a table, and nothing else, from the page cache.
    pub(crate) fn keep_cold(&mut self, table: &str) -> Result<(), Error> {
        let path =
            self.cluster.connect("setup")?.value(&format!("SELECT pg_relation_filepath('{table}')"))?;
        let file =
            File::open(self.cluster.data().join(path.unwrap_or_default())).map_err(system("open a table"))?;
        let evict = move || posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
        evict().map_err(|cause| system("drop a table from the page cache")(cause.into()))?;
        self.repeat(move |_| {
            pause(200);
            let _ = evict();
            Ok(())
        });
        Ok(())
    }

    /// Puts the traced server in a cgroup of this controller, if it is in none of ours yet.
    pub(crate) fn cgroup(&mut self, controller: &'static str) -> Result<&Cgroup, Error> {
        let folder = Cgroup::folder_for(controller, self.cluster.folder())?;
        if self.cgroups.iter().all(|cgroup| cgroup.folder() != folder) {
            self.cgroups.push(Cgroup::holding(folder.clone(), self.traced().pid())?);
        }
        Ok(self.cgroups.iter().find(|cgroup| cgroup.folder() == folder).expect("it was just added"))
    }

    /// Gives a folder on it that the server owns.
    pub(crate) fn add_disk(
        &mut self,
        make: impl FnOnce(&Path) -> Result<Disk, Error>,
    ) -> Result<(usize, PathBuf), Error> {
        let disk = make(self.cluster.folder().parent().unwrap_or(Path::new("/")))?;
        let folder = disk.path().join("data");
        self.disks.push(disk);
        self.cluster.make_folder(&folder)?;
        Ok((self.disks.len() - 1, folder))
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        self.closing.store(true, Ordering::Relaxed);
        // A throttled server would take long to stop, and clients that hang end only with it.
        self.cgroups.iter().for_each(Cgroup::lift_limits);
        self.standby.iter_mut().chain([&mut self.cluster]).for_each(Cluster::crash);
        self.actors.drain(..).for_each(|actor| drop(actor.join()));
    }
}
