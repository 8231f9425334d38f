//! What is to be probed and read, and the same in the probes' own form.

use std::path::PathBuf;

use waitscope_model::probe::{Family, Marks};
use waitscope_symbols::{Computation, Exit, Stop, Way};

use super::types::{self, exit, limit, moment, position, role};
use crate::{marks, plain::Plain, traps};

// SAFETY: state.h declares these with integers alone; the generated types name their padding.
unsafe impl Plain for types::site {}
// SAFETY: as above.
unsafe impl Plain for types::function {}
// SAFETY: as above.
unsafe impl Plain for types::settings {}
// SAFETY: as above.
unsafe impl Plain for types::marks {}

/// Where a function is shown, besides where a shown one jumps to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    TailOnly,
    /// Near enough beneath one that is shown anywhere.
    Callee,
    Beneath,
    Anywhere,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Counted from 0.
    Argument(u8),
    Result,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    Bytes(u32),
    /// As many bytes as the low 32 bits of this argument say.
    InArgument(u8),
    Text,
}

/// From a register, through the pointers at the offsets `hops`, to `offset`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    pub origin: Origin,
    pub hops: Vec<i64>,
    pub offset: i64,
    pub amount: Amount,
    /// The same memory is read again on return.
    pub is_repeated: bool,
}

impl Read {
    pub const MOST: usize = limit::READS.0 as usize;
    pub const MOST_DUMPS: usize = limit::DUMPS.0 as usize;
    pub const MOST_HOPS: usize = limit::HOPS.0 as usize;
    pub const MOST_BYTES: u32 = limit::DUMP_BYTES.0;
    pub const MOST_TEXT: usize = limit::TEXT_BYTES.0 as usize;
}

#[derive(Clone, Debug)]
pub struct Function {
    pub role: Role,
    pub has_exits: bool,
    /// Dumps come first.
    pub reads: Vec<Read>,
}

/// Functions go by their positions in the plan.
#[derive(Clone, Debug)]
pub enum Leaving {
    /// With the function that it leads to, if that is traced.
    Exit(Exit, Option<usize>),
    Longjmp,
    Catch,
}

#[derive(Clone, Debug)]
pub struct Site {
    pub stop: Stop,
    /// In its file.
    pub offset: u64,
    /// The function, and how far into it this is.
    pub enters: Option<(usize, u32)>,
    pub leaves: Option<Leaving>,
}

pub struct Plan {
    pub functions: Vec<Function>,
    pub files: Vec<(PathBuf, Vec<Site>)>,
    /// Without it, every process that maps a file takes its traps.
    pub only_pid: Option<u32>,
    /// Those who may join later.
    pub family: Option<Family>,
    pub deepest_callee: u32,
    pub most_threads: u32,
    /// For each CPU.
    pub ring_bytes: Option<u32>,
}

/// The probes count functions from 1.
fn number(function: Option<usize>) -> u32 {
    function.map_or(0, |at| at as u32 + 1)
}

/// From the processor's number for it.
fn register(number: Option<u8>) -> u8 {
    const POSITIONS: [u8; 17] = [10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0, 16];
    number.map_or(position::REGISTER_NONE.0 as u8, |number| POSITIONS[usize::from(number)])
}

fn argument(at: u8) -> u8 {
    register(Some([7, 6, 2, 1, 8, 9][usize::from(at)]))
}

impl Read {
    fn encode(&self) -> types::read {
        let (base, moments) = match self.origin {
            Origin::Argument(at) if self.is_repeated => {
                (argument(at), moment::ON_ENTRY.0 | moment::ON_RETURN.0)
            }
            Origin::Argument(at) => (argument(at), moment::ON_ENTRY.0),
            Origin::Result => (position::REGISTER_AX.0 as u8, moment::ON_RETURN.0),
        };
        types::read {
            offset: self.offset,
            hops: std::array::from_fn(|at| self.hops.get(at).copied().unwrap_or(0)),
            bytes: if let Amount::Bytes(bytes) = self.amount { bytes } else { 0 },
            hop_count: self.hops.len() as u8,
            base,
            bytes_in: if let Amount::InArgument(at) = self.amount { argument(at) } else { register(None) },
            is_text: (self.amount == Amount::Text).into(),
            moments,
            unused: 0,
        }
    }
}

impl Function {
    pub(super) fn encode(&self) -> types::function {
        let shown = match self.role {
            Role::TailOnly => role::ROLE_TAIL_ONLY,
            Role::Callee => role::ROLE_CALLEE,
            Role::Beneath => role::ROLE_BENEATH,
            Role::Anywhere => role::ROLE_ANYWHERE,
        };
        let reads = std::array::from_fn(|at| self.reads.get(at).map(Read::encode).unwrap_or_default());
        types::function { reads, role: shown.0, has_exits: self.has_exits.into() }
    }
}

impl Site {
    pub(super) fn encode(&self) -> types::site {
        let mut site = types::site {
            enters: number(self.enters.map(|(function, _)| function)),
            entry_offset: self.enters.map_or(0, |(_, offset)| offset),
            price_ns: traps::price(!self.stop.is_emulated) as u32,
            is_stepped: (!self.stop.is_emulated).into(),
            taken_when: u32::MAX,
            ..Default::default()
        };
        let kind = match &self.leaves {
            None => exit::EXIT_NONE,
            Some(Leaving::Longjmp) => exit::EXIT_LONGJMP,
            Some(Leaving::Catch) => exit::EXIT_CATCH,
            Some(Leaving::Exit(Exit { taken_when, way, .. }, target)) => {
                (site.taken_when, site.target) = (*taken_when, number(*target));
                match way {
                    Way::Return => exit::EXIT_RETURN,
                    Way::Jump(_) => exit::EXIT_JUMP,
                    Way::Loop => exit::EXIT_LOOP,
                    Way::ComputedJump(
                        Computation { base, index, scale, displacement, is_in_memory },
                        inside,
                    ) => {
                        (site.base, site.index, site.scale) = (register(*base), register(*index), *scale);
                        (site.displacement, site.is_in_memory) = (*displacement, (*is_in_memory).into());
                        site.inside_from = inside.start.wrapping_sub(self.stop.address).cast_signed();
                        site.inside_bytes = (inside.end - inside.start) as u32;
                        exit::EXIT_COMPUTED_JUMP
                    }
                }
            }
        };
        types::site { exit: kind.0 as u8, ..site }
    }
}

impl Plan {
    pub fn site_count(&self) -> usize {
        self.files.iter().map(|(_, sites)| sites.len()).sum()
    }

    pub(super) fn settings(&self) -> types::settings {
        let marks = Marks { family: self.family.clone().unwrap_or_default(), ..Marks::default() };
        types::settings {
            family: marks::recast(&marks::encode(&marks)),
            deepest_callee: self.deepest_callee,
            follows_children: self.family.is_some().into(),
        }
    }
}
