//! Whose trace it is, and when: what its header and its `***` lines say.

use jiff::{Timestamp, civil::DateTime, fmt::temporal::Pieces, tz::Offset};
use rustc_hash::FxHashMap;
use waitscope_model::{Entity, Record, Session, SessionId};

use crate::text::decoded;

const MOST_SESSIONS: usize = 20_000;

/// A wall-clock time, and its zone if that was written.
pub type Stamp = (Timestamp, Option<Offset>);

#[derive(Default)]
pub struct Context {
    pub host: Option<String>,
    pub instance: Option<String>,
    pub version: Option<String>,
    pub kernel: Option<String>,
    /// The latest one, until a line gives it a time on the trace's own clock.
    pub stamp: Option<Stamp>,
    pub process: u32,
    pub session: Session,
    pub hit_size_limit: bool,
    pub continues_elsewhere: bool,
    /// Each process's session when the trace last left it.
    left: FxHashMap<u32, Session>,
    connections: FxHashMap<(Option<u32>, Option<u32>), u32>,
    ids: FxHashMap<String, SessionId>,
    current: Option<SessionId>,
    /// Entities that are not yet written.
    pub news: Vec<Record>,
}

fn stamp(text: &str) -> Option<Stamp> {
    let text = text.trim_start();
    let end = text
        .char_indices()
        .find(|&(at, letter)| at > 10 && !matches!(letter, '0'..='9' | ':' | '.' | '+' | '-'));
    let pieces = Pieces::parse(&text[..end.map_or(text.len(), |(at, _)| at)]).ok()?;
    let zone = pieces.to_numeric_offset();
    Some((
        zone.unwrap_or(Offset::UTC).to_timestamp(DateTime::from_parts(pieces.date(), pieces.time()?)).ok()?,
        zone,
    ))
}

fn leading_number(text: &str) -> Option<u32> {
    text.trim_start().split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

pub fn is_header(line: &[u8]) -> bool {
    let line = decoded(line);
    let is_key =
        |key: &str| key.len() < 40 && key.starts_with(char::is_uppercase) && !key.contains(char::is_numeric);
    let is_keyed = line.split_once(':').is_some_and(|(key, _)| is_key(key)) && !line.contains('=');
    let starts =
        ["Trace file ", "Dump file ", "ORACLE_HOME", "With the ", "Redo thread", "Oracle", "Version "];
    is_keyed || line.ends_with(" options") || starts.iter().any(|start| line.starts_with(start))
}

impl Context {
    pub fn header(&mut self, line: &[u8]) {
        let line = decoded(line);
        let value = |key: &str| line.strip_prefix(key).map(|rest| rest.trim().to_owned());
        let version = line
            .strip_prefix("Version ")
            .or_else(|| Some(line.strip_prefix("Oracle")?.split_once("Release ")?.1));
        if let Some(number) = version.filter(|it| it.starts_with(|letter: char| letter.is_ascii_digit())) {
            self.version = number.split(' ').next().map(str::to_owned);
        } else if let Some(pid) = value("Unix process pid:").or_else(|| value("Windows thread id:")) {
            self.enter_process(leading_number(&pid).unwrap_or(0));
        } else {
            for (key, field) in [
                ("Node name:", &mut self.host),
                ("Instance name:", &mut self.instance),
                ("Release:", &mut self.kernel),
            ] {
                *field = value(key).or(field.take());
            }
        }
    }

    pub fn marker(&mut self, marker: &[u8]) {
        let marker = decoded(marker);
        if let Some(rest) = marker.strip_prefix("APPNAME") {
            let mut quoted = rest
                .split('\'')
                .skip(1)
                .step_by(2)
                .map(|name| Some(name.to_owned()).filter(|it| !it.is_empty()));
            (self.session.application, self.session.action) =
                (quoted.next().flatten(), quoted.next().flatten());
        } else if let Some((_, pid)) =
            marker.split_once("process pid:").or_else(|| marker.split_once("thread id:"))
        {
            self.enter_process(leading_number(pid).unwrap_or(0));
        } else if let Some((key, (value, rest))) =
            marker.split_once(":(").and_then(|(key, rest)| Some((key, rest.rsplit_once(')')?)))
        {
            self.set(key, value);
            self.stamp = stamp(rest).or(self.stamp);
        } else {
            self.hit_size_limit |= marker.contains("FILE SIZE IS LIMITED");
            self.continues_elsewhere |= marker.contains("CONTINUES IN FILE");
            self.stamp = stamp(&marker).or(self.stamp);
            return;
        }
        self.current = None;
    }

    fn set(&mut self, key: &str, value: &str) {
        let (session, text) = (&mut self.session, Some(value.to_owned()).filter(|it| !it.is_empty()));
        match key {
            "SESSION ID" => {
                session.pid = leading_number(value);
                session.serial = value.split_once('.').and_then(|(_, serial)| leading_number(serial));
            }
            "SERVICE NAME" => session.service = text,
            "MODULE NAME" => session.application = text,
            "ACTION NAME" => session.action = text,
            "CLIENT ID" => session.client_id = text,
            "CLIENT IP" => session.client = text,
            _ => {}
        }
    }

    fn enter_process(&mut self, pid: u32) {
        if self.left.len() < MOST_SESSIONS {
            self.left.insert(self.process, std::mem::take(&mut self.session));
        }
        self.session = self.left.remove(&pid).unwrap_or_default();
        (self.process, self.session.host_pid, self.current) = (pid, Some(pid), None);
    }

    /// The entity for the session as it is now named, and its connection, within which cursors are numbered.
    #[inline]
    pub fn session_id(&mut self) -> (SessionId, u32) {
        (self.current.unwrap_or_else(|| self.introduce()), self.session.connection)
    }

    #[cold]
    fn introduce(&mut self) -> SessionId {
        let (session, count) = (&mut self.session, self.connections.len() as u32);
        if self.ids.len() >= MOST_SESSIONS {
            // The rest go under one entity with no names.
            *session = Session::default();
        }
        let identity = (session.pid.or(session.host_pid), session.serial);
        session.connection = *self.connections.entry(identity).or_insert(count);
        (session.id, session.role) = (SessionId(0), "session".to_owned());
        let new = SessionId(self.ids.len() as u32 + 1);
        let id = *self.ids.entry(format!("{session:?}")).or_insert(new);
        if id == new {
            self.news.push(Entity::Session(Session { id, ..session.clone() }).into());
        }
        *self.current.insert(id)
    }

    /// How many sessions it has named.
    pub fn sessions(&self) -> u64 {
        self.connections.len() as u64
    }
}
