//! A schema under a fresh name, the sessions in it, and the end of both.

use std::{
    collections::BTreeSet,
    ops::{Deref, DerefMut},
    sync::{
        Arc, Mutex,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use waitscope_sql::{Connection, ErrorKind, Login, Product};

use super::{Audience, Error, dialect};

const GLANCE: Duration = Duration::from_millis(100);
/// Oracle ends a killed session in the background, and until then its locks stay.
const REMOVAL_TRIES: u32 = 3;

/// A connection with no time limit, in which the lab's schema is the default one.
pub struct Session {
    connection: Connection,
    pub(super) number: u32,
    /// Its process or thread, as the server numbers it.
    pub(super) task: Option<u32>,
    entrance: Entrance,
}

impl Deref for Session {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Session {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.entrance.with_sessions(|open| open.remove(&self.number));
    }
}

#[derive(Clone)]
pub struct Entrance {
    pub name: String,
    pub login: Login,
    open: Arc<Mutex<BTreeSet<u32>>>,
}

impl Entrance {
    pub fn fresh(login: Login) -> Self {
        let letters: String = (0..8).map(|_| fastrand::digit(36)).collect();
        Self { name: format!("waitscope_lab_{letters}"), login, open: Arc::default() }
    }

    fn with_sessions<T>(&self, act: impl FnOnce(&mut BTreeSet<u32>) -> T) -> T {
        act(&mut self.open.lock().unwrap_or_else(|poisoned| poisoned.into_inner()))
    }

    pub fn session(&self) -> Result<Session, Error> {
        let mut connection = self.login.open_in(&self.name)?;
        let row = connection.rows(dialect::identity(self.login.product()))?.pop().unwrap_or_default();
        let number_at = |at: usize| row.get(at)?.as_ref()?.parse().ok();
        let is_inside = row.get(2).cloned().flatten().is_some_and(|it| it.eq_ignore_ascii_case(&self.name));
        let Some(number) = number_at(0).filter(|_| is_inside) else {
            return Err(Error::Cannot(format!(
                "a new session did not start in the schema {}. Connect to the server itself, not to a pooler",
                self.name
            )));
        };
        self.with_sessions(|open| open.insert(number));
        Ok(Session { connection, number, task: number_at(1), entrance: self.clone() })
    }

    fn end_sessions(&self) -> Result<(), Error> {
        let numbers: Vec<_> = self.with_sessions(|open| open.iter().map(u32::to_string).collect());
        if numbers.is_empty() {
            return Ok(());
        }
        let mut connection = self.login.open()?;
        let endings =
            connection.rows(&dialect::endings(self.login.product(), &self.name, &numbers.join(",")))?;
        // A session may have ended by itself meanwhile.
        endings.into_iter().flatten().flatten().for_each(|ending| _ = connection.run(&ending));
        Ok(())
    }
}

pub struct Schema {
    pub entrance: Entrance,
    /// In the order in which they are to be run.
    removals: Vec<String>,
    watch: Option<(Sender<()>, JoinHandle<()>)>,
    audience: Arc<dyn Audience>,
}

impl Schema {
    /// From now on, a wish to stop ends every session, and so any statement that is running.
    pub fn create(entrance: Entrance, audience: Arc<dyn Audience>) -> Result<Self, Error> {
        let (over, is_over) = mpsc::channel();
        let (watched, watcher) = (entrance.clone(), Arc::clone(&audience));
        let watch = thread::spawn(move || {
            while is_over.recv_timeout(GLANCE) == Err(RecvTimeoutError::Timeout) {
                if watcher.wants_stop() && watched.end_sessions().is_err() {
                    thread::sleep(10 * GLANCE);
                }
            }
        });
        let (product, name) = (entrance.login.product(), entrance.name.clone());
        let mut connection = entrance.login.open()?;
        let mut schema = Self { entrance, removals: Vec::new(), watch: Some((over, watch)), audience };
        let refused = |error| {
            Error::Cannot(format!(
                "cannot create the schema {name}: {error}. {}",
                dialect::privilege(product)
            ))
        };
        let statements = dialect::create_schema(product, &name);
        let removal = dialect::drop_schema(product, &name);
        schema.own(&mut connection, &statements[0], &removal).map_err(refused)?;
        statements[1..].iter().try_for_each(|statement| connection.run(statement)).map_err(refused)?;
        Ok(schema)
    }

    pub fn own(
        &mut self,
        connection: &mut Connection,
        creation: &str,
        removal: &str,
    ) -> Result<(), waitscope_sql::Error> {
        let created = connection.run(creation);
        // With no answer it may exist. After a refusal, whatever has that name is not ours.
        if created.as_ref().err().is_none_or(|error| error.kind == ErrorKind::Lost) {
            self.removals.push(removal.to_owned());
        }
        created
    }

    /// For a server that goes as a whole.
    pub fn abandon(&mut self) {
        self.removals.clear();
    }

    fn try_removal(&self, removal: &str) -> Result<(), Error> {
        self.entrance.end_sessions()?;
        let Entrance { login, name, .. } = &self.entrance;
        let mut connection = login.open_in(name).or_else(|_| login.open())?;
        let calls = dialect::with_limited_lock_waits(login.product(), removal);
        Ok(calls.iter().try_for_each(|call| connection.run(call))?)
    }

    /// Where it fails, it says what to run.
    pub fn remove(&mut self) -> bool {
        if let Some((over, watch)) = self.watch.take() {
            drop(over);
            let _ = watch.join();
        }
        let (removals, mut is_clean) = (std::mem::take(&mut self.removals), true);
        let tries = if self.entrance.login.product() == Product::Oracle { REMOVAL_TRIES } else { 1 };
        for removal in &removals {
            let again = |result: Result<(), Error>, _| result.or_else(|_| self.try_removal(removal));
            if let Err(error) = (1..tries).fold(self.try_removal(removal), again) {
                is_clean = false;
                self.audience.tell(&format!(
                    "cannot remove what the lab made, since {error}. Run this as {}:\n  {removal};",
                    self.entrance.login
                ));
            }
        }
        if is_clean && !removals.is_empty() {
            self.audience.tell(&format!("the schema {} is gone", self.entrance.name));
        }
        is_clean
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        self.remove();
    }
}
