//! From what a program holds to the marks that may be relied on.

use waitscope_host::Process;
use waitscope_model::{
    Access,
    probe::{Action, Mark, Marks, Operand, Register, Slot},
};
use waitscope_symbols::Place;

use super::{
    blocks,
    columns::{Cache, Columns},
    events::Events,
    processes::Kin,
    trial::Trial,
    versions::{Version, Way},
};
use crate::{Aids, Image, Query};

pub const SYMBOLS: [&str; 4] = ["kskthbwt", "kskthewt", "opiprs", "ksupga_"];
/// Of the pointer to the session, in `ksupga_`.
const SESSION_IN_PGA: u64 = 24;
const LOG_IN: &str = "With --connect \"/ as sysdba\", a login supplies";

/// What was read of an instance, and is not yet checked.
pub struct Evidence {
    pmon: Process,
    /// With the marks at the end and the beginning of a wait, and then all others.
    version: Result<(Version, [Mark; 2], Vec<Mark>), String>,
    events: Result<Events, String>,
    own_slot: Option<Slot>,
    columns: Option<Columns>,
}

pub struct Proof {
    pub marks: Marks,
    pub events: Events,
    /// Or why they are not known.
    pub columns: Result<Columns, String>,
    pub knows_reads: bool,
}

fn marks_of(image: &Image, number: Option<&str>) -> Result<(Version, [Mark; 2], Vec<Mark>), String> {
    let number = number.ok_or("its program does not say which version it is")?;
    let version = Version::of(number).ok_or_else(|| {
        format!("the registers of `kskthbwt` in version {number} are not published, and are not guessed")
    })?;
    let mark = |function, action, operands: &[Operand]| {
        Some(Mark { trap: image.entry_trap(function)?, action, operands: operands.to_vec() })
    };
    let of_wait = |function, action, event| {
        mark(function, action, &[event, Register::R13].map(Operand::Value))
            .ok_or_else(|| format!("its program has no function `{function}` for x86-64"))
    };
    let waits = [
        of_wait("kskthewt", Action::EndWait, Register::Rsi)?,
        of_wait("kskthbwt", Action::BeginWait, version.event_register)?,
    ];
    let visit =
        |&(function, access, operands): &(_, Access, _)| mark(function, Action::Visit(access), operands);
    let visits = blocks::FUNCTIONS.iter().filter(|_| version.knows_gets).filter_map(visit);
    let parse = mark("opiprs", Action::Parse, &[Register::Rsi, Register::Rdx].map(Operand::Value));
    let others = visits.chain(parse).collect();
    Ok((version, waits, others))
}

impl Evidence {
    pub fn new(pmon: &Process, image: &Image, version: Option<&str>) -> Self {
        let own_slot = image.program.symbol("ksupga_").and_then(|symbol| match symbol.place {
            Place::ThreadLocal(offset) => {
                Some(Slot::ThreadLocal(offset.checked_add_unsigned(SESSION_IN_PGA)?))
            }
            _ => Some(Slot::Fixed(image.address("ksupga_").ok()?.checked_add(SESSION_IN_PGA)?)),
        });
        let (events, columns) = (Events::in_memory(image), Columns::in_program(image));
        Self { pmon: pmon.clone(), version: marks_of(image, version), events, own_slot, columns }
    }

    /// Another instance would give wrong names, so the login must be shown to reach this one.
    pub fn ask(&mut self, query: Query, kin: &Kin) -> Result<Option<Columns>, String> {
        let reached =
            query("select p.spid, i.instance_name from v$process p, v$instance i where p.pname = 'PMON'")?;
        let pid = self.pmon.own_pid().map(|pid| pid.to_string());
        if reached.first().and_then(|row| row.first()) != Some(&pid) {
            let name = reached.first().and_then(|row| row.get(1)?.as_deref()).unwrap_or("unknown");
            return Err(format!(
                "it reaches another instance ({name}) than the {} whose pmon is {}",
                kin.sid, self.pmon.pid
            ));
        }
        self.events = Ok(Events::by_query(query)?);
        Columns::by_query(query)
    }

    /// Fails with the reason why there can be no marks. `asked` are the columns that a login gave.
    pub fn prove(self, aids: &Aids, kin: &Kin, asked: Option<Columns>) -> Result<Proof, String> {
        let (version, mut waits, others) = self.version?;
        let events = self.events.map_err(|reason| format!("{reason}. {LOG_IN} the names"))?;
        let cache = Cache::of(&self.pmon);
        let cached = cache.as_ref().and_then(Cache::read);
        let mut layouts: Vec<_> = [asked, self.columns, cached.clone()].into_iter().flatten().collect();
        layouts.dedup();

        let mut trial = Trial::new(aids.host, kin, &events, &version.ways(self.own_slot), &layouts);
        (aids.watch)(&Marks { marks: waits.to_vec(), ..Marks::default() }, &mut |news| trial.hear(news))?;
        trial.verdict_on_waits()?;
        let found = trial.way_to_sessions();

        let mut marks = Marks { idle_waits: events.between_calls(), ..Marks::default() };
        let [end, beginning] = &mut waits;
        match found.map(|(way, _)| way) {
            Some(Way::R13 { past, at_beginning }) => {
                marks.session_offset = -past;
                beginning.operands.truncate(1 + usize::from(at_beginning));
            }
            way => {
                marks.session_slot =
                    way.and_then(|way| if let Way::Slot(slot) = way { Some(slot) } else { None });
                [end, beginning].into_iter().for_each(|mark| mark.operands.truncate(1));
            }
        }
        marks.marks = waits.into_iter().chain(others).collect();
        let columns = found.map(|(_, columns)| columns.clone()).ok_or_else(|| match layouts.is_empty() {
            true => format!("the offsets of X$KSUSE were not found in its program. {LOG_IN} them, and they are then kept"),
            false => "the offsets of X$KSUSE and the published ways to a session did not lead to one that shows its \
                      thread's wait and process"
                .to_owned(),
        });
        if let Some((cache, columns)) =
            cache.zip(columns.as_ref().ok().filter(|it| Some(*it) != cached.as_ref()))
        {
            cache.write(columns);
        }
        Ok(Proof { marks, events, columns, knows_reads: version.knows_reads })
    }
}
