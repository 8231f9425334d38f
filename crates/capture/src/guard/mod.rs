//! The probes of `guard`: uprobes where statements come in, and `sched_process_exec` for new sessions.
//! They have no fallback form, and need Linux 5.8.

c_types!("guard");

mod holds;
mod sighting;

use std::{
    cell::RefCell,
    os::fd::{AsFd, BorrowedFd},
    rc::Rc,
};

pub use holds::{Hold, Holds};
use libbpf_rs::{Link, MapCore, MapFlags, MapHandle, Object, ObjectBuilder, RingBuffer, RingBufferBuilder};
pub use sighting::{News, Sighting};
use types::{scan_bit, scan_limit, tally};
use waitscope_model::probe::{Field, Trap};

use crate::{
    Error,
    error::Step,
    kernel,
    loader::{c_types, find_map, open_map},
    plain::Plain,
};

/// Longer statements are counted, and not looked at.
pub const LONGEST: usize = scan_limit::LONGEST.0 as usize;
pub const LONGEST_SHAPED: u32 = scan_limit::LONGEST_SHAPED.0;
pub const WORD_STATES: usize = scan_limit::WORD_STATES.0 as usize;
pub const SHAPE_STATES: usize = scan_limit::SHAPE_STATES.0 as usize;
/// What to do with a statement: copy it out, or that and stop its process.
pub const TELL: u16 = scan_bit::TELL.0 as u16;
pub const HOLD: u16 = scan_bit::HOLD.0 as u16;

const GATES: [&str; 2] = ["at_first_gate", "at_second_gate"];
/// At one time, so that a flood leaves room for other work.
const MOST_NEWS: usize = 32;

// SAFETY: the probe declares it with integers alone, each at its natural alignment.
unsafe impl Plain for types::settings {}
// SAFETY: the same.
unsafe impl Plain for types::controls {}

/// Registers go by their position among those that the kernel saves.
pub struct Door<'a> {
    pub trap: &'a Trap,
    pub text: u8,
    pub length: Option<u8>,
}

pub struct Scope<'a> {
    pub doors: Vec<Door<'a>>,
    /// Read with each statement that is told.
    pub fields: &'a [Field],
    /// The address of a byte that is set in processes to leave alone, or 0.
    pub exempt: u64,
    /// Only its children count.
    pub parent: Option<u32>,
    pub only: Option<u32>,
    /// Processes that start the program with this inode are told.
    pub births: Option<u64>,
}

/// `bpf/scan.h` describes the tables.
pub struct Sieve {
    pub words: Vec<u16>,
    pub shapes: Vec<u16>,
    /// [`TELL`] or [`HOLD`] for every statement, and for each whose shape is not known to be harmless.
    pub always: u16,
    pub if_unknown: u16,
    /// The shape of a longer statement is never known.
    pub longest_shaped: u32,
}

/// Since attaching.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tallies {
    pub seen: u64,
    pub too_long: u64,
    pub unreadable: u64,
    /// It passed the sieve while the reader was behind.
    pub no_room: u64,
}

pub struct GuardProbes {
    links: Vec<Link>,
    reader: RingBuffer<'static>,
    ring: MapHandle,
    news: Rc<RefCell<Vec<News>>>,
    object: Object,
    controls: types::controls,
}

fn settings(scope: &Scope) -> types::settings {
    let mut settings = types::settings {
        exempt: scope.exempt,
        program_inode: scope.births.unwrap_or(0),
        parent: scope.parent.unwrap_or(0),
        only: scope.only.unwrap_or(0),
        ..Default::default()
    };
    for (gate, door) in settings.gates.iter_mut().zip(&scope.doors) {
        *gate = types::gate { text: door.text.into(), length: door.length.unwrap_or(0).into() };
    }
    for (place, field) in settings.fields.iter_mut().zip(scope.fields) {
        place.hops[..field.hops.len()].copy_from_slice(&field.hops);
        (place.address, place.hop_count) = (field.address, field.hops.len() as u16);
        (place.size, place.is_text) = (field.size, field.text.into());
    }
    settings
}

impl GuardProbes {
    /// Births are told from now on, and statements once it is [attached](Self::attach).
    pub fn load(scope: &Scope) -> Result<Self, Error> {
        kernel::prepare()?;
        if !kernel::has_struct("bpf_ringbuf") {
            return Err(Error::NoRingBuffers);
        }
        let code = include_bytes!(concat!(env!("OUT_DIR"), "/guard.typed.o"));
        let mut open = ObjectBuilder::default().open_memory(code).step("open the probes")?;
        open_map(&mut open, ".settings")
            .set_initial_value(settings(scope).bytes())
            .step("set up the probes")?;
        let object = open.load().step("load the probes")?;

        let ring = MapHandle::try_from(&find_map(&object, "sightings")).step("open a ring")?;
        let (news, fields) = (Rc::new(RefCell::new(Vec::new())), scope.fields.to_vec());
        let (taken, mut builder) = (Rc::clone(&news), RingBufferBuilder::new());
        let take = move |bytes: &[u8]| {
            taken.borrow_mut().extend(News::read(bytes, &fields));
            0
        };
        builder.add(&ring, take).step("open a ring")?;
        let reader = builder.build().step("open a ring")?;
        let births = object.progs_mut().filter(|it| scope.births.is_some() && it.name() == "on_exec");
        let links = births.map(|it| it.attach()).collect::<Result<_, _>>().step("attach the probes")?;
        Ok(Self { links, reader, ring, news, object, controls: types::controls::default() })
    }

    pub fn attach(&mut self, scope: &Scope) -> Result<(), Error> {
        for (door, name) in scope.doors.iter().zip(GATES) {
            let program = self.object.progs_mut().find(|it| it.name() == name).expect("the probes have it");
            let (pid, trap) = (scope.only.map_or(-1, u32::cast_signed), door.trap);
            let link = program.attach_uprobe(false, pid, &trap.file, trap.offset as usize);
            self.links.push(link.step("set a probe in the program")?);
        }
        Ok(())
    }

    /// No statement passes from now on. What has been told can still be taken.
    pub fn shut(&mut self) -> Result<(), Error> {
        self.set_sieve(&Sieve {
            words: Vec::new(),
            shapes: Vec::new(),
            always: 0,
            if_unknown: 0,
            longest_shaped: 0,
        })
    }

    fn write(&self, map: &str, key: &[u8], value: &[u8]) -> Result<(), Error> {
        find_map(&self.object, map).update(key, value, MapFlags::ANY).step("update a map")
    }

    fn write_table(&self, map: &str, index: u32, entries: &[u16]) -> Result<(), Error> {
        let mut bytes = vec![0; find_map(&self.object, map).value_size() as usize];
        for (place, entry) in bytes.as_chunks_mut().0.iter_mut().zip(entries) {
            *place = entry.to_ne_bytes();
        }
        self.write(map, &index.to_ne_bytes(), &bytes)
    }

    /// Each statement meets either the old one or the new. No shape is harmless afterwards.
    pub fn set_sieve(&mut self, sieve: &Sieve) -> Result<(), Error> {
        let table = !self.controls.start & scan_bit::SECOND_TABLE.0;
        self.write_table("words", u32::from(table != 0), &sieve.words)?;
        self.write_table("shapes", 0, &sieve.shapes)?;
        self.controls = types::controls {
            shape_seed: self.controls.shape_seed.wrapping_add(0x9e37_79b9_7f4a_7c15),
            start: table | u32::from(sieve.always),
            if_unknown: sieve.if_unknown.into(),
            longest_shaped: sieve.longest_shaped,
            ..self.controls
        };
        self.write(".controls", &[0; 4], self.controls.bytes())
    }

    /// Processes that `editor` traces are stopped with `signal`.
    pub fn set_editor(&mut self, editor: u32, signal: i32) -> Result<(), Error> {
        (self.controls.editor, self.controls.signal) = (editor, signal.cast_unsigned());
        self.write(".controls", &[0; 4], self.controls.bytes())
    }

    pub fn note_harmless(&self, shape: u64) {
        // If this fails, the shape is only looked at again.
        let _ = self.write("harmless", &shape.to_ne_bytes(), &[0]);
    }

    pub fn holds(&self) -> Result<Holds, Error> {
        Holds::open(find_map(&self.object, "holds").info().step("open a map")?.info.id)
    }

    /// It can be read while there is news.
    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }

    pub fn take_news(&self) -> Vec<News> {
        self.reader.consume_raw_n(MOST_NEWS);
        self.news.take()
    }

    pub fn tallies(&self) -> Tallies {
        let sum = |which: tally| crate::loader::sum_of_cpus(&find_map(&self.object, "tallies"), which.0);
        Tallies {
            seen: sum(tally::TALLY_SEEN),
            too_long: sum(tally::TALLY_TOO_LONG),
            unreadable: sum(tally::TALLY_UNREADABLE),
            no_room: sum(tally::TALLY_NO_ROOM),
        }
    }
}
