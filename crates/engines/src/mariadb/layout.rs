//! Where a connection's `THD` keeps things. Each offset is read from the code of the function that gives
//! that member to plugins, so it holds for this very build.

use waitscope_host::Memory;
use waitscope_model::probe::{Field, FieldValue, SessionLayout, THREAD_NAME};

use super::SLEEP;
use crate::{Blocker, Duty, Identity, Image, Unsupported};

const NAME_BYTES: u8 = 96;
const LONGEST_TEXT: u64 = 8192;
/// The command with which a replica asks for the binary log.
const BINLOG_DUMP: u8 = 18;
/// Those of threads that have a user and no client: logging in, inserting for others, and the server's own.
const WITHOUT_CLIENT: [u8; 3] = [11, 16, 29];
/// The bits of a status that say a transaction is open, and that it only reads.
const TRANSACTION_BITS: u32 = 0x2001;

pub struct Layout {
    /// From the thread pointer.
    current: Option<i64>,
    id: u16,
    command: u16,
    query: u16,
    query_id: u16,
    database: u16,
    status: Option<u16>,
    /// Each within the security context, and where the pointer to that is.
    user: [u16; 2],
    address: [u16; 2],
    host: [u16; 2],
}

fn members<const N: usize>(image: &Image, accessor: &str) -> Result<[u16; N], Unsupported> {
    image.address(accessor)?;
    let offsets: Option<Vec<u16>> =
        image.program.members(accessor).into_iter().map(|it| it.try_into().ok()).collect();
    let offsets = offsets.and_then(|offsets| offsets.try_into().ok());
    offsets.ok_or_else(|| Unsupported(format!("the code of its `{accessor}` is not as expected on x86-64")))
}

impl Layout {
    pub fn of(image: &Image) -> Result<Self, Unsupported> {
        let one = |accessor| members(image, accessor).map(|[offset]| offset);
        let status = image.program.member_cleared("_Z12trans_commitP3THD", TRANSACTION_BITS);
        Ok(Self {
            current: image.program.members("_current_thd").first().copied().filter(|offset| *offset < 0),
            id: one("thd_get_thread_id")?,
            command: one("thd_current_command")?,
            query: one("thd_query_string")?,
            query_id: one("thd_query_id")?,
            database: one("thd_current_db")?,
            status: status.and_then(|offset| offset.try_into().ok()),
            user: members(image, "thd_user_name")?,
            address: members(image, "thd_client_ip")?,
            host: members(image, "thd_client_host")?,
        })
    }

    pub fn session(&self) -> SessionLayout {
        SessionLayout {
            statement: self.query_id,
            text: self.query,
            transaction: self.status.unwrap_or(0),
            identity: [self.id, self.database],
            ..SessionLayout::default()
        }
    }

    /// As [`identity`] reads them.
    pub fn identity(&self) -> Vec<Field> {
        let number = |at: u16, size| Field { address: at.into(), hops: Vec::new(), size, text: false };
        let text = |at, hops| Field { hops, text: true, ..number(at, NAME_BYTES) };
        let [user, address, host] =
            [self.user, self.address, self.host].map(|[context, member]| text(context, vec![member, 0]));
        vec![number(self.id, 4), number(self.command, 1), user, address, host, text(self.database, vec![0])]
    }

    fn command(&self, memory: &Memory, session: u64) -> Option<u8> {
        memory.u32(session + u64::from(self.command)).map(|command| command as u8)
    }

    /// The session and command of a thread that has a client.
    pub fn connection(&self, memory: &Memory, thread: u32) -> Option<(u64, u8)> {
        self.connection_in(memory, memory.thread_pointer(thread)?.checked_add_signed(self.current?)?)
    }

    pub fn connection_in(&self, memory: &Memory, slot: u64) -> Option<(u64, u8)> {
        let session = memory.pointer(slot).filter(|&it| it < 1 << 62)?;
        let has = |[context, member]: [u16; 2]| {
            let context = memory.pointer(session + u64::from(context))?;
            memory.text(memory.pointer(context.wrapping_add(member.into()))?, 2).filter(|it| !it.is_empty())
        };
        has(self.user).and(has(self.address).or_else(|| has(self.host)))?;
        Some((session, self.command(memory, session).filter(|it| !WITHOUT_CLIENT.contains(it))?))
    }

    /// `session` is known to be readable.
    pub fn blocker(&self, memory: &Memory, session: u64) -> Option<Blocker> {
        let id = memory.u32(session + u64::from(self.id))?;
        let is_idle = self.command(memory, session)? == SLEEP;
        let (text, text_is_cut) = match memory.words(session + u64::from(self.query), 2)[..] {
            [text, length] if text != 0 => {
                (memory.bytes(text, length.min(LONGEST_TEXT) as usize), length > LONGEST_TEXT)
            }
            _ => (None, false),
        };
        Some(Blocker {
            pid: Some(id),
            state: Some(if is_idle { "idle in transaction" } else { "active" }.to_owned()),
            text,
            text_is_cut,
            command: Some(format!("KILL {id};")),
            ..Blocker::default()
        })
    }
}

pub fn identity(is_main: bool, fields: &[FieldValue]) -> Identity {
    let field = |at: usize| fields.get(at).copied().flatten().filter(|bytes| !bytes.is_empty());
    let text = |at| field(at).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let Some(id) = field(0).and_then(|bytes| bytes.first_chunk()).map(|bytes| u32::from_ne_bytes(*bytes))
    else {
        // Only later versions name their threads.
        let name = text(THREAD_NAME).filter(|name| !matches!(&name[..], "mariadbd" | "mysqld"));
        let role =
            if is_main { "listener".to_owned() } else { name.unwrap_or("background thread".to_owned()) };
        return Identity::new(Duty::Background, role, None);
    };
    let (duty, role) = match field(1).and_then(<[u8]>::first) {
        Some(&BINLOG_DUMP) => (Duty::Background, "binlog dump"),
        _ => (Duty::Client, "connection"),
    };
    Identity {
        user: text(2),
        client: text(3).or(text(4)),
        database: text(5),
        ..Identity::new(duty, role, Some(id))
    }
}
