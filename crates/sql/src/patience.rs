//! A connection on a thread of its own, so that a server that hangs cannot hang its caller.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crate::{Driver, Error, ErrorKind, Row};

type Reply = Result<Vec<Row>, Error>;
type Worker = JoinHandle<()>;

/// After a second connection was given up. Each further one makes it four times as long.
const FIRST_PAUSE: Duration = Duration::from_secs(60);

/// The connections that were given up, each with when. One that hangs in the server holds a slot there, even if
/// it is closed, so they must not pile up.
#[derive(Clone, Default)]
pub struct Abandoned(Arc<Mutex<Vec<(Instant, Worker)>>>);

impl Abandoned {
    fn allow_another(&self) -> Result<(), Error> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|(_, thread)| !thread.is_finished());
        match &all[..] {
            [_, more @ .., (since, _)]
                if since.elapsed() < FIRST_PAUSE * 4u32.saturating_pow(more.len() as u32) =>
            {
                Err(ErrorKind::Lost.because("the server has yet to answer our earlier connections"))
            }
            _ => Ok(()),
        }
    }
}

pub struct Patient {
    /// Gone once a reply was late, since that could pass for the next one.
    requests: Option<Sender<String>>,
    replies: Receiver<Reply>,
    patience: Duration,
    thread: Option<Worker>,
    abandoned: Abandoned,
}

impl Patient {
    pub fn open(
        log_in: impl FnOnce() -> Result<Box<dyn Driver>, Error> + Send + 'static,
        for_login: Duration,
        for_queries: Duration,
        abandoned: &Abandoned,
    ) -> Result<Self, Error> {
        abandoned.allow_another()?;
        let ((requests, inbox), (outbox, replies)) = (mpsc::channel::<String>(), mpsc::channel());
        let serve = move || match log_in() {
            Ok(mut driver) => {
                outbox.send(Ok(Vec::new()))?;
                inbox.iter().try_for_each(|sql| outbox.send(driver.rows(&sql)))
            }
            Err(error) => outbox.send(Err(error)),
        };
        let thread = thread::Builder::new()
            .spawn(|| drop(serve()))
            .map_err(|error| ErrorKind::Other.because(format!("cannot start a thread: {error}")))?;
        let mut patient = Self {
            requests: Some(requests),
            replies,
            patience: for_login,
            thread: Some(thread),
            abandoned: abandoned.clone(),
        };
        patient.reply("accept a login")?;
        patient.patience = for_queries;
        Ok(patient)
    }

    fn reply(&mut self, deed: &str) -> Reply {
        self.replies.recv_timeout(self.patience).unwrap_or_else(|error| {
            self.requests = None;
            let mut abandoned = self.abandoned.0.lock().unwrap_or_else(PoisonError::into_inner);
            abandoned.extend(self.thread.take().map(|thread| (Instant::now(), thread)));
            Err(ErrorKind::Lost.because(match error {
                RecvTimeoutError::Timeout => {
                    format!("the server did not {deed} within {} s", self.patience.as_secs())
                }
                RecvTimeoutError::Disconnected => "the database's driver failed".to_owned(),
            }))
        })
    }
}

impl Driver for Patient {
    fn rows(&mut self, sql: &str) -> Reply {
        let sent = self.requests.as_ref().and_then(|requests| requests.send(sql.to_owned()).ok());
        sent.ok_or_else(|| ErrorKind::Lost.because("the connection is closed"))?;
        self.reply("answer")
    }
}

impl Drop for Patient {
    /// Servers log a client that leaves without a goodbye, so there is a moment for one.
    fn drop(&mut self) {
        if self.requests.take().is_some() {
            let _ = self.replies.recv_timeout(Duration::from_secs(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Held(Receiver<()>);

    impl Driver for Held {
        fn rows(&mut self, _: &str) -> Reply {
            let _ = self.0.recv();
            Ok(Vec::new())
        }
    }

    #[test]
    fn a_late_reply_is_never_taken_for_the_next() {
        let (release, held) = mpsc::channel();
        let log_in = || Ok(Box::new(Held(held)) as Box<dyn Driver>);
        let mut patient =
            Patient::open(log_in, Duration::MAX, Duration::from_millis(1), &Abandoned::default()).unwrap();
        assert_eq!(patient.rows("first").unwrap_err().kind, ErrorKind::Lost);
        drop(release);
        patient.patience = Duration::MAX;
        assert_eq!(patient.rows("second").unwrap_err().kind, ErrorKind::Lost);
    }
}
