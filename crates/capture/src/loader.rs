//! Loading a probe in the best form that the kernel takes. `include/form.h` describes the two.

use std::{
    ffi::OsStr,
    os::fd::AsFd,
    sync::atomic::{AtomicBool, Ordering},
};

use libbpf_rs::{Link, Map, MapCore, MapFlags, Object, ObjectBuilder, OpenMapMut, OpenObject, ProgramMut};
use waitscope_host::Host;
use waitscope_model::Nanos;

use crate::{
    Error,
    error::Step,
    kernel,
    plain::Plain,
    rings::Rings,
    tasks::types::{common, count},
};

// SAFETY: form.h declares it with integers alone, each at its natural alignment.
unsafe impl Plain for common {}

/// A probe's object files: the typed form, and the fallback.
macro_rules! code {
    ($probe:literal) => {
        [
            &include_bytes!(concat!(env!("OUT_DIR"), "/", $probe, ".typed.o"))[..],
            &include_bytes!(concat!(env!("OUT_DIR"), "/", $probe, ".fallback.o"))[..],
        ]
    };
}
pub(crate) use code;

/// Declares the module `types`, with a probe's C types.
macro_rules! c_types {
    ($probe:literal) => {
        #[allow(
            dead_code,
            unused_imports,
            clippy::undocumented_unsafe_blocks,
            reason = "generated code, of which only the types are used"
        )]
        mod skeleton {
            include!(concat!(env!("OUT_DIR"), "/", $probe, ".skel.rs"));
        }
        pub(crate) use skeleton::types;
    };
}
pub(crate) use c_types;

pub(crate) struct Setup<'a> {
    pub code: [&'static [u8]; 2],
    pub settings: &'a [u8],
    /// The most entries of some maps.
    pub sizes: &'a [(&'a str, u32)],
    /// For each CPU. It is rounded up to a power of two.
    pub ring_bytes: u32,
    /// Takes a program's name.
    pub uses: &'a dyn Fn(&str) -> bool,
}

/// Its tracepoints are attached. Nothing is pinned, so all ends with the process.
pub(crate) struct Loaded {
    pub links: Vec<Link>,
    pub rings: Rings,
    object: Object,
    pub is_fallback: bool,
}

const LOG_STATISTICS: u32 = 4;

static HAS_FALLEN_BACK: AtomicBool = AtomicBool::new(false);

/// Whether any probe of this process is in the fallback form.
pub fn has_fallen_back() -> bool {
    HAS_FALLEN_BACK.load(Ordering::Relaxed)
}

fn is_named(name: &OsStr, ending: &str) -> bool {
    name.to_str().is_some_and(|name| name.ends_with(ending))
}

pub(crate) fn open_map<'a>(open: &'a mut OpenObject, name: &str) -> OpenMapMut<'a> {
    open.maps_mut().find(|map| is_named(map.name(), name)).expect("the probes have that map")
}

fn tracepoint(section: &OsStr) -> Option<&str> {
    Some(section.to_str()?.split_once('/')?.1)
}

impl Loaded {
    pub fn new(host: &Host, setup: &Setup) -> Result<Self, Error> {
        kernel::prepare()?;
        if kernel::may_take_typed_form() {
            match Self::in_form(false, host, setup) {
                Err(error) if kernel::is_verbose() => {
                    eprintln!("waitscope: trying the fallback, since {error}")
                }
                Err(_) => {}
                loaded => return loaded,
            }
        }
        HAS_FALLEN_BACK.store(true, Ordering::Relaxed);
        Self::in_form(true, host, setup)
    }

    fn in_form(is_fallback: bool, host: &Host, setup: &Setup) -> Result<Self, Error> {
        let mut open = ObjectBuilder::default()
            .open_memory(setup.code[usize::from(is_fallback)])
            .step("open the probes")?;
        for mut program in open.progs_mut() {
            let is_used = (setup.uses)(&program.name().to_string_lossy());
            program.set_autoload(is_used);
            program.set_log_level(if kernel::is_verbose() { LOG_STATISTICS } else { 0 });
            if let Some(name) = tracepoint(program.section())
                .filter(|it| is_used && is_fallback && !kernel::has_tracepoint(it))
            {
                return Err(Error::Lacks(format!("the tracepoint {name}")));
            }
        }
        let ring_bytes = setup.ring_bytes.clamp(kernel::page_bytes(), 1 << 30).next_power_of_two();
        let common = common {
            wake_reader_every: u64::from(ring_bytes) / 4,
            name_queue_first: kernel::hooks_that_name_queue_first(),
        };
        for (name, value) in [(".common", common.bytes()), (".settings", setup.settings)] {
            if !value.is_empty() {
                open_map(&mut open, name).set_initial_value(value).step("set up the probes")?;
            }
        }
        let possible_cpus = libbpf_rs::num_possible_cpus().step("count its CPUs")? as u32;
        for &(name, entries) in setup.sizes.iter().chain(&[("rings", possible_cpus)]) {
            open_map(&mut open, name).set_max_entries(entries).step("size a map")?;
        }

        let cpus = host.online_cpus().step("list its CPUs")?;
        let own_rings = (!is_fallback).then(|| Rings::create(&cpus, ring_bytes)).transpose()?;
        if let Some([(_, first), ..]) = own_rings.as_deref() {
            open_map(&mut open, "rings").set_inner_map_fd(first.as_fd()).step("size a map")?;
        }
        let object = open.load().step("load the probes")?;
        let table = find_map(&object, "rings");
        let rings = match own_rings {
            Some(maps) => Rings::of_ring_buffers(maps, &table)?,
            None => Rings::of_perf_buffers(&table, ring_bytes)?,
        };
        let hooked = object.progs_mut().filter(|it| it.autoload() && tracepoint(it.section()).is_some());
        let links =
            hooked.map(|program| program.attach()).collect::<Result<_, _>>().step("attach the probes")?;
        Ok(Self { links, rings, object, is_fallback })
    }

    pub fn map(&self, name: &str) -> Map<'_> {
        find_map(&self.object, name)
    }

    pub fn program(&self, name: &str) -> ProgramMut<'_> {
        self.object.progs_mut().find(|program| program.name() == name).expect("the probes have that program")
    }

    pub fn set_controls(&self, bytes: &[u8]) {
        self.map(".controls")
            .update(&[0; 4], bytes, MapFlags::ANY)
            .expect("an array has room for its own value");
    }

    /// Since attaching, on all CPUs.
    pub fn count(&self, which: count) -> u64 {
        sum_of_cpus(&self.map("counts"), which.0)
    }

    /// The typed form is timed only while a [`Stopwatch`](crate::Stopwatch) runs.
    pub fn run_time(&self) -> Nanos {
        let in_programs = match self.is_fallback {
            true => self.count(count::COUNT_RUN_TIME),
            false => kernel::statistics(&self.object).run_time,
        };
        in_programs + crate::traps::time(self)
    }

    /// Runs that the kernel skipped because the program was already running on that CPU.
    pub fn skipped_runs(&self) -> u64 {
        kernel::statistics(&self.object).skipped_runs
    }
}

pub(crate) fn sum_of_cpus(counts: &Map, index: u32) -> u64 {
    let per_cpu = counts.lookup_percpu(&index.to_ne_bytes(), MapFlags::ANY).into_iter().flatten().flatten();
    per_cpu.filter_map(|it| it.try_into().ok().map(u64::from_ne_bytes)).sum()
}

pub(crate) fn find_map<'a>(object: &'a Object, name: &str) -> Map<'a> {
    object.maps().find(|map| is_named(map.name(), name)).expect("the probes have that map")
}

#[cfg(test)]
mod tests {
    use libbpf_rs::libbpf_sys::BPF_F_NO_PREALLOC;

    use super::*;

    #[test]
    fn no_map_of_the_fallback_allocates_in_a_probe() {
        let all =
            [code!("tasks"), code!("tasks.marked"), code!("events"), code!("disks"), code!("functions")];
        for [_, fallback] in all {
            let open = ObjectBuilder::default().open_memory(fallback).unwrap();
            for map in open.maps() {
                assert_eq!(map.map_flags() & BPF_F_NO_PREALLOC, 0, "{:?}", map.name());
            }
        }
    }
}
