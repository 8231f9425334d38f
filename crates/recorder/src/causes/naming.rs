//! Turning paths into the steps that a capture holds.

use rustc_hash::FxHashMap;
use waitscope_model::{Party, StatementId, Step, WaitKind};

use super::{
    definitions::Definitions,
    path::{Act, Link, Path, Root},
    queue_mix::QueueMix,
    relations::Relations,
    storage::Storage,
    table::Steps,
};
use crate::accounts::{Labels, Statements};

pub struct Naming<'a> {
    pub labels: &'a Labels,
    pub definitions: &'a Definitions,
    pub relations: &'a mut Relations,
    pub storage: Storage<'a>,
    pub mix: &'a QueueMix,
    pub named: FxHashMap<(Path, u32), Vec<(Steps, f64)>>,
}

impl Naming<'_> {
    /// The causes that a path stands for, with their shares. `wait` is the waiter's own wait word.
    pub fn name(&mut self, path: &Path, wait: u32, statements: &Statements) -> &[(Steps, f64)] {
        let key = (path.clone(), wait);
        if !self.named.contains_key(&key) {
            let steps = self.steps(path, wait, statements);
            let with =
                |(why, share): &(Option<Step>, f64)| (steps.iter().chain(why).cloned().collect(), *share);
            let causes = match path.root {
                Root::RunQueue if !self.mix.shares.is_empty() => self.mix.shares.iter().map(with).collect(),
                _ => vec![(steps.into(), 1.0)],
            };
            self.named.insert(key.clone(), causes);
        }
        &self.named[&key]
    }

    fn steps(&mut self, path: &Path, wait: u32, statements: &Statements) -> Vec<Step> {
        let mut steps = Vec::new();
        for (at, link) in path.links.iter().enumerate() {
            self.add_link(link, statements, &mut steps);
            // That one ahead in a queue waited too goes without saying.
            steps.pop_if(|step| at < path.head() && matches!(step, Step::Wait { .. }));
        }
        match path.root {
            Root::End => {}
            Root::OnCpu => steps.push(Step::OnCpu),
            Root::RunQueue => steps.push(Step::RunQueue),
            Root::Network => steps.push(Step::Network),
            Root::Deadlock => steps.push(Step::Deadlock),
            Root::Timer => steps.push(Step::Timer),
            Root::Program(name) => steps.push(Step::Program(name.to_string())),
            Root::Io(io) => {
                let kind =
                    self.labels.known(path.links.last().map_or(wait, |link| link.wait)).map(|it| it.1.kind);
                let reads = !matches!(kind, Some(WaitKind::Write | WaitKind::Commit));
                let file = self.definitions.file(io.file);
                if self.storage.describe(&io, file, reads, &mut steps) && !io.is_minor_file {
                    steps.extend(file.map(|file| Step::File {
                        path: file.name.path.clone(),
                        relation: file.name.relation.and_then(|relation| self.relations.name(relation)),
                    }));
                }
            }
        }
        steps
    }

    fn add_link(&self, link: &Link, statements: &Statements, steps: &mut Vec<Step>) {
        steps.push(Step::Process(Party::clone(&link.party.0)));
        let name = |id: Option<StatementId>| statements.name(id?);
        match link.act {
            Act::Idle { in_transaction, after } => {
                steps.push(Step::Idle { in_transaction, after: name(after) })
            }
            Act::Working(statement) => steps.extend(name(statement).map(Step::Statement)),
        }
        if let Some((_, wait)) = self.labels.known(link.wait) {
            steps.push(Step::Wait { name: wait.name.clone(), class: wait.class.clone(), kind: wait.kind });
        }
    }
}
