//! Reading the probes' C records.

use std::mem::offset_of;

use waitscope_model::{Nanos, State, Work, probe::Plan};

pub(super) use super::types;
use super::{
    observation::{Activity, Cell, Event, Handle, Reason, Report, Snapshot, StatementView, TaskId},
    sleeps::{Definition, Episodes, Sleep},
};
pub(super) use crate::plain::Plain;
use types::{account, activity, content, limit, reason, run_state, tag};

pub const IDENTITY_FIELDS: usize = limit::FIELDS.0 as usize;
pub(super) const NO_SLOT: u8 = limit::WAIT_SLOTS.0 as u8;
pub(super) const LONG_BYTES: usize = limit::LONG_BYTES.0 as usize;

// SAFETY: records.h declares these with integers alone, each at its natural alignment.
unsafe impl Plain for types::report {}
// SAFETY: as above.
unsafe impl Plain for types::wait_sums {}
// SAFETY: as above.
unsafe impl Plain for types::state_sums {}
// SAFETY: as above.
unsafe impl Plain for types::section {}
// SAFETY: as above.
unsafe impl Plain for types::task_state {}
// SAFETY: as above.
unsafe impl Plain for types::sleep {}
// SAFETY: as above.
unsafe impl Plain for types::marked_news {}
// SAFETY: as above.
unsafe impl Plain for types::queue_totals {}
// SAFETY: as above.
unsafe impl Plain for types::settings {}
// SAFETY: as above; the generated type names its padding.
unsafe impl Plain for types::controls {}

/// Room for a report's lists, kept from one to the next.
#[derive(Default)]
pub(super) struct Lists {
    cells: Vec<Cell>,
    episodes: Episodes,
}

type Accounts = [types::state_sums; account::ACCOUNTS.0 as usize];

fn push_cell(cells: &mut Vec<Cell>, work: Work, wait: u32, state: State, nanos: Nanos, count: u64) {
    if nanos > 0 || count > 0 {
        cells.push(Cell { work, wait, state, nanos, count });
    }
}

/// `idle` is the word and the number of the marked waits between calls.
fn push_accounts(cells: &mut Vec<Cell>, accounts: &Accounts, samples: u32, idle: (u32, u32)) {
    let of = |which: account| accounts[which.0 as usize];
    let (mut calls, carried) = (of(account::ACCOUNT_OPEN), of(account::ACCOUNT_CARRIED));
    calls.cpu_ns += carried.cpu_ns;
    calls.queued_ns += carried.queued_ns;
    calls.blocked_ns += carried.blocked_ns;
    for (work, time, samples, (wait, count)) in [
        (Work::Idle, of(account::ACCOUNT_IDLE), 0, idle),
        (Work::IdleInTransaction, of(account::ACCOUNT_IDLE_IN_TRANSACTION), 0, (0, 0)),
        (Work::Call, calls, samples, (0, 0)),
    ] {
        push_cell(cells, work, wait, State::OnCpu, time.cpu_ns, samples.into());
        push_cell(cells, work, wait, State::RunQueue, time.queued_ns, 0);
        push_cell(cells, work, wait, State::Blocked, time.blocked_ns, count.into());
    }
}

fn push_wait(cells: &mut Vec<Cell>, work: Work, sums: &types::wait_sums) {
    push_cell(cells, work, sums.wait, State::OnCpu, sums.cpu_ns, sums.samples);
    push_cell(cells, work, sums.wait, State::RunQueue, sums.queued_ns, 0);
    push_cell(cells, work, sums.wait, State::Blocked, sums.blocked_ns, sums.blocks.into());
}

pub(crate) fn decode_activity(code: u8) -> Activity {
    match activity(code.into()) {
        activity::ACTIVITY_NO_STATUS => Activity::NoStatus,
        activity::ACTIVITY_BLIND => Activity::Blind,
        activity::ACTIVITY_IN_CALL => Activity::InCall,
        activity::ACTIVITY_IDLE | activity::ACTIVITY_IDLE_IN_TRANSACTION => Activity::BetweenCalls,
        _ => Activity::Unknown,
    }
}

pub(super) fn decode<'a>(mut bytes: &'a [u8], plans: &[Plan], lists: &'a mut Lists) -> Option<Event<'a>> {
    let header = types::report::take(&mut bytes)?;
    if reason(header.reason.into()) == reason::REASON_PARSE {
        return bytes.get(size_of::<types::section>()..).map(Event::Parse);
    }
    match Definition::decode(&header, bytes) {
        Some(definition) => Some(Event::Definition(definition)),
        None => decode_report(&header, bytes, plans, lists).map(Event::Report),
    }
}

fn decode_report<'a>(
    header: &types::report,
    mut bytes: &'a [u8],
    plans: &[Plan],
    Lists { cells, episodes }: &'a mut Lists,
) -> Option<Report<'a>> {
    let in_transaction = activity(header.activity.into()) == activity::ACTIVITY_IDLE_IN_TRANSACTION;
    let (why, waits_work) = match reason(header.reason.into()) {
        reason::REASON_CALL_END => (Reason::CallEnd, Work::Call),
        reason::REASON_IDLE if in_transaction => (Reason::Idle, Work::IdleInTransaction),
        reason::REASON_IDLE => (Reason::Idle, Work::Idle),
        reason::REASON_EXIT => (Reason::Exit, Work::Call),
        _ => (Reason::Progress, Work::Call),
    };
    let has = |what: content| u32::from(header.contents) & what.0 != 0;
    let mut accounts = Accounts::default();
    for sums in accounts.iter_mut().take(header.accounts.into()) {
        *sums = Plain::take(&mut bytes)?;
    }
    cells.clear();
    for _ in 0..header.lists % 16 {
        push_wait(cells, waits_work, &Plain::take(&mut bytes)?);
    }
    episodes.clear();
    for _ in 0..header.lists / 16 {
        episodes.add(&Plain::take(&mut bytes)?);
    }

    let mut statement = StatementView {
        engine_id: header.engine_id,
        request_received: header.request_received.into(),
        ..StatementView::default()
    };
    let (mut application, mut identity) =
        (None, has(content::HAS_IDENTITY).then(Box::<[_; IDENTITY_FIELDS]>::default));
    let (plan, mut idle) = (plans.get(usize::from(header.plan))?, (0, 0));
    let (mut peer, mut tcp, mut reply) = (None, None, None);
    while let Some(section) = types::section::take(&mut bytes) {
        let value = Some(bytes.split_off(..usize::from(section.size))?);
        match tag(section.tag.into()) {
            tag::TAG_TEXT => statement.text = value,
            tag::TAG_LONG_TEXT => statement.whole_text = value,
            tag::TAG_REQUEST => statement.request = value,
            tag::TAG_APPLICATION => application = value?.split(|&byte| byte == 0).next(),
            tag::TAG_PEER => peer = Some(types::peer::take(&mut value?)?.into()),
            tag::TAG_TCP => tcp = Some(types::tcp_reading::take(&mut value?)?.into()),
            tag::TAG_REPLY => reply = value,
            tag::TAG_MARKED => {
                let news = types::marked_news::take(&mut value?)?;
                idle = (news.idle_wait, news.idle_waits);
                let has_handle = plan.marks.as_ref()?.session.text == 0;
                statement.handle =
                    has_handle.then_some(Handle { number: news.statement, address: news.handle });
                let command = value?.get(offset_of!(types::marked_news, command)..)?.get(..1);
                (statement.request, statement.request_received) = (command, 1);
            }
            tag(index) => *identity.as_mut()?.get_mut(index as usize)? = value,
        }
    }
    push_accounts(cells, &accounts, header.samples, idle);
    if has(content::HAS_TEXT_IN_REQUEST) {
        const MESSAGE_HEADER: usize = 5;
        statement.text =
            statement.request.and_then(|message| message.get(MESSAGE_HEADER..)?.strip_suffix(b"\0"));
    } else {
        judge_texts(&mut statement, plan);
    }
    Some(Report {
        task: TaskId { pid: header.pid, birth: header.birth },
        sequence: header.sequence.wrapping_add(1),
        end: header.end,
        reason: why,
        activity: decode_activity(header.activity),
        in_transaction,
        call_start: Some(header.call_start).filter(|&start| start != 0),
        carried_calls: header.carried_calls,
        cells,
        episodes,
        enters_lock_wait: has(content::ENTERS_LOCK_WAIT),
        leaves_statement: has(content::LEAVES_STATEMENT),
        statement: has(content::HAS_STATEMENT).then_some(statement),
        application,
        counters: has(content::HAS_COUNTERS).then_some(header.counters),
        identity,
        peer,
        tcp,
        reply,
    })
}

/// Notes whether the text was cut, and keeps the long text only if it is all of the same statement.
pub(super) fn judge_texts(statement: &mut StatementView, plan: &Plan) {
    let text = statement.text.unwrap_or_default();
    statement.cut = text.len() + 1 == super::plan::text_capacity(plan);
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
        let is_in_wait = task.marked.standing.waits[0] != 0;
        match task.waits.get_mut(usize::from(task.marked.slot)).filter(|_| is_in_wait) {
            Some(wait) => wait.cpu_ns += awake,
            None => task.sums.accounts[open].cpu_ns += awake,
        }
    } else if let Some(wait) = task.waits.get_mut(usize::from(task.slot)) {
        wait.blocked_ns += blocked;
        wait.queued_ns += awake;
    } else {
        task.sums.accounts[usize::from(task.account) % account::ACCOUNTS.0 as usize].blocked_ns += blocked;
        task.sums.accounts[open].queued_ns += awake;
    }

    let mut cells = Vec::new();
    let idle_wait = task.marked.standing.idle_wait;
    push_accounts(&mut cells, &task.sums.accounts, task.sums.samples, (idle_wait, task.marked.idle_waits));
    for wait in task.waits.iter().take(task.sums.waits_used as usize) {
        push_wait(&mut cells, Work::Call, wait);
    }
    let mut episodes = Episodes::default();
    task.sleeps.iter().take(task.sums.sleeps_used.into()).for_each(|sleep| episodes.add(sleep));
    let mut open_sleep = None;
    if task.sleep_open != 0 && blocked > 0 {
        if task.sleep.wake.at == woken {
            episodes.add(&task.sleep);
        } else {
            let wake = types::wake { at: woken, ..Default::default() };
            open_sleep = Some(Sleep::decode(&types::sleep { wake, ..task.sleep }));
        }
    }
    let (sequence, carried_calls) = (task.sums.sequence, task.sums.carried_calls);
    let is_idle = account(task.account.into()) == account::ACCOUNT_IDLE && task.slot == NO_SLOT;
    let idle_since = (is_idle && blocked > 0 && awake == 0).then_some(task.since);
    let tcp = (task.client.peer.is_tcp != 0 && task.client.told_wakes != 0).then(|| task.client.tcp.into());
    let is_identity_due = u32::from(task.flags) & types::task_flag::TASK_IDENTITY_DUE.0 != 0;
    let task = TaskId { pid, birth: task.birth };
    Snapshot {
        is_identity_due,
        task,
        sequence,
        carried_calls,
        ended,
        cells,
        episodes,
        open_sleep,
        idle_since,
        idle_wait,
        tcp,
        end,
    }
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
