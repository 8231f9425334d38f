//! A plan for a program that keeps no wait word: probes on its functions *mark* what each thread does.
//! With no marks, threads still have their states and causes. Marks are for x86-64 alone.

use std::path::PathBuf;

use crate::Access;

/// Positions among the values of an identity.
pub const THREAD_NAME: usize = 6;
pub const FIRST_ARGUMENT: usize = 7;

/// A marked wait's word is its event's number plus one, and is less than this. A sleep on a file outside
/// any has this, plus 0, 1 or 2 for a read, write or flush, plus 3 or 6 for one of [`Marks::logs`].
pub const FILE_WAITS: u32 = 0x1_0000;

#[derive(Clone, Debug, Default)]
pub struct Marks {
    /// They are set in this order, so that nothing begins that cannot be seen to end.
    pub marks: Vec<Mark>,
    /// The one process that all threads are in, so that no other takes the traps.
    pub process: Option<u32>,
    pub family: Family,
    /// Added to the operand that leads to the session.
    pub session_offset: i64,
    /// Where the waits' marks have no such operand.
    pub session_slot: Option<Slot>,
    pub session: SessionLayout,
    /// Words of the waits that lie between calls, where calls have no marks of their own.
    pub idle_waits: Vec<u32>,
    /// The word of a wait that the server ends and begins again every second, or 0.
    pub renewed_wait: u32,
    /// While it has no marks, a thread that sleeps reading a socket or pipe is between calls.
    pub idles_in_read: bool,
    /// How the names of its logs begin. With these, sleeps on files are waits.
    pub logs: Option<[Vec<u8>; 2]>,
}

/// Which new tasks belong to it, besides the threads of those that do.
#[derive(Clone, Debug, Default)]
pub struct Family {
    pub has_children: bool,
    /// Those that start its program under one of these first arguments, in which `?` is any letter. A
    /// child that starts anything else then leaves.
    pub names: Vec<String>,
    pub program_inode: u64,
    pub ipc_namespace: u32,
}

/// It holds a pointer to the thread's session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Fixed(u64),
    /// From the thread pointer.
    ThreadLocal(i64),
}

/// Offsets of a session's members. 0 stands for one that is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SessionLayout {
    /// 16 bits: the latest wait's event. A session that does not show a mark's own is not taken.
    pub event: u16,
    /// 64 bits each.
    pub parameters: [u16; 3],
    /// 32 bits: the object waited for.
    pub object: u16,
    /// 32 bits that change with the statement, and are 0 for none.
    pub statement: u16,
    /// A pointer to its text, and then its length.
    pub text: u16,
    /// Or else a pointer from which the engine can find the text.
    pub handle: u16,
    /// 32 bits that are odd inside a transaction.
    pub transaction: u16,
    /// 64 bits each, which change when the identity does.
    pub identity: [u16; 2],
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub trap: Trap,
    pub action: Action,
    /// At most four, as the action says.
    pub operands: Vec<Operand>,
}

/// An instruction to probe.
#[derive(Clone, Debug)]
pub struct Trap {
    pub file: PathBuf,
    pub offset: u64,
    /// In the running program.
    pub address: u64,
    /// Otherwise the kernel must single-step it, which takes far longer.
    pub is_emulated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Both take the event's number, and what leads to the session.
    BeginWait,
    EndWait,
    /// Takes the command's number, and what leads to the session.
    BeginCall,
    EndCall,
    /// Another statement follows in the same call.
    EndStatement,
    /// The statement is about to run others, which the session will show in its place.
    HoldStatement,
    /// The thread has no client any more.
    Leave,
    /// A hard parse. Takes the text and its length.
    Parse,
    /// Logical I/O. The operands are the block's tag.
    Visit(Access),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Absent,
    Value(Register),
    /// 32 bits at this offset from where it points.
    Member(Register, u16),
}

/// Each with its position among those that the kernel saves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    R13 = 2,
    R9 = 8,
    R8 = 9,
    Rdx = 12,
    Rsi = 13,
    Rdi = 14,
}

/// Where a thread stands that is older than the probes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// 0 where it has none, or that is not known.
    pub session: u64,
    pub wait: u32,
    pub calling: Calling,
    pub command: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Calling {
    #[default]
    NoClient,
    InCall,
    BetweenCalls,
}

/// What a thread had in its registers at a wait's mark, before the marks are relied on.
#[derive(Clone, Copy, Debug)]
pub struct Witness {
    /// As the host sees it.
    pub thread: u32,
    pub ends: bool,
    pub operands: [u64; 2],
    pub thread_pointer: u64,
}
