//! Which processes make an instance, and what each is for. Oracle names them by their first argument.

use std::os::unix::fs::MetadataExt;

use waitscope_host::{Host, Process};
use waitscope_model::probe::Family;

use crate::{threads, with_stats};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Foreground,
    /// A parallel, job or shared server. It works for clients, and only its waits say when.
    Server(String),
    Background(String),
}

/// The prefix, the name and the SID in one such as `ora_lgwr_ORCL`.
fn background(title: &str) -> Option<(&str, &str, &str)> {
    let (prefix, rest) = title.split_once('_')?;
    let (name, sid) = rest.split_once('_')?;
    ((2..=3).contains(&prefix.len()) && name.len() == 4).then_some((prefix, name, sid))
}

impl Role {
    /// In threaded mode, only a thread's own name tells. Before 12c, all are named `oracle`.
    pub fn of(thread_name: &str, first_argument: &str) -> Self {
        let named = background(thread_name).or(background(first_argument));
        match named.filter(|_| !thread_name.starts_with("oracle_")).map(|(_, name, _)| name.to_uppercase()) {
            None => Self::Foreground,
            Some(name) => match name.as_bytes() {
                [b'P' | b'J' | b'S', b'0'..=b'9', ..] => Self::Server(name),
                _ => Self::Background(name),
            },
        }
    }

    /// In threaded mode, sessions are threads of processes named as in `ora_u004_ORCL`.
    pub fn holds_threaded_sessions(process: &Process) -> bool {
        let title = title(process).unwrap_or_default();
        background(&title).is_some_and(|(_, name, _)| matches!(name.as_bytes(), [b'u', b'0'..=b'9', ..]))
    }

    pub fn of_thread(thread: &Process) -> Option<Self> {
        Some(Self::of(&thread.stat().ok()?.name, &title(thread)?))
    }
}

fn title(process: &Process) -> Option<String> {
    Some(String::from_utf8_lossy(&process.first_argument()?).trim_end().to_owned())
}

/// Homes may share a SID, and containers a home too.
#[derive(Clone, Debug)]
pub struct Kin {
    prefix: String,
    pub sid: String,
    program: (u64, u64),
    pub ipc_namespace: u32,
}

fn surroundings(process: &Process) -> Option<((u64, u64), u32)> {
    let program = std::fs::metadata(process.program_path()).ok()?;
    Some(((program.dev(), program.ino()), process.ipc_namespace()?))
}

impl Kin {
    pub fn of_pmon(process: &Process) -> Option<Self> {
        let title = title(process)?;
        let (prefix, _, sid) = background(&title).filter(|&(_, name, _)| name == "pmon")?;
        let (program, ipc_namespace) = surroundings(process)?;
        Some(Self { prefix: prefix.to_owned(), sid: sid.to_owned(), program, ipc_namespace })
    }

    pub fn includes(&self, process: &Process) -> bool {
        let is_named = |title: String| match title.strip_prefix("oracle") {
            Some(sid) => sid == self.sid,
            None => {
                background(&title).is_some_and(|(prefix, _, sid)| (prefix, sid) == (&self.prefix, &self.sid))
            }
        };
        title(process).is_some_and(is_named)
            && surroundings(process) == Some((self.program, self.ipc_namespace))
    }

    pub fn members(&self, host: &Host) -> Vec<Process> {
        let may_be = |name: &str| name.starts_with("oracle") || name.starts_with(&self.prefix);
        let all = with_stats(host).filter(|(process, stat)| may_be(&stat.name) && self.includes(process));
        threads(host, all.map(|(process, _)| process))
    }

    pub fn family(&self) -> Family {
        Family {
            has_children: true,
            names: vec![format!("oracle{}", self.sid), format!("{}_????_{}", self.prefix, self.sid)],
            program_inode: self.program.1,
            ipc_namespace: self.ipc_namespace,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roles_are_read_from_any_versions_names() {
        let background = |name: &str| Role::Background(name.to_owned());
        for (thread, argument, role) in [
            ("oracle", "oracleORCL", Role::Foreground),
            ("oracle", "oracleMY_TEST_DB", Role::Foreground),
            ("oracle", "ora_lgwr_ORCL", background("LGWR")),
            ("oracle_4711_orc", "ora_u004_ORCL", Role::Foreground),
            ("ora_lg00_my_tes", "ora_u004_MY_TEST", background("LG00")),
            ("db_pmon_free", "db_pmon_FREE", background("PMON")),
            ("ora_psp0_orcl", "ora_psp0_ORCL", background("PSP0")),
            ("ora_p00a_orcl", "ora_p00a_ORCL", Role::Server("P00A".to_owned())),
        ] {
            assert_eq!(Role::of(thread, argument), role, "{thread} {argument}");
        }
    }
}
