//! Timing the kernel's basic services, on one CPU.

mod echo;

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    time::Duration,
};

use echo::Echo;
use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    sys::resource::{UsageWho, getrusage},
    unistd::{Pid, getppid},
};
use waitscope_analysis::lab::{
    Run,
    kernel::{SECTORS_READ, SWITCHES, Service},
};
use waitscope_host::{
    clock::{self, Batch},
    thread_cpu_time,
};

use crate::{
    experiment::{Audience, Error},
    throwaway,
};

const THIS_THREAD: Pid = Pid::from_raw(0);
const BLOCK: usize = 8192;
/// So few stay in the processor's cache, and a read then costs what the kernel does, and not what memory does.
const BLOCKS: u64 = 16;
/// Between batches of this length, a wish to stop is seen.
const BATCH: Duration = Duration::from_millis(2);

/// Totals of a thread.
#[derive(Clone, Copy)]
struct Usage {
    cpu_nanos: u64,
    switches: u64,
    sectors_read: u64,
}

impl Usage {
    fn of_this_thread() -> io::Result<Self> {
        let usage = getrusage(UsageWho::RUSAGE_THREAD)?;
        Ok(Self {
            cpu_nanos: thread_cpu_time(),
            switches: (usage.voluntary_context_switches() + usage.involuntary_context_switches()) as u64,
            sectors_read: usage.block_reads() as u64,
        })
    }
}

/// While it lives, the thread that made it is pinned to one CPU.
pub struct Bench {
    pub cpu: usize,
    allowed: CpuSet,
    file: File,
    echo: Echo,
}

fn cannot<E: std::fmt::Display>(action: &str, remedy: &str) -> impl FnOnce(E) -> Error {
    move |cause| Error::Cannot(format!("cannot {action}: {cause}. {remedy}"))
}

/// It has no name, so nothing is left behind.
fn cached_file() -> io::Result<File> {
    let mut file = tempfile::tempfile_in(throwaway::parent())?;
    (0..BLOCKS).try_for_each(|_| file.write_all(&[1; BLOCK]))?;
    Ok(file)
}

impl Bench {
    /// Without a `cpu` it takes the last that is allowed, since the first often has the interrupts.
    pub fn open(cpu: Option<usize>) -> Result<Self, Error> {
        let place = format!("make a file in {}", throwaway::parent().display());
        let file = cached_file().map_err(cannot(&place, "Name another folder in TMPDIR"))?;
        let allowed = sched_getaffinity(THIS_THREAD).map_err(cannot("list the CPUs", "Try taskset"))?;
        let cpus: Vec<_> = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)).collect();
        let (cpu, mut only) = (cpu.or(cpus.last().copied()).unwrap_or(0), CpuSet::new());
        (only.set(cpu).and_then(|()| sched_setaffinity(THIS_THREAD, &only))).map_err(cannot(
            &format!("run on CPU {cpu}"),
            &format!("Name one of these with --cpu: {cpus:?}"),
        ))?;
        let echo = Echo::start().map_err(cannot("start a process", "Check `ulimit -u`"))?;
        Ok(Self { cpu, allowed, file, echo })
    }

    pub fn measure(
        &mut self,
        service: Service,
        length: Duration,
        audience: &dyn Audience,
    ) -> Result<Run, Error> {
        let run = self.time(service, length, || audience.wants_stop());
        run.map_err(cannot(&format!("time a {}", service.name()), "Try again"))
    }

    /// Of this thread and its partner together.
    fn usage(&mut self) -> io::Result<[Usage; 2]> {
        Ok([self.echo.usage()?, Usage::of_this_thread()?])
    }

    fn time(&mut self, service: Service, length: Duration, wants_stop: impl Fn() -> bool) -> io::Result<Run> {
        let mut size = 16;
        while self.batch(service, size)?.elapsed < BATCH.min(length) {
            size *= 2;
        }
        let (before, mut done, mut elapsed) = (self.usage()?, 0, Duration::ZERO);
        while elapsed < length && !wants_stop() {
            let batch = self.batch(service, size)?;
            done += batch.operations;
            elapsed += batch.elapsed;
        }
        let after = self.usage()?;
        let grown = |total: fn(&Usage) -> u64| {
            (after.iter().map(total).sum::<u64>() - before.iter().map(total).sum::<u64>()) as f64
        };
        let figures = [(SWITCHES, grown(|it| it.switches)), (SECTORS_READ, grown(|it| it.sectors_read))];
        Ok(Run {
            elapsed_s: elapsed.as_secs_f64(),
            operations: if service == Service::ContextSwitch { 2 * done } else { done },
            response_s: elapsed.as_secs_f64(),
            cpu_s: Some(grown(|it| it.cpu_nanos) / 1e9),
            figures: figures.map(|(name, value)| (name.to_owned(), value)).into(),
            ..Run::default()
        })
    }

    fn batch(&mut self, service: Service, size: u64) -> io::Result<Batch> {
        let (mut failure, mut buffer, mut block) = (None, [0; BLOCK], 0);
        let mut note = |result: io::Result<()>| result.unwrap_or_else(|error| failure = Some(error));
        let batch = match service {
            Service::ClockByVdso => Batch::of(size, clock::read_by_vdso),
            Service::ClockBySystemCall => Batch::of(size, clock::read_by_system_call),
            Service::NullSystemCall => Batch::of(size, getppid),
            Service::ContextSwitch => Batch::of(size, || note(self.echo.round_trip())),
            Service::CachedRead => Batch::of(size, || {
                block = (block + 1) % BLOCKS;
                note(self.file.read_exact_at(&mut buffer, block * BLOCK as u64));
            }),
        };
        failure.map_or(Ok(batch), Err)
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let _ = sched_setaffinity(THIS_THREAD, &self.allowed);
    }
}
