//! Records from a thread of their own, so that a view can draw while they come, and a slow terminal holds up no probe.

mod files;
mod probes;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use ratatui::crossterm::event::Event;
use waitscope_model::Record;

use crate::exit::Outcome;

const NEWS_UNDER_WAY: usize = 64;
/// The longest that a signal goes unnoticed.
const NAP: Duration = Duration::from_millis(100);
/// Ctrl-C reaches a pipe's writer too, which may print its last histogram only then.
const LAST_WORDS: Duration = Duration::from_millis(1500);

pub enum News {
    /// What to, as the end of the sentence "attached to …".
    Attached(String),
    Records(Vec<Record>),
    EndOfFile,
    /// All that there is so far has been given.
    Pause,
    /// One that is in no record.
    Warning(String),
    Terminal(Event),
    Ended(Result<Outcome>),
}

/// The thread's end of a feed. Once the view has gone, what is sent is dropped.
#[derive(Clone)]
pub struct Sender {
    news: SyncSender<News>,
    stop: Arc<AtomicBool>,
}

impl Sender {
    pub fn send(&self, news: News) {
        _ = self.news.send(news);
    }

    fn should_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Probes,
    Pipe,
    Files,
}

pub struct Feed {
    pub kind: Kind,
    pub sender: Sender,
    receiver: Receiver<News>,
    stopped: Option<Instant>,
}

impl Feed {
    fn start(kind: Kind, run: impl FnOnce(&Sender) -> Result<Outcome> + Send + 'static) -> Self {
        let (news, receiver) = sync_channel(NEWS_UNDER_WAY);
        let sender = Sender { news, stop: Arc::default() };
        let own = sender.clone();
        thread::spawn(move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(&own)));
            own.send(News::Ended(
                outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("an internal error ended the input"))),
            ));
        });
        Self { kind, sender, receiver, stopped: None }
    }

    /// `None` if there is nothing for a while. Once `should_stop`, the end comes soon.
    pub fn next(&mut self, should_stop: bool) -> Option<News> {
        if should_stop {
            self.sender.stop.store(true, Ordering::Relaxed);
            let waited = self.stopped.get_or_insert_with(Instant::now).elapsed();
            match self.kind {
                Kind::Files => {
                    return Some(News::Ended(Err(anyhow::anyhow!("interrupted before the input was read"))));
                }
                Kind::Pipe if waited > LAST_WORDS => return Some(News::Ended(Ok(Outcome::Done))),
                _ => {}
            }
        }
        self.receiver.recv_timeout(NAP).ok()
    }
}
