//! A running instance. Until its marks are proven it has none, and so only states and causes.

use std::{
    cell::RefCell,
    hash::{DefaultHasher, Hash, Hasher},
};

use waitscope_host::{Host, Memory, Process, Stat};
use waitscope_model::{
    Access, BlockAddress, LogicalIo, Metric, WaitParameters,
    probe::{Action, COUNTERS, Calling, FieldValue, Marks, Plan, Position},
};
use waitscope_sqltext::Dialect;
use waitscope_symbols::{Handover, Program};

use super::{
    blocks::{self, Blocks},
    columns::{self, Columns},
    events::{self, Events},
    processes::{Kin, Role},
    proof::{self, Evidence, Proof},
    sessions,
    texts::Texts,
};
use crate::{
    About, Aids, Engine, Found, Guarded, Habits, Identity, Image, Instance, LocalClient, LoginUse,
    Unsupported, Wait, with_stats,
};

const UNPROVEN: &str = "Live Oracle tracing has not yet been run against a real Oracle Database. \
    `waitscope report CAPTURE --verify TRACE` checks a recording against a 10046 trace.";

pub(crate) struct Oracle;

impl Engine for Oracle {
    fn name(&self) -> &'static str {
        super::ENGINE
    }

    fn layers(&self) -> &'static str {
        include_str!("layers.txt")
    }

    fn names_its_processes(&self, name: &str) -> bool {
        name == "oracle" || name.contains("_pmon_")
    }

    fn open(&self, _: &Host, process: &Process, stat: &Stat) -> Option<Found> {
        let kin = Kin::of_pmon(process).filter(|_| process.leader() == Some(process.pid))?;
        let visits = blocks::FUNCTIONS.map(|(function, ..)| function);
        let symbols = [&proof::SYMBOLS[..], &events::SYMBOLS, &columns::SYMBOLS, &visits].concat();
        let image = Image::with(process, Program::read_for(process.open_program().ok()?, &symbols).ok()?)?;
        let program = std::fs::read_link(process.program_path()).ok()?;
        let home = program.ancestors().nth(2).unwrap_or(&program);
        let directory = format!("{} in {}", kin.sid, home.display());
        let mut hasher = DefaultHasher::new();
        directory.hash(&mut hasher);
        let about = About {
            engine: self.name(),
            version: image.version_after("NLSRTL Version "),
            main_pid: process.pid,
            main_started: stat.started,
            user: process.account().map(|account| account.user),
            directory,
            directory_id: (hasher.finish(), kin.ipc_namespace.into()),
            port: None,
            system_identifier: None,
        };
        let instance = Running {
            evidence: Some(Evidence::new(process, &image, about.version.as_deref())),
            plan: plan(&kin, Marks::default(), None),
            sqlplus: LocalClient {
                program: home.join("bin/sqlplus"),
                variables: vec![("ORACLE_HOME", home.into()), ("ORACLE_SID", kin.sid.as_str().into())],
                account: process.account()?,
            },
            kin,
            parser: image.argument_handover("opiprs"),
            memory: image.memory,
            events: Events::default(),
            columns: None,
            texts: RefCell::default(),
            blocks: Blocks::default(),
            missing: None,
        };
        Some(Found { about, instance: Ok(Box::new(instance)) })
    }

    fn main_of(&self, host: &Host, process: &Process, _: &Stat) -> Option<u32> {
        let mut named = with_stats(host).filter(|(_, stat)| self.names_its_processes(&stat.name));
        named
            .find(|(pmon, _)| Kin::of_pmon(pmon).is_some_and(|kin| kin.includes(process)))
            .map(|(pmon, _)| pmon.pid)
    }
}

fn plan(kin: &Kin, marks: Marks, columns: Option<&Columns>) -> Plan {
    let session = columns.map(Columns::layout).unwrap_or_default();
    let marks = Marks { family: kin.family(), idles_in_read: true, session, ..marks };
    Plan::marked(marks, columns.map(Columns::identity).unwrap_or_default())
}

pub struct Running {
    pub(super) kin: Kin,
    pub(super) parser: Option<Handover>,
    sqlplus: LocalClient,
    /// That of pmon, which has the SGA where all do.
    memory: Memory,
    evidence: Option<Evidence>,
    plan: Plan,
    events: Events,
    pub(super) columns: Option<Columns>,
    texts: RefCell<Texts>,
    blocks: Blocks,
    /// A sentence.
    missing: Option<String>,
}

impl Running {
    fn has_mark(&self, action: Action) -> bool {
        self.plan.marks.iter().flat_map(|it| &it.marks).any(|mark| mark.action == action)
    }

    /// Its session, and the word of the wait that it sleeps in or 0.
    pub(super) fn session_of(&self, thread: &Process) -> Option<(u64, u32)> {
        let (slot, memory) = (self.plan.marks.as_ref()?.session_slot?, thread.memory().ok()?);
        let session = sessions::in_slot(&memory, slot, || memory.thread_pointer(thread.pid))?;
        let is_asleep = thread.stat().ok()?.state != 'R';
        Some((
            session,
            self.columns.as_ref()?.present_wait(&memory, session).filter(|_| is_asleep).unwrap_or(0),
        ))
    }
}

impl Instance for Running {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn habits(&self) -> Habits {
        let (dialect, login) = (Dialect::Oracle, LoginUse::Layout);
        Habits {
            dialect,
            is_server: true,
            main_listens: false,
            rests_unannounced: false,
            counts_executions: false,
            login,
        }
    }

    fn local_client(&self) -> Option<LocalClient> {
        Some(self.sqlplus.clone())
    }

    fn prove(&mut self, mut aids: Aids) -> Result<(), String> {
        let Some(mut evidence) = self.evidence.take() else { return Ok(()) };
        let asked = aids.login.take().map(|query| evidence.ask(query, &self.kin)).transpose()?;
        match evidence.prove(&aids, &self.kin, asked.flatten()) {
            Ok(Proof { marks, events, columns, knows_reads }) => {
                self.plan = plan(&self.kin, marks, columns.as_ref().ok());
                self.missing = columns.as_ref().err().map(|reason| {
                    format!("SIDs, users, statements and the parameters of waits are missing: {reason}.")
                });
                (self.events, self.columns, self.blocks.knows_reads) = (events, columns.ok(), knows_reads);
            }
            Err(reason) => {
                self.missing = Some(format!(
                    "Wait events, SIDs and statements are missing: {reason}. States and causes are recorded, and a \
                     session that sleeps reading a socket or pipe counts as idle."
                ));
            }
        }
        Ok(())
    }

    fn guarded(&self) -> Result<&dyn Guarded, Unsupported> {
        Ok(self)
    }

    fn notes(&self) -> Vec<String> {
        [UNPROVEN.to_owned()].into_iter().chain(self.missing.clone()).collect()
    }

    fn shed_marks(&mut self) -> bool {
        let Some(marks) = self.plan.marks.as_mut().filter(|it| !it.marks.is_empty()) else { return false };
        marks.marks.clear();
        // Only a mark tells that a process has taken up another session.
        marks.session.statement = 0;
        true
    }

    fn members(&self, host: &Host) -> Vec<Process> {
        self.kin.members(host)
    }

    fn position(&self, thread: &Process) -> Position {
        let (session, wait) = self.session_of(thread).unwrap_or_default();
        let calling = match Role::of_thread(thread) {
            _ if self.plan.marks.iter().any(|it| it.idle_waits.contains(&wait)) => Calling::BetweenCalls,
            Some(Role::Foreground) if wait == 0 && thread.reads_from_peer() => Calling::BetweenCalls,
            Some(Role::Foreground) => Calling::InCall,
            Some(Role::Server(_)) if session != 0 => Calling::InCall,
            _ => Calling::NoClient,
        };
        Position { session, wait, calling, command: 0 }
    }

    fn wait(&self, word: u32) -> Wait {
        super::wait(self.events.name(word).unwrap_or(&format!("event #{}", word.wrapping_sub(1))), None)
    }

    fn identity(&self, _: u32, fields: &[FieldValue]) -> Option<Identity> {
        sessions::identity(fields, self.has_mark(Action::BeginWait))
    }

    fn counters(&self) -> [(Metric, Option<u64>); COUNTERS] {
        std::array::from_fn(|at| (Metric::HardParses, (at == 0 && self.has_mark(Action::Parse)).then_some(1)))
    }

    fn note_parse(&self, text: &[u8]) {
        self.texts.borrow_mut().note_parse(text);
    }

    fn statement(&self, hash_value: u32, handle: u64) -> Option<(Vec<u8>, String)> {
        self.texts.borrow_mut().find(&self.memory, hash_value, handle)
    }

    fn usual_waker(&self, wait: &Wait) -> Option<&'static str> {
        (wait.name == "log file sync").then_some("LGWR")
    }

    fn visit(&self, access: Access, operands: [u32; 4], before: Option<BlockAddress>) -> Option<LogicalIo> {
        self.blocks.visit(access, operands, before)
    }

    fn note_wait(&self, word: u32, parameters: WaitParameters, after: BlockAddress) {
        let is_read =
            matches!(self.events.name(word), Some("db file sequential read" | "db file scattered read"));
        if let Some([_, block, _]) = parameters.values.filter(|_| is_read) {
            self.blocks.note_read(after, block);
        }
    }
}
