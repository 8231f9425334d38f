//! Reading a process that was there before the probes, as a hook would have read it.

use waitscope_host::{Memory, Process, SchedulerTotals};
use waitscope_model::{
    Nanos,
    probe::{self, COUNTERS, FIRST_ARGUMENT, Field, Plan, THREAD_NAME},
};

use super::{
    adopt_marked::Marked,
    adopt_sleep::AdoptedSleep,
    layout::{self, LONG_BYTES, NO_SLOT, types},
    observation::{Reason, Report, StatementView, TaskId},
    sleeps::NO_EPISODES,
};
use types::{account, activity as Activity, run_state};

const APPLICATION_BYTES: usize = types::limit::APPLICATION_BYTES.0 as usize;

/// What decides the state that a task starts in.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Position {
    asleep: bool,
    wait: u32,
    activity: Activity,
    statement_stamp: u64,
    call_stamp: u64,
}

/// A task that the probes have begun to follow.
pub struct Adopted {
    pub(super) seen: Inspection,
    pub(super) task: TaskId,
}

#[derive(Default)]
pub(super) struct Inspection {
    position: Position,
    marked: Option<Marked>,
    scheduler: SchedulerTotals,
    own_pid: u32,
    role: u32,
    status: u64,
    wait_word: u64,
    text: Option<Vec<u8>>,
    whole_text: Option<Vec<u8>>,
    engine_id: u64,
    application: Option<Vec<u8>>,
    counters: [Option<u64>; COUNTERS],
    identity: Vec<Option<Vec<u8>>>,
    pub sleep: AdoptedSleep,
}

impl Inspection {
    /// `None` if the process has ended.
    pub fn of(process: &Process, plan: &Plan, position: &dyn Fn() -> probe::Position) -> Option<Self> {
        let memory = process.memory().ok()?;
        let mut seen = match &plan.marks {
            Some(marks) => Self::of_marked(process, &memory, plan, Marked::of(&memory, marks, position())),
            None => Self::of_status(process, &memory, plan)?,
        };
        let stat = process.stat().ok().filter(|stat| !stat.has_ended())?;
        seen.position.asleep = stat.state != 'R';
        if stat.state == 'D' || stat.state != 'R' && seen.position.activity == Activity::ACTIVITY_IN_CALL {
            seen.sleep = AdoptedSleep::of(process, &memory, plan);
        }
        // Totals that are too high add no time.
        seen.scheduler =
            process.scheduler_totals().unwrap_or(SchedulerTotals { cpu: u64::MAX, queued: u64::MAX });
        Some(seen)
    }

    fn of_marked(process: &Process, memory: &Memory, plan: &Plan, marked: Marked) -> Self {
        Self {
            position: Position {
                wait: marked.standing.waits[0],
                activity: marked.activity(),
                statement_stamp: marked.stamp,
                call_stamp: marked.standing.session,
                asleep: false,
            },
            text: marked.text(memory, super::plan::text_capacity(plan)),
            counters: [Some(0); COUNTERS],
            identity: read_identity(process, memory, plan, marked.standing.session),
            marked: Some(marked),
            ..Self::default()
        }
    }

    fn of_status(process: &Process, memory: &Memory, plan: &Plan) -> Option<Self> {
        let own_pid = memory.u32(plan.own_pid)?;
        let block = &plan.status;
        let status = memory.pointer(block.pointer);
        let status = status.filter(|status| memory.u32(member(*status, block.pid)) == Some(own_pid));
        let word = |offset| memory.u64(member(status?, offset));
        let state = status.and_then(|status| memory.u32(member(status, block.state)));
        let activity = state.map_or(Activity::ACTIVITY_NO_STATUS, |state| activity_of(plan, state));
        let in_call = activity == Activity::ACTIVITY_IN_CALL;
        let text_at = |address: Option<u64>, capacity| memory.text(address.filter(|_| in_call)?, capacity);
        let wait_word = memory.u64(plan.wait_pointer)?;
        Some(Self {
            position: Position {
                asleep: false,
                wait: memory.u32(wait_word).unwrap_or(0),
                activity,
                statement_stamp: word(block.statement_stamp).unwrap_or(0),
                call_stamp: word(block.call_stamp).unwrap_or(0),
            },
            own_pid,
            role: memory.u32(plan.role)?,
            status: status.unwrap_or(0),
            wait_word: status.map_or(0, |_| wait_word),
            text: text_at(word(block.text), super::plan::text_capacity(plan)),
            whole_text: text_at(memory.pointer(plan.long_text_pointer), LONG_BYTES),
            engine_id: word(block.engine_id).unwrap_or(0),
            application: word(block.application).and_then(|name| memory.text(name, APPLICATION_BYTES)),
            counters: plan.counters.map(|counter| memory.u64(counter)),
            identity: read_identity(process, memory, plan, 0),
            ..Self::default()
        })
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        self.position == other.position
    }

    /// Whether the probes have yet to announce its statement.
    pub fn is_news_to(&self, task: &types::task_state) -> bool {
        let stamp = self.position.statement_stamp;
        match self.marked {
            Some(_) => stamp == task.marked.statement && stamp != task.marked.announced,
            None => stamp != task.announced_stamp,
        }
    }

    pub fn task_state(&self, plan: &Plan, birth: Nanos) -> types::task_state {
        let Position { asleep, wait, activity, statement_stamp, call_stamp } = self.position;
        let in_call = activity == Activity::ACTIVITY_IN_CALL;
        let mut task = types::task_state {
            run_state: if asleep { run_state::RUN_BLOCKED } else { run_state::RUN_QUEUED }.0 as u8,
            slot: NO_SLOT,
            kernel_cpu_ns: self.scheduler.cpu,
            kernel_queued_ns: self.scheduler.queued,
            since: birth,
            birth,
            wait_word: self.wait_word,
            status: self.status,
            call_stamp: if in_call { 0 } else { call_stamp },
            ended_stamp: if in_call { 0 } else { statement_stamp },
            announced_stamp: statement_stamp,
            own_pid: self.own_pid,
            role: self.role,
            ..Default::default()
        };
        let for_client = match &self.marked {
            Some(_) => matches!(activity, Activity::ACTIVITY_IDLE | Activity::ACTIVITY_IDLE_IN_TRANSACTION),
            None => wait == plan.client_wait,
        };
        if for_client && asleep && !in_call {
            task.account = match activity {
                Activity::ACTIVITY_IDLE_IN_TRANSACTION => account::ACCOUNT_IDLE_IN_TRANSACTION.0 as u8,
                _ => account::ACCOUNT_IDLE.0 as u8,
            };
        } else if wait != 0 && (asleep || !for_client) {
            task.slot = 0;
            task.sums.waits_used = 1;
            task.waits[0] = types::wait_sums { wait, blocks: asleep.into(), ..Default::default() };
        }
        if asleep && task.account == account::ACCOUNT_OPEN.0 as u8 {
            task.sleep_open = 1;
            task.sleep = types::sleep { start: birth, wait, ..Default::default() };
            self.sleep.describe(&mut task);
        }
        self.marked.inspect(|marked| marked.describe(&mut task));
        task
    }

    pub fn report(&self, plan: &Plan, task: TaskId) -> Report<'_> {
        let mut statement = StatementView {
            engine_id: self.engine_id,
            text: self.text.as_deref(),
            whole_text: self.whole_text.as_deref(),
            handle: self.marked.and_then(|marked| marked.handle),
            ..StatementView::default()
        };
        layout::judge_texts(&mut statement, plan);
        Report {
            task,
            sequence: 0,
            end: task.birth,
            reason: Reason::Progress,
            activity: layout::decode_activity(self.position.activity.0 as u8),
            in_transaction: self.position.activity == Activity::ACTIVITY_IDLE_IN_TRANSACTION,
            call_start: None,
            carried_calls: 0,
            cells: &[],
            episodes: &NO_EPISODES,
            enters_lock_wait: plan.is_lock_wait(self.position.wait),
            leaves_statement: false,
            statement: (self.text.is_some() || statement.handle.is_some()).then_some(statement),
            application: self.application.as_deref(),
            counters: self
                .counters
                .iter()
                .all(Option::is_some)
                .then(|| self.counters.map(Option::unwrap_or_default)),
            identity: Some(Box::new(std::array::from_fn(|index| self.identity.get(index)?.as_deref()))),
            peer: None,
            tcp: None,
            reply: None,
        }
    }
}

pub(super) fn member(block: u64, offset: u16) -> u64 {
    block.wrapping_add(offset.into())
}

fn activity_of(plan: &Plan, state: u32) -> Activity {
    let masks = [
        (plan.status.starting_states, Activity::ACTIVITY_NO_STATUS),
        (plan.status.blind_states, Activity::ACTIVITY_BLIND),
        (plan.status.transaction_states, Activity::ACTIVITY_IDLE_IN_TRANSACTION),
        (plan.status.idle_states, Activity::ACTIVITY_IDLE),
    ];
    let found = masks.into_iter().find(|(mask, _)| mask >> (state % 32) & 1 == 1);
    found.map_or(Activity::ACTIVITY_IN_CALL, |(_, activity)| activity)
}

/// The values of the plan's identity, as a hook would read them. Only a marked plan has a `session`.
pub fn read_identity(process: &Process, memory: &Memory, plan: &Plan, session: u64) -> Vec<Option<Vec<u8>>> {
    let is_marked = plan.marks.is_some();
    let read = |field| read_field(memory, field, Some(session).filter(|&it| it != 0 || !is_marked)?);
    let mut values: Vec<_> = plan.identity.iter().map(read).collect();
    if is_marked {
        values.resize(layout::IDENTITY_FIELDS, None);
        values[THREAD_NAME] = process.stat().ok().map(|stat| stat.name.into_bytes());
        values[FIRST_ARGUMENT] = process.first_argument();
    }
    values
}

fn read_field(memory: &Memory, field: &Field, base: u64) -> Option<Vec<u8>> {
    let mut address = base.wrapping_add(field.address);
    for &hop in &field.hops {
        address = member(memory.pointer(address)?, hop);
    }
    if field.text {
        memory.text(address, field.size.into())
    } else {
        memory.bytes(address, field.size.into())
    }
}
