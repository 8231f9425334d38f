//! Translating between the probes' C records and Rust's.

use waitscope_model::{
    Nanos, State, Work,
    probe::{Field, Plan, Start},
};

use super::observation::{Activity, Cell, Reason, Report, Snapshot, StatementView, TaskId};
pub(super) use super::skeleton::types;
use types::{account, activity, limit, reason, run_state, tag};

pub const USAGE_FIELDS: usize = limit::USAGE_FIELDS.0 as usize;
pub const IDENTITY_FIELDS: usize = limit::FIELDS.0 as usize - USAGE_FIELDS;
pub(super) const NO_SLOT: u8 = limit::WAIT_SLOTS.0 as u8;
pub(super) const LONG_BYTES: usize = limit::LONG_BYTES.0 as usize;

/// # Safety
/// The type is `repr(C)`, has no hidden padding, and is made of integers alone.
pub(super) unsafe trait Plain: Copy {
    fn take(bytes: &mut &[u8]) -> Option<Self> {
        let own = bytes.split_off(..size_of::<Self>())?;
        // SAFETY: `own` has the type's size, and any bytes are a value of it.
        Some(unsafe { own.as_ptr().cast::<Self>().read_unaligned() })
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: without padding, every byte is initialised.
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).cast(), size_of::<Self>()) }
    }
}

// SAFETY: records.h declares these four with integers alone, each at its natural alignment.
unsafe impl Plain for types::report {}
// SAFETY: as above.
unsafe impl Plain for types::wait_sums {}
// SAFETY: as above.
unsafe impl Plain for types::section {}
// SAFETY: as above.
unsafe impl Plain for types::task_state {}

/// How much of a status block's text is read, with its NUL.
pub(super) fn text_capacity(plan: &Plan) -> usize {
    plan.status.text_capacity.min(limit::TEXT_BYTES.0) as usize
}

pub(super) fn encode_plan(plan: &Plan, encoded: &mut types::plan) {
    assert!(plan.usage.len() <= USAGE_FIELDS && plan.identity.len() <= IDENTITY_FIELDS);
    assert!(u32::from(plan.status.size) <= limit::STATUS_BYTES.0);
    let status = &plan.status;
    *encoded = types::plan::default();
    encoded.wait_pointer = plan.wait_pointer;
    encoded.client_wait = plan.client_wait;
    encoded.own_pid = plan.own_pid;
    encoded.role = plan.role;
    encoded.long_text_pointer = plan.long_text_pointer;
    encoded.status_pointer = status.pointer;
    encoded.status_size = status.size;
    encoded.version_at = status.version;
    encoded.pid_at = status.pid;
    encoded.state_at = status.state;
    encoded.statement_stamp_at = status.statement_stamp;
    encoded.call_stamp_at = status.call_stamp;
    encoded.engine_id_at = status.engine_id;
    encoded.text_at = status.text;
    encoded.text_capacity = text_capacity(plan) as u32;
    encoded.idle_states = status.idle_states;
    encoded.transaction_states = status.transaction_states;
    encoded.starting_states = status.starting_states;
    encoded.blind_states = status.blind_states;
    if let Some(request) = plan.request {
        encoded.request_bytes = request.bytes;
        encoded.request_consumed = request.consumed;
        encoded.request_received = request.received;
    }
    let (usage, identity) = encoded.fields.split_at_mut(USAGE_FIELDS);
    for (slot, field) in usage.iter_mut().zip(&plan.usage).chain(identity.iter_mut().zip(&plan.identity)) {
        *slot = encode_field(field);
    }
}

fn encode_field(field: &Field) -> types::field {
    let (address, in_status) = match field.start {
        Start::Address(address) => (address, 0),
        Start::StatusPointer(offset) => (offset.into(), 1),
    };
    let mut hops = [0; limit::HOPS.0 as usize];
    hops[..field.hops.len()].copy_from_slice(&field.hops);
    let hop_count = field.hops.len() as u8;
    types::field { address, hops, hop_count, size: field.size, in_status, is_text: field.text.into() }
}

fn push_cell(cells: &mut Vec<Cell>, work: Work, wait: u32, state: State, nanos: Nanos, count: u64) {
    if nanos > 0 || count > 0 {
        cells.push(Cell { work, wait, state, nanos, count });
    }
}

fn push_accounts(cells: &mut Vec<Cell>, sums: &types::sums) {
    let of = |which: account| sums.accounts[which.0 as usize];
    let (mut calls, carried) = (of(account::ACCOUNT_OPEN), of(account::ACCOUNT_CARRIED));
    calls.cpu_ns += carried.cpu_ns;
    calls.queued_ns += carried.queued_ns;
    calls.blocked_ns += carried.blocked_ns;
    for (work, time, samples) in [
        (Work::Idle, of(account::ACCOUNT_IDLE), 0),
        (Work::IdleInTransaction, of(account::ACCOUNT_IDLE_IN_TRANSACTION), 0),
        (Work::Call, calls, sums.samples),
    ] {
        push_cell(cells, work, 0, State::OnCpu, time.cpu_ns, samples.into());
        push_cell(cells, work, 0, State::RunQueue, time.queued_ns, 0);
        push_cell(cells, work, 0, State::Blocked, time.blocked_ns, 0);
    }
}

fn push_wait(cells: &mut Vec<Cell>, work: Work, sums: &types::wait_sums) {
    push_cell(cells, work, sums.wait, State::OnCpu, 0, sums.samples);
    push_cell(cells, work, sums.wait, State::RunQueue, sums.queued_ns, 0);
    push_cell(cells, work, sums.wait, State::Blocked, sums.blocked_ns, sums.blocks.into());
}

pub(super) fn decode_activity(code: u8) -> Activity {
    match activity(code.into()) {
        activity::ACTIVITY_NO_STATUS => Activity::NoStatus,
        activity::ACTIVITY_BLIND => Activity::Blind,
        activity::ACTIVITY_IN_CALL => Activity::InCall,
        activity::ACTIVITY_IDLE | activity::ACTIVITY_IDLE_IN_TRANSACTION => Activity::BetweenCalls,
        _ => Activity::Unknown,
    }
}

pub(super) fn decode_report<'a>(
    mut bytes: &'a [u8],
    plans: &[Plan],
    cells: &'a mut Vec<Cell>,
) -> Option<Report<'a>> {
    let header = types::report::take(&mut bytes)?;
    let in_transaction = activity(header.activity.into()) == activity::ACTIVITY_IDLE_IN_TRANSACTION;
    let (why, waits_work) = match reason(header.reason.into()) {
        reason::REASON_CALL_END => (Reason::CallEnd, Work::Call),
        reason::REASON_IDLE if in_transaction => (Reason::Idle, Work::IdleInTransaction),
        reason::REASON_IDLE => (Reason::Idle, Work::Idle),
        reason::REASON_EXIT => (Reason::Exit, Work::Call),
        _ => (Reason::Progress, Work::Call),
    };
    cells.clear();
    push_accounts(cells, &header.sums);
    for _ in 0..header.sums.waits_used {
        push_wait(cells, waits_work, &types::wait_sums::take(&mut bytes)?);
    }

    let mut statement = StatementView {
        engine_id: header.engine_id,
        request_received: header.request_received,
        ..StatementView::default()
    };
    let (mut usage, mut identity) = ([None; USAGE_FIELDS], [None; IDENTITY_FIELDS]);
    while let Some(section) = types::section::take(&mut bytes) {
        let value = Some(bytes.split_off(..usize::from(section.size))?);
        match (tag(section.tag.into()), usize::from(section.tag)) {
            (tag::TAG_TEXT, _) => statement.text = value,
            (tag::TAG_LONG_TEXT, _) => statement.whole_text = value,
            (tag::TAG_REQUEST, _) => statement.request = value,
            (_, index @ ..USAGE_FIELDS) => usage[index] = value,
            (_, index) => *identity.get_mut(index - USAGE_FIELDS)? = value,
        }
    }
    judge_texts(&mut statement, plans.get(usize::from(header.plan))?);
    Some(Report {
        task: TaskId { pid: header.pid, birth: header.birth },
        sequence: header.sums.sequence.wrapping_add(1),
        end: header.end,
        reason: why,
        activity: decode_activity(header.activity),
        call_start: Some(header.call_start).filter(|&start| start != 0),
        carried_calls: header.sums.carried_calls,
        cells,
        statement: (header.statement_stamp != 0).then_some(statement),
        usage,
        identity: (header.has_identity != 0).then_some(identity),
    })
}

/// Notes whether the text was cut, and keeps the long text only if it is all of the same statement.
pub(super) fn judge_texts(statement: &mut StatementView, plan: &Plan) {
    let text = statement.text.unwrap_or_default();
    statement.cut = text.len() + 1 == text_capacity(plan);
    statement.whole_text.take_if(|whole| whole.len() + 1 >= LONG_BYTES || !whole.starts_with(text));
}

pub(super) fn decode_snapshot(pid: u32, mut task: types::task_state, at: Nanos) -> Snapshot {
    let state = run_state(task.run_state.into());
    let ended = state == run_state::RUN_DEAD;
    // A task whose wake-up was not seen is settled by its next hook.
    let end = if ended || task.arrived_at != 0 { task.since } else { at.max(task.since) };

    // The present state counts as the next hook would count it.
    let woken = if task.woken_at > task.since { task.woken_at.min(end) } else { end };
    let blocked = if state == run_state::RUN_BLOCKED { woken - task.since } else { 0 };
    let awake = end - task.since - blocked;
    let open = account::ACCOUNT_OPEN.0 as usize;
    if state == run_state::RUN_ON_CPU {
        task.sums.accounts[open].cpu_ns += awake;
    } else if let Some(wait) = task.waits.get_mut(usize::from(task.slot)) {
        wait.blocked_ns += blocked;
        wait.queued_ns += awake;
    } else {
        task.sums.accounts[usize::from(task.account) % account::ACCOUNTS.0 as usize].blocked_ns += blocked;
        task.sums.accounts[open].queued_ns += awake;
    }

    let mut cells = Vec::new();
    push_accounts(&mut cells, &task.sums);
    for wait in task.waits.iter().take(task.sums.waits_used as usize) {
        push_wait(&mut cells, Work::Call, wait);
    }
    let (sequence, carried_calls) = (task.sums.sequence, task.sums.carried_calls);
    Snapshot { task: TaskId { pid, birth: task.birth }, sequence, carried_calls, ended, cells, end }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sleeper(woken_at: Nanos) -> types::task_state {
        let mut task = types::task_state { since: 100, woken_at, slot: NO_SLOT, ..Default::default() };
        task.run_state = run_state::RUN_BLOCKED.0 as u8;
        task.account = account::ACCOUNT_IDLE.0 as u8;
        task
    }

    fn times(snapshot: Snapshot) -> Vec<(Work, State, Nanos)> {
        snapshot.cells.iter().map(|cell| (cell.work, cell.state, cell.nanos)).collect()
    }

    #[test]
    fn an_open_sleep_counts_up_to_the_snapshot() {
        assert_eq!(times(decode_snapshot(1, sleeper(40), 1000)), [(Work::Idle, State::Blocked, 900)]);
    }

    #[test]
    fn the_queue_after_a_request_is_not_idle() {
        let expected = [(Work::Idle, State::Blocked, 600), (Work::Call, State::RunQueue, 300)];
        assert_eq!(times(decode_snapshot(1, sleeper(700), 1000)), expected);
    }
}
