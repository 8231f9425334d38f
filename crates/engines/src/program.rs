//! Any program, with its threads and all that it starts. It has states and causes, and no labels.

use waitscope_host::{Host, Process};
use waitscope_model::{
    WaitKind,
    probe::{Calling, Family, FieldValue, Marks, Plan, Position, THREAD_NAME},
};
use waitscope_sqltext::Dialect;

use crate::{About, Duty, Habits, Identity, Instance, LoginUse, Target, Wait, threads, with_stats};

pub const ENGINE: &str = "Program";

pub struct Program {
    pid: u32,
    plan: Plan,
    note: Option<String>,
}

impl Program {
    /// `note` says why a database is traced so.
    pub fn new(pid: u32, note: Option<String>) -> Self {
        let family = Family { has_children: true, ..Family::default() };
        Self { pid, plan: Plan::marked(Marks { family, ..Marks::default() }, Vec::new()), note }
    }

    /// `None` for a thread of the kernel's own.
    pub fn target(host: &Host, thread: u32) -> Option<Target> {
        let process = host.process(host.process(thread).leader()?);
        let stat = process.open_program().and_then(|_| process.stat()).ok()?;
        let about = About::of_program(process.pid, stat.name);
        let only_pid = Some(thread).filter(|&thread| thread != process.pid);
        Some(Target { about, instance: Box::new(Self::new(process.pid, None)), only_pid })
    }
}

impl About {
    pub fn of_program(main_pid: u32, name: String) -> Self {
        let (version, port, system_identifier, main_started, user, directory_id) = Default::default();
        Self {
            engine: ENGINE,
            version,
            main_pid,
            main_started,
            user,
            directory: name,
            directory_id,
            port,
            system_identifier,
        }
    }
}

impl Instance for Program {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn habits(&self) -> Habits {
        let (dialect, login) = (Dialect::Postgres, LoginUse::Nothing);
        Habits {
            dialect,
            is_server: false,
            main_listens: false,
            rests_unannounced: false,
            counts_executions: false,
            login,
        }
    }

    fn notes(&self) -> Vec<String> {
        self.note.iter().cloned().collect()
    }

    fn members(&self, host: &Host) -> Vec<Process> {
        let mut others: Vec<_> = with_stats(host).filter(|(it, _)| it.pid != std::process::id()).collect();
        let (mut family, mut parents) = (vec![host.process(self.pid)], 0);
        while let Some(parent) = family.get(parents).map(|parent| parent.pid) {
            family.extend(others.extract_if(.., |(_, stat)| stat.parent == parent).map(|(child, _)| child));
            parents += 1;
        }
        threads(host, family)
    }

    fn position(&self, _: &Process) -> Position {
        Position { calling: Calling::InCall, ..Position::default() }
    }

    fn wait(&self, word: u32) -> Wait {
        Wait { name: format!("wait {word}"), class: "Other".to_owned(), kind: WaitKind::Other }
    }

    fn identity(&self, thread: u32, fields: &[FieldValue]) -> Option<Identity> {
        Some(Identity::new(Duty::Client, String::from_utf8_lossy((*fields.get(THREAD_NAME)?)?), Some(thread)))
    }
}
