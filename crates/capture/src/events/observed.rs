//! What the probes tell, one thing at a time and not yet nested.

use std::ffi::CStr;

use waitscope_host::DeviceNumber;
use waitscope_model::{
    Access, Interval, Nanos, Operation, Reaping, SystemCall, WaitParameters,
    probe::{Action, FieldValue},
};

use super::{
    calls,
    types::{self, flag, kind, limit, outcome},
};
use crate::{Handle, ProgramName, disks, marks, plain::Plain};

const NAME_BYTES: usize = limit::NAME_BYTES.0 as usize;

// SAFETY: state.h declares these with integers alone, each at its natural alignment.
unsafe impl Plain for types::event {}
// SAFETY: as above.
unsafe impl Plain for types::thread {}
// SAFETY: as above.
unsafe impl Plain for types::settings {}
// SAFETY: as above.
unsafe impl Plain for types::marks {}
// SAFETY: as above.
unsafe impl Plain for types::standing {}

pub struct Observed<'a> {
    pub during: Interval,
    /// Both are 0 where no followed thread is its cause.
    pub pid: u32,
    pub tid: u32,
    /// The thread's events that were dropped just before this one.
    pub lost: u32,
    pub what: Seen<'a>,
}

/// A range of a whole disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub device: DeviceNumber,
    pub operation: Operation,
    pub sector: u64,
    pub bytes: u32,
}

/// A piece of I/O as it enters the block layer.
#[derive(Clone, Copy, Debug)]
pub struct Bio {
    pub extent: Extent,
    pub partition: Option<DeviceNumber>,
    pub is_metadata: bool,
    /// The device's cache is flushed before it, and it must reach the medium.
    pub flushes_first: bool,
    pub is_forced: bool,
}

/// What a bio was made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    SystemCall,
    PageFault,
    Submission { key: u64 },
    Journal,
}

pub struct Call {
    pub call: SystemCall,
    pub file: u64,
    /// The engine's wait word at its start.
    pub wait: u32,
    /// The session was between calls.
    pub is_idle: bool,
    /// 0 unless the probes were asked to time it.
    pub off_cpu: Nanos,
}

pub struct Submission {
    pub key: u64,
    pub is_ring: bool,
    /// `None` for one that is no file I/O.
    pub operation: Option<Operation>,
    pub file: u64,
    pub offset: u64,
    pub bytes: u64,
}

pub enum Seen<'a> {
    SystemCall(Call),
    /// Without a text, it only names the application.
    Statement {
        application: &'a [u8],
        text: &'a [u8],
        is_cut: bool,
        began_earlier: bool,
    },
    Identity {
        program: ProgramName,
        fields: Vec<FieldValue<'a>>,
    },
    /// The last parts of its path, outermost first, with whether they begin at its file system's root.
    File {
        id: u64,
        device: DeviceNumber,
        parts: Vec<&'a [u8]>,
        is_whole: bool,
        holds_data: bool,
    },
    Logical {
        tag: [u32; 5],
        access: Access,
    },
    /// With the clock's number, unless it is the time of day.
    Clock {
        number: Option<u32>,
        wait: u32,
    },
    Submission(Submission),
    Reaping {
        key: u64,
        result: i64,
        how: Reaping,
    },
    Bio(Bio, Occasion),
    /// A volume hands on a piece that came to it at this device and sector.
    Remap(Bio, (DeviceNumber, u64)),
    /// A request has ended. `failed` is `None` if no probe ran for that, so that only its issue is known.
    Request {
        extent: Extent,
        failed: Option<bool>,
    },
    Exit,
    /// That of the thread's next system call or read of a clock.
    Stack(Box<crate::StackCopy>),
    /// The rest come from marks. This is a whole wait.
    Wait {
        word: u32,
        parameters: WaitParameters,
    },
    CallEnd,
    Handle {
        handle: Handle,
        began_earlier: bool,
    },
    /// The start of what a hard parse is given. It comes before the handle, and the parse itself after.
    ParsedText(&'a [u8]),
    Parse,
    Visit {
        operands: [u32; 4],
        access: Access,
    },
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)
}

fn has(raw: &types::event, wanted: flag) -> bool {
    u32::from(raw.flags) & wanted.0 != 0
}

fn extent(raw: &types::event) -> Extent {
    let ([device, sector, bytes, ..], operation) = (raw.values, disks::operation(raw.number));
    // A flush enters as an empty write.
    let operation = if bytes == 0 && operation == Operation::Write { Operation::Flush } else { operation };
    Extent { device: DeviceNumber::packed(device as u32), operation, sector, bytes: bytes as u32 }
}

fn bio(raw: &types::event) -> Bio {
    let extent = extent(raw);
    Bio {
        extent,
        partition: Some(DeviceNumber::packed(raw.result as u32))
            .filter(|&it| raw.result != 0 && it != extent.device),
        is_metadata: has(raw, flag::FLAG_METADATA),
        flushes_first: extent.bytes > 0 && has(raw, flag::FLAG_FLUSHES_FIRST),
        is_forced: has(raw, flag::FLAG_FORCED),
    }
}

pub(super) fn call(raw: &types::event) -> Call {
    Call {
        call: SystemCall { slept: has(raw, flag::FLAG_SLEPT), ..calls::describe(raw) },
        file: raw.file,
        wait: raw.wait,
        is_idle: has(raw, flag::FLAG_IDLE),
        off_cpu: raw.off_cpu,
    }
}

/// A field of an identity that has none of these `sizes` is a text.
pub(super) fn decode<'a>(mut bytes: &'a [u8], sizes: &[Option<u8>]) -> Option<Observed<'a>> {
    let raw = &types::event::take(&mut bytes)?;
    let [first, second, third, fourth, fifth] = raw.values;
    let is_ring = has(raw, flag::FLAG_RING);
    let what = match kind(raw.kind.into()) {
        kind::KIND_SYSTEM_CALL => Seen::SystemCall(call(raw)),
        kind::KIND_STATEMENT => Seen::Statement {
            application: until_nul(bytes.get(..NAME_BYTES)?),
            text: bytes[NAME_BYTES..].get(..usize::try_from(raw.result - 1).unwrap_or(0))?,
            is_cut: raw.result >= limit::TEXT_BYTES.0.min(raw.number).into(),
            began_earlier: has(raw, flag::FLAG_BEGAN_EARLIER),
        },
        kind::KIND_IDENTITY => {
            let field = |(at, bytes): (usize, &'a [u8])| match sizes.get(at).copied().flatten() {
                _ if raw.number >> at & 1 == 0 => None,
                Some(size) => bytes.get(..size.into()),
                None => Some(until_nul(bytes)),
            };
            let fields = bytes.chunks(limit::FIELD_BYTES.0 as usize).enumerate().map(field).collect();
            Seen::Identity { program: ProgramName::of_words([first, second]), fields }
        }
        kind::KIND_FILE => {
            let mut parts: Vec<_> =
                bytes.chunks(NAME_BYTES).take(raw.result as usize).map(until_nul).collect();
            let is_whole = parts.pop_if(|outermost| *outermost == b"/").is_some();
            parts.reverse();
            let (device, holds_data) = (DeviceNumber::packed(raw.number), has(raw, flag::FLAG_HOLDS_DATA));
            Seen::File { id: raw.file, device, parts, is_whole, holds_data }
        }
        kind::KIND_LOGICAL => {
            let access = match outcome(raw.number) {
                outcome::OUTCOME_HIT => Access::Hit,
                outcome::OUTCOME_MISS => Access::Miss,
                _ => Access::Change,
            };
            Seen::Logical {
                tag: [first, first >> 32, second, second >> 32, third].map(|word| word as u32),
                access,
            }
        }
        kind::KIND_CLOCK => {
            Seen::Clock { number: Some(raw.number).filter(|&it| it != u32::MAX), wait: raw.wait }
        }
        kind::KIND_SUBMISSION => Seen::Submission(Submission {
            key: first,
            is_ring,
            operation: calls::async_operation(raw.number, is_ring),
            file: raw.file,
            offset: second,
            bytes: third,
        }),
        kind::KIND_REAPING => {
            let how = match has(raw, flag::FLAG_IN_USER_SPACE) {
                _ if is_ring => Reaping::Posted,
                true => Reaping::InUserSpace,
                false => Reaping::BySystemCall,
            };
            Seen::Reaping { key: first, result: raw.result, how }
        }
        kind::KIND_BIO => {
            let occasion = match raw.file {
                _ if has(raw, flag::FLAG_JOURNAL) => Occasion::Journal,
                _ if has(raw, flag::FLAG_IN_CALL) => Occasion::SystemCall,
                0 => Occasion::PageFault,
                key => Occasion::Submission { key },
            };
            Seen::Bio(bio(raw), occasion)
        }
        kind::KIND_REMAP => Seen::Remap(bio(raw), (DeviceNumber::packed(fourth as u32), fifth)),
        kind::KIND_REQUEST => Seen::Request {
            extent: extent(raw),
            failed: (!has(raw, flag::FLAG_END_UNSEEN)).then_some(raw.result != 0),
        },
        kind::KIND_WAIT => {
            let values = has(raw, flag::FLAG_HAS_PARAMETERS).then_some([first, second, third]);
            let object = Some(fourth as u32).filter(|&it| it != u32::MAX);
            Seen::Wait { word: raw.wait, parameters: WaitParameters { values, object } }
        }
        kind::KIND_CALL_END => Seen::CallEnd,
        kind::KIND_HANDLE => Seen::Handle {
            handle: Handle { number: raw.number, address: first },
            began_earlier: has(raw, flag::FLAG_BEGAN_EARLIER),
        },
        kind::KIND_PARSED_TEXT => Seen::ParsedText(bytes),
        kind::KIND_PARSE => Seen::Parse,
        kind::KIND_VISIT => {
            let Action::Visit(access) = marks::action(raw.number)? else { return None };
            Seen::Visit { operands: [first, second, third, fourth].map(|it| it as u32), access }
        }
        _ => Seen::Exit,
    };
    let end = if matches!(what, Seen::Wait { .. }) && raw.result != 0 { raw.result as Nanos } else { raw.at };
    Some(Observed { during: Interval::new(raw.start, end), pid: raw.pid, tid: raw.tid, lost: raw.lost, what })
}
