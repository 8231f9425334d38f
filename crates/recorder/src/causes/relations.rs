//! Names of tables and indexes. A thread of its own asks for them, so a slow server holds nothing up.

use std::{
    sync::mpsc::{self, Receiver, Sender},
    thread,
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;
use waitscope_engines::Relation;
use waitscope_sql::RelationNames;

const MOST_NAMES: usize = 20_000;
const MOST_UNANSWERED: usize = 64;
/// The server may only have been too busy.
const BETWEEN_TRIES: Duration = Duration::from_secs(10);

type Answer = (Relation, Option<String>);

/// Without a connection, it knows no names.
#[derive(Default)]
pub struct Relations {
    line: Option<(Sender<Relation>, Receiver<Answer>)>,
    /// Or else when it was last asked for.
    names: FxHashMap<Relation, Result<String, Instant>>,
    unanswered: usize,
}

impl Relations {
    pub fn asking(mut catalog: RelationNames) -> Self {
        let ((ask, questions), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        let serve = move || questions.iter().try_for_each(|it| answer.send((it, catalog.name(it))));
        let line = thread::Builder::new().spawn(serve).ok().map(|_| (ask, answers));
        Self { line, ..Self::default() }
    }

    /// `None` also the first time, when the question is only sent.
    pub fn name(&mut self, relation: Relation) -> Option<String> {
        let (ask, _) = self.line.as_ref()?;
        match self.names.get(&relation) {
            Some(Ok(name)) => return Some(name.clone()),
            Some(Err(asked)) if asked.elapsed() < BETWEEN_TRIES => return None,
            _ => {}
        }
        if self.names.len() >= MOST_NAMES {
            self.names.clear();
        }
        if self.unanswered < MOST_UNANSWERED && ask.send(relation).is_ok() {
            self.names.insert(relation, Err(Instant::now()));
            self.unanswered += 1;
        }
        None
    }

    /// Waits for the answer, unless the server is behind with earlier ones. Also gives whether one may yet come.
    pub fn name_within(&mut self, relation: Relation, patience: Duration) -> (Option<String>, bool) {
        let patience = if self.unanswered == 0 { patience } else { Duration::ZERO };
        self.name(relation);
        self.collect(patience);
        let name = self.name(relation);
        let is_asked = name.is_none() && self.unanswered > 0;
        (name, is_asked)
    }

    /// Takes the answers that come within `patience`.
    pub fn collect(&mut self, patience: Duration) {
        let Some((_, answers)) = &self.line else { return };
        let deadline = Instant::now() + patience;
        while self.unanswered > 0
            && let Ok((relation, name)) =
                answers.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            self.names.insert(relation, name.ok_or_else(Instant::now));
            self.unanswered -= 1;
        }
    }
}
