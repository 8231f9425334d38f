//! Why time passed: joining each sleep with what ended it, and keeping slow calls and blocking trees.
//!
//! Nothing here makes time. It tells the ledger how time that the ledger already has divides.

mod blocking;
mod brevity;
mod chains;
mod definitions;
mod explain;
mod history;
mod locks;
mod naming;
mod path;
mod queue_mix;
mod relations;
mod sampling;
mod slow_calls;
mod storage;
mod table;
mod timing;
mod trace;

use std::time::Duration;

use blocking::Trees;
use chains::Chains;
use definitions::Definitions;
use explain::Explainer;
pub use history::History;
use history::{Doing, Histories};
use locks::Holder;
use naming::Naming;
use queue_mix::QueueMix;
pub use relations::Relations;
use slow_calls::SlowCalls;
use storage::Storage;
use table::CauseTable;
use timing::Timing;
use waitscope_capture::{Definition, Queues};
use waitscope_engines::{Instance, LockWait};
use waitscope_host::{Cgroups, Host};
use waitscope_model::{CauseId, Nanos, Record};

use crate::accounts::{Labels, Ledger, Statements};

/// How long a second's records wait for the names of relations.
const PATIENCE: Duration = Duration::from_millis(30);

pub struct Causes {
    host: Host,
    cgroups: Cgroups,
    pub histories: Histories,
    pub definitions: Definitions,
    pub table: CauseTable,
    pub slow_calls: SlowCalls,
    relations: Relations,
    mix: QueueMix,
    /// Not where every system call is seen, since those show the waits that never slept too.
    pub times_waits: bool,
}

/// What explaining reads and changes.
pub struct Context<'a> {
    pub instance: &'a dyn Instance,
    pub labels: &'a Labels,
    pub ledger: &'a mut Ledger,
    pub statements: &'a mut Statements,
    pub main_pid: u32,
    /// Translates the database's pids.
    pub host_pid: &'a dyn Fn(u32) -> Option<u32>,
}

impl Causes {
    pub fn new(host: &Host, slow: Nanos, relations: Relations) -> Self {
        Self {
            host: host.clone(),
            cgroups: Cgroups::of(host),
            histories: Histories::default(),
            definitions: Definitions::default(),
            table: CauseTable::default(),
            slow_calls: SlowCalls::new(slow),
            relations,
            mix: QueueMix::default(),
            times_waits: true,
        }
    }

    pub fn define(&mut self, definition: &Definition, instance: &dyn Instance, statements: &mut Statements) {
        self.definitions.add(definition, instance, statements);
        if let Definition::File { id, .. } = definition {
            self.definitions.file(*id).and_then(|file| self.relations.name(file.name.relation?));
        }
    }

    /// Looks up `all` lock waits, or only those that are new.
    pub fn look_up_locks(&mut self, all: bool, context: &mut Context) -> Vec<(u32, LockWait)> {
        let waits = locks::look_up(
            &mut self.histories,
            all,
            &self.host,
            |it| context.instance.lock_waits(it),
            context.host_pid,
        );
        for (pid, wait) in &waits {
            wait.relation.and_then(|relation| self.relations.name(relation));
            // One that has been idle since before the recording never said what it ran last.
            let blocker = &wait.blockers[0];
            if let Some(&Holder::Process(holder)) =
                self.histories[pid].lookups.last().map(|it| &it.holders[0])
                && let Some((holder, text)) = self.histories.get_mut(&holder).zip(blocker.text.as_ref())
                && holder.latest_statement.is_none()
            {
                holder.latest_statement = Some(context.statements.intern(text, blocker.text_is_cut).id);
                if let Some(Doing::Idle { after, .. }) = holder.periods.back_mut().map(|it| &mut it.doing) {
                    *after = holder.latest_statement;
                }
            }
        }
        waits
    }

    /// Explains all time up to `until`, and gives the slow calls and blocking trees.
    pub fn explain(
        &mut self,
        until: Nanos,
        is_last: bool,
        queues: Queues,
        mut context: Context,
    ) -> Vec<Record> {
        let waits = self.look_up_locks(true, &mut context);
        let Context { instance, labels, ledger, statements, main_pid, .. } = context;
        self.relations.collect(PATIENCE);
        self.mix.update(queues, &self.host, &self.cgroups, main_pid);
        ledger.set_queue_mix(
            self.mix.shares.iter().map(|(why, share)| (self.table.id(why.as_slice()), *share)),
        );
        self.slow_calls.choose(until);

        let mut explainer = Explainer {
            chains: Chains::new(&self.histories, labels, instance),
            naming: Naming {
                labels,
                definitions: &self.definitions,
                relations: &mut self.relations,
                storage: Storage::new(&self.host, &self.cgroups, main_pid),
                mix: &self.mix,
                named: Default::default(),
            },
            ledger,
            statements,
            table: &mut self.table,
            slow_calls: &mut self.slow_calls,
            until,
            is_last,
            sums: Default::default(),
            pending: Default::default(),
        };
        let add = |(&pid, history): (&u32, &History)| {
            let mut timing = history.timing;
            if self.times_waits {
                timing.advance(
                    history,
                    until,
                    is_last,
                    instance.plan(),
                    &mut explainer.naming,
                    explainer.ledger,
                );
            } else {
                timing = Timing::since(until);
            }
            (explainer.add_process(pid, history), timing)
        };
        let reached: Vec<_> = self.histories.iter().map(add).collect();
        explainer.finish();
        for (history, reached) in self.histories.values_mut().zip(reached) {
            (history.explained_until, history.timing) = reached;
            history.timed_waits.retain(|wait| wait.during.end > history.timing.known);
            history.marks.retain(|mark| mark.at >= until);
        }

        let mut records = self.slow_calls.write(&self.histories, until, &self.mix, &mut self.table);
        let mut trees =
            Trees { histories: &self.histories, statements, relations: &mut self.relations, at: until - 1 };
        let mut trees = trees.of(&waits);
        trees.retain(|tree| {
            tree.waiters.iter().any(|waiter| waiter.subject.session.is_some_and(|id| ledger.takes(id)))
        });
        records.extend(trees.into_iter().map(|tree| Record::Blocking(Box::new(tree))));
        records
    }

    /// Gives the causes that will not be named again.
    pub fn forget_the_past(&mut self, now: Nanos) -> Vec<CauseId> {
        history::forget_the_past(&mut self.histories, now);
        self.table.age(now)
    }
}
