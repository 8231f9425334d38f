//! Tells the calls of chosen functions in some processes, and knows no database.
//!
//! Hooks: uprobes on each function's entry and exits, and the birth and end of processes. There are no
//! return probes: they change return addresses, which `longjmp` and exceptions do not survive.

mod links;
mod plan;

c_types!("functions");

use std::time::Duration;

use libbpf_rs::{Link, MapCore, MapFlags};
use links::Keys;
pub use links::sets_many_at_once;
pub use plan::{Amount, Function, Leaving, Origin, Plan, Read, Role, Site};
use types::kind;
use waitscope_host::Host;
use waitscope_model::Nanos;

use crate::{
    Error,
    error::Step,
    loader::{Loaded, Setup, c_types, code},
    plain::Plain,
    tasks::types::count,
    traps,
};

const ALL_RINGS: u32 = 64 << 20;
const MOST_PROCESSES: u32 = 32_768;
pub const DEEPEST: usize = types::limit::FRAMES.0 as usize;

// SAFETY: state.h declares it with integers alone, each at its natural alignment.
unsafe impl Plain for types::event {}

#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub at: Nanos,
    pub thread: u32,
    /// An estimate of what the probes have cost the thread so far.
    pub probe_time: Nanos,
    /// The thread's events that were dropped just before this one.
    pub lost: u32,
    /// How many of its calls were still open when it came. For a piece, how many are outside its own.
    pub depth: usize,
    pub what: What<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum What<'a> {
    /// Without `has_end`, it does not count as open.
    Enter {
        function: usize,
        arguments: [u64; 6],
        is_tail: bool,
        has_end: bool,
        is_too_deep: bool,
    },
    /// Of the innermost call, and of those that jumped to it.
    Return {
        result: u64,
    },
    /// Out of the innermost call, which is over unless the target's entry comes next.
    Jump {
        may_be_traced: bool,
    },
    /// It only has a new depth.
    Unwind,
    /// Of a read for the entry or return that follows.
    Piece {
        read: usize,
        address: u64,
        wanted: u64,
        offset: u64,
        bytes: &'a [u8],
    },
    ThreadEnd,
}

fn decode(mut bytes: &[u8]) -> Option<Event<'_>> {
    let raw = types::event::take(&mut bytes)?;
    let (has, values) = (|it: types::quality| u32::from(raw.qualities) & it.0 != 0, raw.values);
    let what = match kind(raw.kind.into()) {
        kind::KIND_ENTER => What::Enter {
            function: raw.function.checked_sub(1)? as usize,
            arguments: values,
            is_tail: has(types::quality::IS_TAIL),
            has_end: !has(types::quality::IS_ENDLESS),
            is_too_deep: has(types::quality::IS_TOO_DEEP),
        },
        kind::KIND_RETURN => What::Return { result: values[0] },
        kind::KIND_JUMP => What::Jump { may_be_traced: raw.function != 0 || values[0] != 0 },
        kind::KIND_UNWIND => What::Unwind,
        kind::KIND_PIECE => What::Piece {
            read: raw.read.into(),
            address: values[0],
            wanted: values[1],
            offset: values[2],
            bytes,
        },
        _ => What::ThreadEnd,
    };
    Some(Event {
        at: raw.at,
        thread: raw.tid,
        probe_time: raw.spent_ns,
        lost: raw.lost,
        depth: raw.depth.into(),
        what,
    })
}

pub struct Probes {
    loaded: Loaded,
    /// Each with the keys of its sites.
    links: Vec<(Link, Vec<u32>)>,
}

fn load(host: &Host, plan: &Plan, keys: &Keys) -> Result<Loaded, Error> {
    let (settings, cpus) = (plan.settings(), host.online_cpus().step("list its CPUs")?);
    let share = (ALL_RINGS / cpus.len().max(1) as u32).clamp(1 << 20, 8 << 20);
    let setup = Setup {
        code: code!("functions"),
        settings: settings.bytes(),
        sizes: &[
            ("sites", keys.all.len() as u32),
            ("functions", plan.functions.len() as u32 + 1),
            ("processes", if plan.family.is_some() { MOST_PROCESSES } else { 1 }),
            ("threads", plan.most_threads),
        ],
        ring_bytes: plan.ring_bytes.unwrap_or(share),
        uses: &|program| match program {
            "on_fork" => plan.family.is_some(),
            "on_exit" | "on_exec" => true,
            _ => keys.need(program),
        },
    };
    Loaded::new(host, &setup)
}

impl Probes {
    /// It tells nothing until it follows a process, and is switched on.
    pub fn attach(host: &Host, plan: &Plan) -> Result<Self, Error> {
        let all_sites = || plan.files.iter().flat_map(|(_, sites)| sites);
        let specimens = [false, true].map(|is_stepped| traps::learn_price(host, is_stepped));
        std::thread::spawn(move || drop(specimens));
        let mut keys = Keys::new(plan, sets_many_at_once())?;
        let mut loaded = load(host, plan, &keys)?;
        if loaded.is_fallback && keys.are_cookies {
            keys = Keys::new(plan, false)?;
            loaded = load(host, plan, &keys)?;
        }
        let mut probes = Self { loaded, links: Vec::new() };
        for (&key, site) in keys.all.iter().zip(all_sites()) {
            probes.put("sites", key, site.encode().bytes())?;
        }
        for (number, function) in (1..).zip(&plan.functions) {
            probes.put("functions", number, function.encode().bytes())?;
        }
        probes.links = keys.set(&probes.loaded, plan)?;
        Ok(probes)
    }

    fn put(&self, map: &str, key: u32, value: &[u8]) -> Result<(), Error> {
        self.loaded.map(map).update(&key.to_ne_bytes(), value, MapFlags::ANY).step("fill a map")
    }

    fn site(&self, key: u32) -> Option<types::site> {
        types::site::take(&mut &self.loaded.map("sites").lookup(&key.to_ne_bytes(), MapFlags::ANY).ok()??[..])
    }

    /// With all its threads.
    pub fn follow(&self, pid: u32) -> Result<(), Error> {
        self.put("processes", pid, &pid.to_ne_bytes())
    }

    pub fn switch(&self, is_on: bool) {
        self.loaded.set_controls(&u32::from(is_on).to_ne_bytes());
    }

    /// Leaves the program as it was. What has been told can still be drained.
    pub fn take_off(&mut self) {
        self.switch(false);
        // The kernel waits a while after each link, and meanwhile the others go on trapping.
        let mut links = std::mem::take(&mut self.links);
        let hits =
            |keys: &[u32]| keys.iter().filter_map(|&key| self.site(key)).map(|site| site.hits).sum::<u64>();
        links.sort_by_cached_key(|(_, keys)| std::cmp::Reverse(hits(keys)));
        links.into_iter().for_each(drop);
    }

    pub fn wait(&self, longest: Duration) {
        self.loaded.rings.wait(longest);
    }

    /// Hands on every event up to `until`, which must be past, in order of time.
    pub fn drain(&mut self, until: Nanos, mut receive: impl FnMut(Event)) {
        self.loaded.rings.drain(until, |bytes| decode(bytes).into_iter().for_each(&mut receive));
    }

    /// Events that found no room in a buffer, or whose thread found none in the table.
    pub fn lost(&self) -> u64 {
        let counts = [count::COUNT_DROPPED, count::COUNT_DROPPED_OF_NO_THREAD, count::COUNT_TASK_TABLE_FULL];
        counts.map(|which| self.loaded.count(which)).iter().sum::<u64>() + self.loaded.skipped_runs()
    }

    /// Whether the thread has lost events since the last that it told.
    pub fn is_behind(&self, thread: u32) -> bool {
        const LOST_AT: usize = std::mem::offset_of!(types::thread, lost);
        let state = self.loaded.map("threads").lookup(&thread.to_ne_bytes(), MapFlags::ANY).ok().flatten();
        state.is_none_or(|bytes| bytes[LOST_AT..][..4] != [0; 4])
    }

    /// How often each function's entry was reached, shown or not, and by any process.
    pub fn entries(&self) -> Vec<(usize, u64)> {
        let sites = self.links.iter().flat_map(|(_, keys)| keys).filter_map(|&key| self.site(key));
        sites.filter_map(|site| Some((site.enters.checked_sub(1)? as usize, site.hits))).collect()
    }

    /// With the traps of processes that are not followed.
    pub fn run_time(&self) -> Nanos {
        self.loaded.run_time()
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        self.take_off();
    }
}
