//! The records that every reader of stacks ends in.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;
use waitscope_engines::layers::decide;
use waitscope_model::{
    Counter, Entity, Frame, Interval, Loss, LossKind, Metric, Nanos, Record, Sample, Session, SessionId,
    Source, Stack, StackId, Subject,
};

use super::frames::{Name, Namer, is_start};
use crate::formats::Job;

/// Past this many, ids are used again, and a stack that returns is introduced anew.
const MOST_STACKS: usize = 1 << 20;
/// The innermost are kept. perf's own limit is 127, unless it is raised.
pub const MOST_FRAMES: usize = 4096;

/// Whose a sample is, as far as the file says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Task {
    pub command: Option<String>,
    pub process: Option<u32>,
    pub thread: Option<u32>,
}

pub struct Output<'a, 'b> {
    pub job: &'a mut Job<'b>,
    pub namer: Namer,
    /// By a hash, since a long profile's stacks would fill the memory.
    stacks: FxHashMap<u64, StackId>,
    sessions: FxHashMap<Task, SessionId>,
    start: Nanos,
    /// How many there were, and the number of the first.
    unread_lines: Option<(u64, u64)>,
}

impl<'a, 'b> Output<'a, 'b> {
    pub fn new(job: &'a mut Job<'b>) -> Self {
        let (stacks, sessions) = Default::default();
        Self { job, namer: Namer::default(), stacks, sessions, start: 0, unread_lines: None }
    }

    pub fn begin(&mut self, engine: Option<&str>, source: Source) {
        self.start = source.start;
        (self.job.sink)(
            Source { id: self.job.id, engine: engine.unwrap_or("Stacks").to_owned(), ..source }.into(),
        );
    }

    /// `names` are outermost first. The sample's subject and stack are filled in.
    pub fn sample(&mut self, task: &Task, names: &[Name], sample: Sample) {
        let subject = Subject { session: self.session(task), ..Subject::default() };
        let stack = self.stack(task, names);
        (self.job.sink)(Record::Sample(Sample { subject, stack, ..sample }));
    }

    pub fn stack(&mut self, task: &Task, names: &[Name]) -> StackId {
        let names = &names[names.len().saturating_sub(MOST_FRAMES)..];
        let mut hasher = DefaultHasher::new();
        (&task.command, names).hash(&mut hasher);
        if let Some(&id) = self.stacks.get(&hasher.finish()) {
            return id;
        } else if self.stacks.len() >= MOST_STACKS {
            self.stacks.clear();
        }
        let id = StackId(self.stacks.len() as u32);
        self.stacks.insert(hasher.finish(), id);
        let frames = self.namer.frames(task.command.as_deref(), names);
        let has = |fits: fn(&str) -> bool| names.iter().any(|name| fits(&name.function));
        let is_cut = names.len() < 2 || !has(is_start) || has(|name| name == Frame::HIDDEN);
        (self.job.sink)(Entity::Stack(Stack { id, layer: decide(&frames), frames, is_cut }).into());
        id
    }

    fn session(&mut self, task: &Task) -> Option<SessionId> {
        if *task == Task::default() || self.sessions.contains_key(task) {
            return self.sessions.get(task).copied();
        }
        let id = SessionId(self.sessions.len() as u32);
        self.sessions.insert(task.clone(), id);
        let session = Session {
            id,
            connection: id.0,
            pid: task.thread,
            // So that a process's pid takes all of its threads.
            leader_pid: task.process.filter(|_| task.process != task.thread),
            role: task.command.clone().unwrap_or_else(|| "(unnamed)".to_owned()),
            ..Session::default()
        };
        (self.job.sink)(Entity::Session(session).into());
        Some(id)
    }

    pub fn counter(&mut self, metric: Metric, value: u64) {
        let interval = Interval::new(self.start, self.start);
        (self.job.sink)(Record::Counter(Counter { interval, subject: Subject::default(), metric, value }));
    }

    pub fn skip_line(&mut self, number: u64) {
        self.unread_lines.get_or_insert((0, number)).0 += 1;
    }

    pub fn warn(&mut self, note: String) {
        let interval = Interval::new(self.start, self.start);
        (self.job.sink)(Record::Loss(Loss {
            interval,
            kind: LossKind::Incomplete,
            count: 1,
            note: Some(note),
        }));
    }

    pub fn warn_of_lost_samples(&mut self, count: u64) {
        if count > 0 {
            self.warn(format!(
                "Samples that perf lost: {count}. Shares may be off. A lower -F or a higher -m loses fewer."
            ));
        }
    }

    pub fn warn_of_other_events<'e>(&mut self, summed: &str, others: impl Iterator<Item = &'e str>) {
        let others: Vec<_> = others.collect();
        if !others.is_empty() {
            self.warn(format!(
                "Only {summed} is summed. The input also has {}, which --event chooses.",
                others.join(", ")
            ));
        }
    }

    pub fn finish(mut self) {
        if let Some((count, first)) = self.unread_lines {
            let name = self.job.name;
            self.warn(format!("Lines of {name} that could not be read: {count}. The first is line {first}."));
        }
    }
}
