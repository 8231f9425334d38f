//! Reading a session, given its columns.

use waitscope_host::Memory;
use waitscope_model::probe::{FIRST_ARGUMENT, Field, FieldValue, SessionLayout, Slot, THREAD_NAME};

use super::{columns::Columns, processes::Role};
use crate::{Duty, Identity};

const NAME_BYTES: u16 = 96;

pub fn in_slot(memory: &Memory, slot: Slot, thread_pointer: impl FnOnce() -> Option<u64>) -> Option<u64> {
    memory.pointer(match slot {
        Slot::Fixed(address) => address,
        Slot::ThreadLocal(offset) => thread_pointer()?.checked_add_signed(offset)?,
    })
}

impl Columns {
    fn offset(&self, name: &str) -> u16 {
        self.of_session(name).map_or(0, |column| column.offset)
    }

    fn address(&self, session: u64, name: &str) -> Option<u64> {
        session.checked_add(self.of_session(name)?.offset.into())
    }

    /// The word of the session's latest wait.
    fn latest_wait(&self, memory: &Memory, session: u64) -> Option<u32> {
        Some(u32::from(memory.u16(self.address(session, "KSUSEOPC")?)?) + 1)
    }

    /// A wait's time is 0 until it ends.
    pub fn present_wait(&self, memory: &Memory, session: u64) -> Option<u32> {
        self.latest_wait(memory, session)
            .filter(|_| self.address(session, "KSUSETIM").and_then(|it| memory.u32(it)) == Some(0))
    }

    /// Whether this is a session, of the process with this pid of its own, and in this wait.
    pub fn fit(&self, memory: &Memory, session: u64, pid: u32, word: u32) -> bool {
        let sid = self.address(session, "KSUSENUM").and_then(|it| memory.u16(it));
        let shown_pid = self
            .address(session, "KSUSEPRO")
            .zip(self.of_process("KSUPRPID"))
            .map(|(at, column)| memory.text(memory.pointer(at)?.checked_add(column.offset.into())?, 24));
        self.latest_wait(memory, session) == Some(word)
            && sid.is_some_and(|sid| sid != 0)
            && shown_pid.is_none_or(|shown| shown == Some(pid.to_string().into_bytes()))
    }

    fn user(&self) -> &'static str {
        if self.of_session("KSUUDLNA").is_some() { "KSUUDLNA" } else { "KSUUDNAM" }
    }

    /// Its SID and its user.
    pub fn who(&self, memory: &Memory, session: u64) -> Option<(u32, String)> {
        let sid = memory.u16(self.address(session, "KSUSENUM")?)?;
        let size = self.of_session(self.user())?.size.min(NAME_BYTES);
        let user = memory.text(self.address(session, self.user())?, usize::from(size) + 1)?;
        Some((sid.into(), String::from_utf8_lossy(&user).into_owned()))
    }

    pub fn layout(&self) -> SessionLayout {
        let parameters = ["KSUSEP1", "KSUSEP2", "KSUSEP3"].map(|name| self.offset(name));
        let serial = self.of_session("KSUSESER").map_or(self.offset("KSUSENUM"), |column| column.offset);
        SessionLayout {
            event: self.offset("KSUSEOPC"),
            parameters: if parameters.contains(&0) { [0; 3] } else { parameters },
            object: self.offset("KSUSEOBJ"),
            statement: self.offset("KSUSESQH"),
            handle: self.offset("KSUSESQL"),
            identity: [serial, self.offset(self.user())],
            ..SessionLayout::default()
        }
    }

    /// As [`identity`] reads them.
    pub fn identity(&self) -> Vec<Field> {
        let field = |name, most: u16, text| {
            let size = self
                .of_session(name)
                .map_or(0, |column| column.size.saturating_add(u16::from(text)).min(most));
            Field { address: self.offset(name).into(), hops: Vec::new(), size: size as u8, text }
        };
        vec![field("KSUSENUM", 2, false), field("KSUSESER", 4, false), field(self.user(), NAME_BYTES, true)]
    }
}

/// With `has_marks`, a server's waits tell when it works for a client.
pub fn identity(fields: &[FieldValue], has_marks: bool) -> Option<Identity> {
    let field = |at: usize| fields.get(at).copied().flatten().filter(|bytes| !bytes.is_empty());
    let text = |at| field(at).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let number =
        |at| field(at).map(|bytes| bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u32::from(byte)));
    let sid = number(0).filter(|&sid| sid != 0);
    let (duty, role) = match Role::of(&text(THREAD_NAME)?, &text(FIRST_ARGUMENT)?) {
        Role::Foreground => (Duty::Client, "foreground".to_owned()),
        Role::Server(name) if has_marks && sid.is_some() => (Duty::Client, name),
        Role::Server(name) | Role::Background(name) => (Duty::Background, name),
    };
    Some(Identity { serial: sid.and(number(1)), user: text(2), ..Identity::new(duty, role, sid) })
}
