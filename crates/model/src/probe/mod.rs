//! What an engine tells the probes: where in a server process to find what it is doing.
//!
//! Addresses are those of one running instance. The probes only ever read them.

mod marks;

pub use marks::*;

/// A field's bytes as they were read, or `None` where the read failed or met a null pointer.
pub type FieldValue<'a> = Option<&'a [u8]>;

pub const COUNTERS: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Holds a pointer to the 32-bit wait word, which is 0 outside waits.
    pub wait_pointer: u64,
    /// The wait word of a process that waits for its client.
    pub client_wait: u32,
    /// Waits for a lock: those whose word has this top byte, and this one word. A process reports
    /// as it enters one, so that its blocker can be looked up while it waits.
    pub lock_class: u8,
    pub lock_word: u32,
    /// Holds a pointer, and at this offset from that, 64 bits that change with each wait for a lock.
    /// They tell a new wait from one that was only woken, as for a deadlock check.
    pub lock_stamp: (u64, u16),
    pub nesting: Option<Nesting>,
    pub cache: Option<BlockCache>,
    /// The server's own function that reads the time of day.
    pub time_of_day: Option<Site>,
    /// Holds the process's own number, in 32 bits.
    pub own_pid: u64,
    /// Holds 32 bits that change when a new process learns what it is for.
    pub role: u64,
    pub status: StatusBlock,
    /// Holds a pointer to the whole text of the running statement, or null.
    pub long_text_pointer: u64,
    pub request: Option<RequestBuffer>,
    pub reply: Option<ReplyBuffer>,
    /// Holds null, or a pointer to the 32-bit descriptor of the client's socket.
    pub client_descriptor: u64,
    /// Each holds 64 bits that only grow. They are read with every report.
    pub counters: [u64; COUNTERS],
    /// Read until the process has said who it is.
    pub identity: Vec<Field>,
    /// With these, only the lock word and the identity are used besides.
    pub marks: Option<Marks>,
}

impl Plan {
    /// Its `identity` has addresses within the session, and its values are followed by [`THREAD_NAME`] and
    /// [`FIRST_ARGUMENT`].
    pub fn marked(marks: Marks, identity: Vec<Field>) -> Self {
        let status = StatusBlock { text_capacity: u32::MAX, ..StatusBlock::default() };
        Self { lock_class: u8::MAX, status, identity, marks: Some(marks), ..Self::default() }
    }

    /// Whether the probes see this wait begin and end.
    pub fn times_wait(&self, word: u32) -> bool {
        self.marks.is_some() && (1..FILE_WAITS).contains(&word)
    }

    pub fn is_lock_wait(&self, word: u32) -> bool {
        word != 0 && (word >> 24 == u32::from(self.lock_class) || word == self.lock_word)
    }
}

/// The structure in which a session publishes its activity. Members are given by their offsets.
#[derive(Clone, Debug, Default)]
pub struct StatusBlock {
    /// Holds a pointer to the block, or null.
    pub pointer: u64,
    pub size: u16,
    /// 32 bits, odd while the block is being changed.
    pub version: u16,
    /// 32 bits that must equal the process's own number, since blocks are reused.
    pub pid: u16,
    /// 32 bits: a number below 32, for the masks below.
    pub state: u16,
    /// 64 bits that change with every statement.
    pub statement_stamp: u16,
    /// 64 bits that change with every call.
    pub call_stamp: u16,
    /// 64 bits that are 0 while no transaction is open, not even one of the server's own.
    pub transaction_stamp: u16,
    /// 64 bits: the engine's own id for the statement, or 0.
    pub engine_id: u16,
    /// A pointer to the application's name.
    pub application: u16,
    /// A pointer to the start of the statement's text.
    pub text: u16,
    /// The room for that text, with its NUL. Longer statements are cut.
    pub text_capacity: u32,
    /// States between calls, as a bit mask.
    pub idle_states: u32,
    /// Those of the idle states that are inside a transaction.
    pub transaction_states: u32,
    /// States before the first call: while logging in, and all along in most background processes.
    pub starting_states: u32,
    /// States in which the server is set not to publish its activity.
    pub blind_states: u32,
}

/// Where the server keeps the client's latest bytes, decrypted.
#[derive(Clone, Copy, Debug)]
pub struct RequestBuffer {
    pub bytes: u64,
    /// Holds, in 32 bits, how many of the bytes the server has taken.
    pub consumed: u64,
    /// Holds, in 32 bits, how many there are.
    pub received: u64,
    /// Starts a message that is only a big-endian length of 32 bits and a statement's text with its
    /// NUL. When a request is one such message, the text is not read again from the status block.
    pub text_message: u8,
}

/// Where the server has a reply while it sends it, before encryption.
#[derive(Clone, Copy, Debug)]
pub struct ReplyBuffer {
    /// Holds a pointer to the bytes.
    pub pointer: u64,
    /// Holds, in 32 bits, how many there are.
    pub length: u64,
}

/// An instruction to probe, which every call of a function reaches.
#[derive(Clone, Debug)]
pub struct Site {
    pub file: std::path::PathBuf,
    pub offset: u64,
    /// The function's first argument is then in the register of this argument: 0 or 1.
    pub argument: u8,
}

/// The server's cache of blocks. A block's tag is five words of 32 bits.
#[derive(Clone, Debug)]
pub struct BlockCache {
    /// Is given a pointer to a tag, for every block that is wanted.
    pub lookup: Site,
    /// Follows a look-up that missed.
    pub insertion: Site,
    /// Is given the number of a buffer that was changed, from 1.
    pub change: Site,
    /// Holds 64 bits that grow after a look-up that hit.
    pub hit_counter: u64,
    /// Holds a pointer to an array with an entry for each buffer, which starts with its tag.
    pub descriptors: u64,
    pub descriptor_size: u32,
}

/// Some bytes at the end of a chain of pointers.
#[derive(Clone, Debug)]
pub struct Field {
    pub address: u64,
    /// For each: load the pointer at the address so far, and add this.
    pub hops: Vec<u16>,
    pub size: u8,
    /// The bytes end at a NUL.
    pub text: bool,
}

/// A linked list, innermost first, in which some frames are statements run by a procedure.
/// A frame is three pointers: to the next frame, to a function, and to that function's argument.
#[derive(Clone, Copy, Debug)]
pub struct Nesting {
    /// Holds a pointer to the innermost frame, or null.
    pub top: u64,
    /// The function of the frames that are statements. Their argument starts with a pointer to the text.
    pub statement_function: u64,
    /// Holds a pointer to the cursor being fetched from, or null. Fetching has no frame of its own.
    pub cursor: u64,
    /// The offset in a cursor of a pointer to its text.
    pub cursor_text: u16,
}
