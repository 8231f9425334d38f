//! Where an x86-64 function can be probed: its entry and its exits, and what it calls.
//!
//! A breakpoint on data, or inside an instruction, would crash the program. So an address is given only
//! if the function's control flow leads to it, and nothing suggests that it is anything else.

mod binary;
mod checks;
mod linkage;
mod part;
mod probing;
#[cfg(test)]
mod tests;
mod values;
mod walk;

use std::ops::Range;

pub use binary::Binary;
pub use linkage::{Import, Linkage};

/// An instruction that the kernel can probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    pub address: u64,
    /// The kernel must single-step any other, which takes ten times as long.
    pub is_emulated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Function(u64),
    /// The address of a pointer that the dynamic linker fills.
    Slot(u64),
}

/// `base + index * scale + displacement`. Registers have the processor's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Computation {
    pub base: Option<u8>,
    pub index: Option<u8>,
    pub scale: u8,
    pub displacement: i64,
    /// The target is the pointer at that address.
    pub is_in_memory: bool,
}

impl Computation {
    /// As a base, the address of the jump itself.
    pub const HERE: u8 = 16;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Way {
    Return,
    Jump(Target),
    /// With the function's own extent, since it may stay there.
    ComputedJump(Computation, Range<u64>),
    /// Back to the entry, which is then no new call.
    Loop,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub stop: Stop,
    /// A bit for each state of the flags for carry, parity, zero, sign and overflow, from the lowest up.
    pub taken_when: u32,
    pub way: Way,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Doubt {
    #[error("its size is not known")]
    NoSize,
    #[error("its code cannot be told from data")]
    MayBeData,
    #[error("a computed jump leads to code that cannot be followed")]
    Unreached,
    #[error("it runs on into other code")]
    RunsOn,
    #[error("the kernel cannot probe one of its instructions")]
    Refused,
    #[error("its calls cannot be told from its loops")]
    HiddenLoop,
    #[error("it is a rarely used part of another function, and is never called")]
    Part,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// The arguments and the stack pointer are still as the caller left them.
    pub entry: Stop,
    /// With a `doubt`, only the loops.
    pub exits: Vec<Exit>,
    pub doubt: Option<Doubt>,
    /// Those that it jumps to as well.
    pub callees: Vec<Target>,
    pub has_computed_calls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Naming {
    Named,
    Nameless,
    /// What the compiler moved out of a function.
    Cold,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Body {
    extent: Range<u64>,
    naming: Naming,
}

/// What the walk asks of a file.
trait Code {
    fn bytes(&self, address: u64, size: u64) -> Option<Vec<u8>>;
    fn body_at(&self, address: u64) -> Option<Body>;
    /// If a stub of the procedure linkage table starts there.
    fn slot_of_stub(&self, address: u64) -> Option<u64>;
    fn is_slot(&self, address: u64) -> bool;
    /// Where exceptions resume in the body that starts there.
    fn landing_pads(&self, start: u64) -> Vec<u64>;
    /// Those that the file's data holds, such as the labels of a computed `goto`.
    fn pointers_into(&self, extent: &Range<u64>) -> Vec<u64>;
}
