//! Reading the clock both ways, and timing operations that are as cheap as that.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

/// Reads the clock as a database does, through the C library. That calls the vDSO, which enters the kernel only if the
/// clock source cannot be read from user space.
pub fn read_by_vdso() -> Duration {
    // SAFETY: the call writes one timespec, which `read_with` lends it.
    read_with(|time| unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, time) }.into())
}

/// Reads the same clock in the kernel, whatever the vDSO could do.
pub fn read_by_system_call() -> Duration {
    // SAFETY: as above.
    read_with(|time| unsafe { libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_MONOTONIC, time) })
}

/// Neither call can fail for this clock.
fn read_with(call: impl FnOnce(*mut libc::timespec) -> libc::c_long) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    call(&raw mut time);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// One operation done many times between two readings of the clock, whose own cost then vanishes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batch {
    pub operations: u64,
    pub elapsed: Duration,
}

impl Batch {
    /// Does `operation` exactly so many times.
    pub fn of<T>(operations: u64, mut operation: impl FnMut() -> T) -> Self {
        let start = Instant::now();
        for _ in 0..operations {
            black_box(operation());
        }
        Self { operations, elapsed: start.elapsed() }
    }

    /// The first of a series of doubling batches that lasts `at_least`. Those before it are the warm-up.
    pub fn lasting<T>(at_least: Duration, mut operation: impl FnMut() -> T) -> Self {
        let mut batch = Self::of(16, &mut operation);
        while batch.elapsed < at_least {
            batch = Self::of(batch.operations * 2, &mut operation);
        }
        batch
    }

    pub fn seconds_each(&self) -> f64 {
        self.elapsed.as_secs_f64() / self.operations as f64
    }
}

/// What `operation` takes, in seconds, found in about 10 ms. It is the median of short batches, which leaves out those
/// that another process interrupted.
pub fn typical_seconds<T>(mut operation: impl FnMut() -> T) -> f64 {
    const BATCHES: usize = 41;
    let size = Batch::lasting(Duration::from_micros(150), &mut operation).operations;
    let mut costs = [(); BATCHES].map(|()| Batch::of(size, &mut operation).seconds_each());
    costs.sort_by(f64::total_cmp);
    costs[BATCHES / 2]
}
