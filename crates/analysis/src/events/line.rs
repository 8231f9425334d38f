//! One event as it is shown. Serialised, a [`Line`] is a line of the JSON that `docs/io.md` describes.

use std::sync::Arc;

use serde::{Serialize, Serializer};
use waitscope_model::{
    Access, Act, BlockAddress, Event, Frame, Operation, Reaping, Served, Session, Statement,
};

use crate::statements::statement_id;
use crate::{RowName, Seconds, WallTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Statement,
    Logical,
    Wait,
    SystemCall,
    Async,
    Block,
    Clock,
}

impl Layer {
    pub const NAMED: [(&str, Self); 7] = [
        ("statement", Self::Statement),
        ("logical", Self::Logical),
        ("wait", Self::Wait),
        ("syscall", Self::SystemCall),
        ("async", Self::Async),
        ("block", Self::Block),
        ("clock", Self::Clock),
    ];

    /// A gap is in all.
    pub(super) fn of(act: &Act) -> Option<Self> {
        Some(match act {
            Act::Statement(_) | Act::Parse => Self::Statement,
            Act::Logical(_) => Self::Logical,
            Act::Wait | Act::TimedWait(_) => Self::Wait,
            Act::SystemCall(_) => Self::SystemCall,
            Act::Async(_) => Self::Async,
            Act::Block(_) => Self::Block,
            Act::Clock(_) => Self::Clock,
            Act::Gap(_) => return None,
        })
    }
}

/// A statement's, spelt out only if it is serialised.
#[derive(Clone, Copy, Debug)]
pub struct Id(pub(super) u64);

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        statement_id(self.0).serialize(serializer)
    }
}

fn names<S: Serializer>(frames: &Option<&[Frame]>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(frames.unwrap_or_default().iter().map(|frame| &frame.name))
}

#[derive(Debug, Serialize)]
pub struct Line<'a> {
    pub id: u64,
    pub parent: Option<u64>,
    pub depth: usize,
    pub at: Option<WallTime>,
    pub offset_s: Seconds,
    pub seconds: Option<Seconds>,
    pub unfinished: bool,
    pub session: Option<u32>,
    pub statement: Option<Id>,
    pub wait: Option<&'a str>,
    #[serde(flatten)]
    pub what: What<'a>,
    /// Outermost first.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "names")]
    pub stack: Option<&'a [Frame]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_is_cut: Option<bool>,
    #[serde(skip)]
    pub who: Option<&'a Session>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "layer", rename_all = "lowercase")]
pub enum What<'a> {
    Statement {
        text: Option<&'a str>,
        continued: bool,
        began_earlier: bool,
    },
    Logical {
        relation: &'a str,
        fork: &'a str,
        block: u64,
        access: Access,
        #[serde(flatten)]
        address: Option<BlockAddress>,
    },
    Wait {
        class: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        parameters: Option<[u64; 3]>,
        #[serde(skip_serializing_if = "Option::is_none")]
        object: Option<u32>,
    },
    Parse {
        text: Option<&'a str>,
    },
    Syscall {
        name: &'a str,
        purpose: Option<&'a str>,
        file: Option<&'a str>,
        offset: Option<u64>,
        bytes: Option<i64>,
        result: Option<i64>,
        timeout_s: Option<Seconds>,
        in_flight: Option<u32>,
        served: Option<Served>,
    },
    Async {
        interface: &'static str,
        operation: Operation,
        file: Option<&'a str>,
        offset: u64,
        bytes: u64,
        in_flight: u32,
        result: Option<i64>,
        reaped: Option<Reaping>,
        /// Counted from its submission.
        reaped_after_s: Option<Seconds>,
        reaped_in_wait: Option<bool>,
    },
    Block {
        device: &'a Arc<str>,
        #[serde(skip)]
        model: &'a Option<Arc<str>>,
        through: &'a [Arc<str>],
        operation: Operation,
        sector: u64,
        bytes: u32,
        queue_s: Option<Seconds>,
        service_s: Option<Seconds>,
        failed: bool,
        journal: bool,
        repeat: bool,
    },
    Clock {
        name: &'a str,
    },
    Gap {
        lost_events: u64,
    },
}

impl<'a> What<'a> {
    pub(crate) fn of(event: &'a Event, statement: Option<&'a Statement>, wait: Option<&'a RowName>) -> Self {
        let since_start = |instant: u64| Seconds(instant.saturating_sub(event.interval.start).into());
        let class = wait.map(|it| &it.class[..]);
        match &event.act {
            Act::Statement(execution) => Self::Statement {
                text: execution.text.as_deref().or(statement.map(|it| &it.text[..])),
                continued: execution.is_continued,
                began_earlier: execution.began_earlier,
            },
            Act::Logical(io) => Self::Logical {
                relation: &io.relation,
                fork: &io.fork,
                block: io.block,
                access: io.access,
                address: io.address,
            },
            Act::Wait => Self::Wait { class, parameters: None, object: None },
            Act::TimedWait(it) => Self::Wait { class, parameters: it.values, object: it.object },
            Act::Parse => Self::Parse { text: statement.map(|it| &it.text[..]) },
            Act::SystemCall(call) => Self::Syscall {
                name: &call.name,
                purpose: call.purpose.as_deref(),
                file: call.file.as_deref(),
                offset: call.offset,
                bytes: call.bytes,
                result: Some(call.result).filter(|_| !event.open),
                timeout_s: call.timeout.map(|nanos| Seconds(nanos.into())),
                in_flight: Some(call.in_flight).filter(|&it| it > 0),
                served: event.served(),
            },
            Act::Async(io) => Self::Async {
                interface: if io.is_ring { "io_uring" } else { "aio" },
                operation: io.operation,
                file: io.file.as_deref(),
                offset: io.offset,
                bytes: io.bytes,
                in_flight: io.in_flight,
                result: io.reaped.map(|it| it.result),
                reaped: io.reaped.map(|it| it.how),
                reaped_after_s: io.reaped.map(|it| since_start(it.at)),
                reaped_in_wait: io.reaped.map(|it| it.in_wait),
            },
            Act::Block(request) => Self::Block {
                device: &request.device,
                model: &request.model,
                through: &request.through,
                operation: request.operation,
                sector: request.sector,
                bytes: request.bytes,
                queue_s: request.issued.map(since_start),
                service_s: request
                    .issued
                    .filter(|_| !event.open)
                    .map(|issued| Seconds(event.interval.end.saturating_sub(issued).into())),
                failed: request.failed,
                journal: request.is_journal,
                repeat: request.is_repeat,
            },
            Act::Clock(name) => Self::Clock { name },
            Act::Gap(events) => Self::Gap { lost_events: *events },
        }
    }

    /// Only the start of the others is seen.
    pub(super) fn is_timed(&self) -> bool {
        match self {
            Self::Logical { access, .. } => *access == Access::Miss,
            other => !matches!(other, Self::Clock { .. } | Self::Parse { .. }),
        }
    }
}
