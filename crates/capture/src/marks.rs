//! Writing a marked plan in the probes' own form, and setting its marks.

use libbpf_rs::Link;
use waitscope_model::{
    Access,
    probe::{Action, Calling, Mark, Marks, Operand, Position, Slot},
};

use crate::{
    Error,
    error::Step,
    loader::Loaded,
    plain::Plain,
    tasks::types::{self, calling, mark_limit, slot_kind},
};

// SAFETY: mark_records.h declares these with integers alone; the generated types name their padding.
unsafe impl Plain for types::marks {}
// SAFETY: as above.
unsafe impl Plain for types::standing {}

/// In the order of the probes' `action`, with their programs.
const ACTIONS: [(Action, &str); types::action::ACTIONS.0 as usize] = [
    (Action::BeginWait, "on_begin_wait"),
    (Action::EndWait, "on_end_wait"),
    (Action::BeginCall, "on_begin_call"),
    (Action::EndCall, "on_end_call"),
    (Action::EndStatement, "on_end_statement"),
    (Action::HoldStatement, "on_hold_statement"),
    (Action::Leave, "on_leave"),
    (Action::Parse, "on_parse"),
    (Action::Visit(Access::Consistent), "on_consistent"),
    (Action::Visit(Access::Current), "on_current"),
    (Action::Visit(Access::Read), "on_read"),
    (Action::Visit(Access::Buffer), "on_buffer"),
    (Action::Visit(Access::Check), "on_check"),
];

fn number(action: Action) -> usize {
    ACTIONS.iter().position(|(known, _)| *known == action).expect("a mark visits only as Oracle does")
}

pub(crate) fn action(number: u32) -> Option<Action> {
    ACTIONS.get(number as usize).map(|(action, _)| *action)
}

/// Whether this is a program for marks that the plan has none of. Each takes time to verify.
pub(crate) fn is_spare(program: &str, marks: Option<&Marks>) -> bool {
    let is_marked = |action| marks.is_some_and(|it| it.marks.iter().any(|mark| mark.action == action));
    ACTIONS.iter().any(|&(action, name)| name == program && !is_marked(action))
}

/// Without a `pid`, every process that runs the file takes the trap.
pub(crate) fn set(loaded: &Loaded, mark: &Mark, pid: Option<u32>) -> Result<Link, Error> {
    let program = loaded.program(ACTIONS[number(mark.action)].1);
    let pid = pid.map_or(-1, u32::cast_signed);
    program
        .attach_uprobe(false, pid, &mark.trap.file, mark.trap.offset as usize)
        .step("set a probe in the program")
}

/// A `?` stands for any byte.
fn pattern(start: &[u8]) -> types::pattern {
    let word = |of: &dyn Fn(u8) -> u8, index: usize| {
        u64::from_ne_bytes(std::array::from_fn(|at| {
            // The probes' copy of a text ends with a NUL.
            let at = Some(8 * index + at).filter(|at| at + 1 < 8 * mark_limit::PATTERN_WORDS.0 as usize);
            at.and_then(|at| start.get(at)).map_or(0, |&byte| of(byte))
        }))
    };
    types::pattern {
        words: std::array::from_fn(|index| word(&|byte| byte, index)),
        masks: std::array::from_fn(|index| word(&|byte| if byte == b'?' { 0 } else { 0xff }, index)),
    }
}

pub(crate) fn encode(marks: &Marks) -> types::marks {
    let (session, family) = (&marks.session, &marks.family);
    let (kind, slot) = match marks.session_slot {
        None => (slot_kind::SLOT_NONE, 0),
        Some(Slot::Fixed(address)) => (slot_kind::SLOT_FIXED, address.cast_signed()),
        Some(Slot::ThreadLocal(offset)) => (slot_kind::SLOT_THREAD_LOCAL, offset),
    };
    let name = |at: usize| family.names.get(at).map(|name| pattern(&[name.as_bytes(), b"\0"].concat()));
    let mut encoded = types::marks {
        session_offset: marks.session_offset,
        slot,
        slot_kind: kind.0 as u8,
        program_inode: family.program_inode,
        ipc_namespace: family.ipc_namespace,
        idle_waits: std::array::from_fn(|at| marks.idle_waits.get(at).copied().unwrap_or(0)),
        renewed_wait: marks.renewed_wait,
        has_marks: (!marks.marks.is_empty()).into(),
        has_children: family.has_children.into(),
        idles_in_read: marks.idles_in_read.into(),
        event_at: session.event,
        parameters_at: session.parameters,
        object_at: session.object,
        statement_at: session.statement,
        text_at: session.text,
        handle_at: session.handle,
        transaction_at: session.transaction,
        identity_at: session.identity,
        names: [0, 1].map(|at| name(at).unwrap_or_default()),
        logs: marks.logs.as_ref().map_or_else(Default::default, |logs| logs.each_ref().map(|it| pattern(it))),
        ..Default::default()
    };
    for mark in &marks.marks {
        encoded.stepped_actions |= u32::from(!mark.trap.is_emulated) << number(mark.action);
        for (place, operand) in encoded.actions[number(mark.action)].operands.iter_mut().zip(&mark.operands) {
            (place.position, place.is_member, place.offset) = match *operand {
                Operand::Absent => (0, 0, 0),
                Operand::Value(register) => (register as u8, 0, 0),
                Operand::Member(register, offset) => (register as u8, 1, offset),
            };
        }
    }
    encoded
}

pub(crate) fn standing(marks: &Marks, position: Position) -> types::standing {
    let state = match position.calling {
        Calling::NoClient => calling::CALLING_NO_CLIENT,
        Calling::InCall => calling::CALLING_IN_CALL,
        Calling::BetweenCalls => calling::CALLING_BETWEEN,
    };
    let (session, command) = (position.session, position.command);
    let mut standing = types::standing { session, command, calling: state.0 as u8, ..Default::default() };
    *if marks.idle_waits.contains(&position.wait) {
        &mut standing.idle_wait
    } else {
        &mut standing.waits[0]
    } = position.wait;
    standing
}

/// Each probe has its own Rust type for one C record.
pub(crate) fn recast<From: Plain, To: Plain>(record: &From) -> To {
    To::take(&mut record.bytes()).expect("both were built from one header")
}
