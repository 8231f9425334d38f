//! Posting pieces of time to the ledger, and handing its records to the capture.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use waitscope_capture::{Cell, OTHER_WAITS};
use waitscope_engines::{Instance, Wait};
use waitscope_format::{EntityRef, Writer};
use waitscope_model::{Entity, Label, LabelId, Nanos, Record, SessionId, State, WaitKind, Work};

use super::{
    ledger::{Ledger, Owner, Time},
    sessions::Sessions,
    statements::Statements,
    timeline::Piece,
};

/// Far more than any engine has. It bounds what a corrupted wait word can cost.
const MOST_LABELS: usize = 2000;

/// The main process sleeps with no wait event, which would read as being busy.
pub const AWAITING_CONNECTIONS: u32 = OTHER_WAITS - 1;

pub struct Books {
    pub instance: Box<dyn Instance>,
    pub ledger: Ledger,
    pub statements: Statements,
    pub sessions: Sessions,
    labels: FxHashMap<u32, LabelId>,
    latest_label: u32,
    records: Vec<Record>,
}

impl Books {
    pub fn new(instance: Box<dyn Instance>, statements: Statements) -> Self {
        let (ledger, sessions, labels) = Default::default();
        Self { instance, ledger, statements, sessions, labels, latest_label: 0, records: Vec::new() }
    }

    /// A restarted server may number its waits anew.
    pub fn replace_instance(&mut self, instance: Box<dyn Instance>) {
        self.instance = instance;
        self.labels.clear();
    }

    /// Posts the piece's idle time. Waits between calls keep no label: there, only the state matters.
    pub fn post_idle(&mut self, piece: &Piece, session: SessionId, background: bool) {
        for work in [Work::Idle, Work::IdleInTransaction] {
            let cells = piece.cells.iter().filter(|cell| cell.work == work && cell.nanos > 0);
            let time =
                |cell: &Cell| Time { label: None, state: Some(cell.state), nanos: cell.nanos, count: 0 };
            let mut times: SmallVec<[Time; 8]> = cells.map(time).collect();
            if background && !times.is_empty() {
                // A replication connection between commands. Its sleep is a wait like any other.
                let label = self.label(self.instance.plan().client_wait);
                let asleep = times.iter_mut().filter(|time| time.state == Some(State::Blocked));
                asleep.for_each(|time| time.label = label);
            }
            let work = if background { Work::Background } else { work };
            self.ledger.charge(Owner { session, statement: None, work }, piece.idle, &times);
        }
    }

    /// Posts the rest of the piece.
    pub fn post_work(&mut self, piece: &Piece, owner: Owner) {
        let mut times = SmallVec::<[Time; 8]>::new();
        for cell in piece.cells.iter().filter(|cell| cell.work == Work::Call) {
            let label = self.label(cell.wait);
            times.push(Time { label, state: Some(cell.state), nanos: cell.nanos, count: cell.count });
        }
        if piece.unaccounted > 0 {
            times.push(Time { label: None, state: None, nanos: piece.unaccounted, count: 0 });
        }
        self.ledger.charge(owner, piece.calls, &times);
    }

    fn label(&mut self, word: u32) -> Option<LabelId> {
        if word == 0 {
            return None;
        }
        if let Some(&id) = self.labels.get(&word) {
            return Some(id);
        }
        let Wait { name, class, kind } = match word {
            OTHER_WAITS => {
                Wait { name: "Other waits".to_owned(), class: "Other".to_owned(), kind: WaitKind::Other }
            }
            AWAITING_CONNECTIONS => Wait {
                name: "Awaiting connections".to_owned(),
                class: "Idle".to_owned(),
                kind: WaitKind::Idle,
            },
            _ if self.labels.len() >= MOST_LABELS => return self.label(OTHER_WAITS),
            _ => self.instance.wait(word),
        };
        self.latest_label += 1;
        let id = LabelId(self.latest_label);
        self.labels.insert(word, id);
        self.records.push(Entity::Label(Label { id, name, class, kind }).into());
        Some(id)
    }

    /// Gives the writer every second that starts before `until`, each after the entities it names.
    pub fn write(&mut self, until: Nanos, writer: &mut Writer<impl Write>) -> io::Result<()> {
        self.records.append(&mut self.statements.news);
        self.records.append(&mut self.sessions.news);
        self.ledger.close(until, &mut self.records);
        self.records.drain(..).try_for_each(|record| writer.write(record))?;
        for (_, id) in self.sessions.retired.extract_if(.., |(since, _)| *since < until) {
            writer.forget(EntityRef::Session(id));
        }
        Ok(())
    }
}
