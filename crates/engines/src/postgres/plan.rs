//! Where the probes look in a PostgreSQL process.

use waitscope_host::{Memory, Process};
use waitscope_model::{
    Metric,
    probe::{BlockCache, COUNTERS, Nesting, Plan, ReplyBuffer, RequestBuffer, StatusBlock},
};
use waitscope_symbols::Reference;

use super::{
    identity,
    offsets::*,
    versions::Version,
    waits::{CLIENT_READ, LOCK_CLASS, SNAPSHOT_CONFLICT, WaitTable},
};
use crate::{Image, Unsupported};

pub fn build(image: &Image, version: &Version, waits: &WaitTable) -> Result<Plan, Unsupported> {
    let status = StatusBlock {
        pointer: image.address("MyBEEntry")?,
        size: STATUS_QUERY_ID + 8,
        version: STATUS_VERSION,
        pid: STATUS_PID,
        transaction_stamp: STATUS_TRANSACTION_STAMP,
        statement_stamp: STATUS_STATEMENT_STAMP,
        call_stamp: STATUS_CALL_STAMP,
        state: STATUS_STATE,
        application: STATUS_APPLICATION,
        text: STATUS_TEXT,
        engine_id: STATUS_QUERY_ID,
        text_capacity: image.u32("pgstat_track_activity_query_size").unwrap_or(0),
        idle_states: version.states("idle") | version.states("transaction"),
        transaction_states: version.states("transaction"),
        starting_states: version.states("starting"),
        blind_states: version.states("disabled"),
    };
    Ok(Plan {
        wait_pointer: image.address("my_wait_event_info")?,
        client_wait: CLIENT_READ,
        lock_class: LOCK_CLASS,
        lock_word: waits
            .entries()
            .find(|(_, _, name)| *name == SNAPSHOT_CONFLICT)
            .map_or(0, |(word, ..)| word),
        lock_stamp: (image.address("MyProc")?, PROC_WAIT_START as u16),
        nesting: nesting(image, version),
        cache: cache(image),
        time_of_day: image.site("GetCurrentTimestamp"),
        own_pid: image.address("MyProcPid")?,
        role: image.address("MyBackendType")?,
        status,
        long_text_pointer: image.address("debug_query_string")?,
        request: request_buffer(image),
        reply: reply_buffer(image),
        client_descriptor: image.address("MyProcPort")?,
        counters: counters(image)?,
        identity: identity::fields(image, version)?,
        marks: None,
    })
}

fn counters(image: &Image) -> Result<[u64; COUNTERS], Unsupported> {
    let (buffers, wal) = (image.address("pgBufferUsage")?, image.address("pgWalUsage")?);
    let members =
        [(buffers, BUFFERS_HIT), (buffers, BUFFERS_READ), (buffers, TEMP_BLOCKS_WRITTEN), (wal, WAL_BYTES)];
    Ok(members.map(|(address, offset)| address.wrapping_add(offset)))
}

pub fn counter_units(block_size: Option<u64>) -> [(Metric, Option<u64>); COUNTERS] {
    [
        (Metric::BuffersHit, Some(1)),
        (Metric::BuffersRead, Some(1)),
        (Metric::TempBytes, block_size),
        (Metric::WalBytes, Some(1)),
    ]
}

/// Version 18's scans bypass `ReadBufferExtended`, but every version looks each block up here.
fn cache(image: &Image) -> Option<BlockCache> {
    Some(BlockCache {
        lookup: image.site("BufTableLookup")?,
        insertion: image.site("BufTableInsert")?,
        change: image.site("MarkBufferDirty")?,
        hit_counter: image.address("pgBufferUsage").ok()?,
        descriptors: image.address("BufferDescriptors").ok()?,
        descriptor_size: 64,
    })
}

/// The receive buffer has no exported name, but `pq_peekbyte` does nothing except use it.
fn request_buffer(image: &Image) -> Option<RequestBuffer> {
    match image.references("pq_peekbyte")[..] {
        [Reference::Value(consumed), Reference::Value(received), Reference::Array(bytes)] => {
            Some(RequestBuffer { bytes, consumed, received, text_message: b'Q' })
        }
        _ => None,
    }
}

/// Nor has the send buffer. Of the exported table's functions, `is_send_pending` compares its length with
/// one other variable, and `putmessage_noblock` compares it with its size before it enlarges the buffer.
fn reply_buffer(image: &Image) -> Option<ReplyBuffer> {
    let table = image.address("PqCommMethods").ok()?;
    let variables = |member: u64, code_bytes| {
        let function = image.memory.pointer(image.memory.pointer(table)?.wrapping_add(member))?;
        let mut used = image.references_at(function, code_bytes);
        used.retain(|it| matches!(*it, Reference::Value(address) if address != table));
        Some(used)
    };
    let (is_pending, put) = (variables(IS_SEND_PENDING, 24)?, variables(PUT_WITHOUT_BLOCKING, 160)?);
    let [first, second, buffer, ..] = put[..] else { return None };
    let length = [first, second].into_iter().find(|it| is_pending.iter().take(2).any(|other| other == it))?;
    Some(ReplyBuffer { pointer: buffer.address(), length: length.address() })
}

/// A procedure runs its statements through SPI, which notes each for error messages. The function that
/// would write the message has no exported name, but is the only one whose address this one takes.
fn nesting(image: &Image, version: &Version) -> Option<Nesting> {
    let mut taken = image.references("SPI_plan_get_cached_plan");
    taken.retain(|reference| matches!(reference, Reference::Array(address) if image.is_code(*address)));
    let [function] = taken[..] else { return None };
    Some(Nesting {
        top: image.address("error_context_stack").ok()?,
        statement_function: function.address(),
        cursor: image.address("ActivePortal").ok()?,
        cursor_text: version.portal_text,
    })
}

/// Checks the offsets against values that the running processes also hold elsewhere.
pub fn verify(plan: &Plan, version: &Version, processes: &[Process]) -> Result<(), Unsupported> {
    // A process that is starting or ending fails by chance, so one that passes is enough, and a
    // server that is only now starting its first few is not judged.
    const ENOUGH_TO_JUDGE: usize = 3;
    let mut failures = 0;
    for memory in processes.iter().filter_map(|process| process.memory().ok()) {
        let Some(status) = memory.pointer(plan.status.pointer) else { continue };
        if fits(plan, version, &memory, status) == Some(true) {
            return Ok(());
        }
        failures += 1;
    }
    if failures < ENOUGH_TO_JUDGE {
        return Ok(());
    }
    Err(Unsupported(format!(
        "its memory is not laid out as PostgreSQL {}'s is, so figures could be wrong. Use a stock build",
        version.major
    )))
}

fn fits(plan: &Plan, version: &Version, memory: &Memory, status: u64) -> Option<bool> {
    let member = |offset: u16| status.wrapping_add(offset.into());
    let text = memory.pointer(member(plan.status.text))?;
    Some(
        memory.u32(member(plan.status.pid))? == memory.u32(plan.own_pid)?
            && memory.u32(member(STATUS_ROLE))? == memory.u32(plan.role)?
            && memory.u32(member(plan.status.state))? < version.state_count()
            && memory.bytes(text, 1).is_some(),
    )
}
