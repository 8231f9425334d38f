//! What the checks of any server need to know of each engine.

use waitscope_host::{Host, Process, Stat};

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Postgres,
    MariaDb,
    Oracle(InstanceName),
}

impl Kind {
    /// `None` unless it is a server's main process. With `is_named`, it is taken for a pmon by its title alone.
    pub(super) fn led_by(host: &Host, main: &Process, stat: &Stat, is_named: bool) -> Option<Self> {
        let is_postgres = |stat: &Stat| matches!(&stat.name[..], "postgres" | "postmaster");
        match &stat.name[..] {
            _ if is_postgres(stat) && !host.process(stat.parent).stat().is_ok_and(|it| is_postgres(&it)) => {
                Some(Self::Postgres)
            }
            "mariadbd" | "mysqld" => Some(Self::MariaDb),
            name if name == "oracle" || name.contains("_pmon_") || is_named => {
                InstanceName::of_pmon(main).map(Self::Oracle)
            }
            _ => None,
        }
    }

    pub(super) fn has_member(&self, main: &Process, other: &Process, stat: &Stat) -> bool {
        match self {
            Self::Postgres => stat.parent == main.pid,
            Self::MariaDb => false,
            // Containers may each have an instance of the same name.
            Self::Oracle(name) => {
                (stat.name.starts_with("oracle") || stat.name.starts_with(&name.prefix))
                    && title(other).is_some_and(|title| name.is_in(&title))
                    && other.ipc_namespace() == main.ipc_namespace()
            }
        }
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::Postgres => "PostgreSQL".to_owned(),
            Self::MariaDb => "MariaDB".to_owned(),
            Self::Oracle(name) => format!("Oracle {}", name.sid),
        }
    }

    /// Otherwise it is one process, whose own memory holds its cache.
    pub fn shares_memory(&self) -> bool {
        match self {
            Self::Postgres | Self::Oracle(_) => true,
            Self::MariaDb => false,
        }
    }

    pub fn huge_page_settings(&self) -> &'static str {
        match self {
            Self::Postgres => "huge_pages = on",
            Self::MariaDb => "large_pages = ON",
            Self::Oracle(_) => "use_large_pages = ONLY, no memory_target, and a memlock limit above its SGA",
        }
    }
}

/// From a process's title, such as `ora_pmon_ORCL`.
#[derive(Clone, Debug, PartialEq)]
pub struct InstanceName {
    prefix: String,
    pub sid: String,
}

impl InstanceName {
    fn of_pmon(process: &Process) -> Option<Self> {
        let title = title(process)?;
        let (prefix, sid) =
            title.split_once("_pmon_").filter(|(prefix, _)| (2..=3).contains(&prefix.len()))?;
        Some(Self { prefix: prefix.to_owned(), sid: sid.to_owned() })
    }

    fn is_in(&self, title: &str) -> bool {
        let background = || title.strip_prefix(&self.prefix)?.strip_prefix('_')?.split_once('_');
        title.strip_prefix("oracle").or_else(|| Some(background()?.1)) == Some(&self.sid)
    }

    pub fn is_asm(&self) -> bool {
        self.sid.starts_with('+')
    }
}

fn title(process: &Process) -> Option<String> {
    Some(String::from_utf8_lossy(&process.first_argument()?).split(' ').next()?.to_owned())
}
