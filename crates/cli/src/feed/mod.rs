//! Records from a thread of their own, so that a view can draw while they come, and a slow terminal holds up no probe.

mod files;
mod probes;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use ratatui::crossterm::event::Event;
use waitscope_format::EntityRef;
use waitscope_model::Record;
use waitscope_recorder::Priority;

use crate::exit::Outcome;

const NEWS_UNDER_WAY: usize = 64;
/// A recording cannot wait, so it may get an hour ahead, or this many records.
const LIVE_NEWS_UNDER_WAY: usize = 3 * 3600;
const MOST_RECORDS_UNDER_WAY: usize = 2_000_000;
/// The longest that a signal goes unnoticed.
const NAP: Duration = Duration::from_millis(100);
/// Ctrl-C reaches a pipe's writer too, which may print its last histogram only then.
const LAST_WORDS: Duration = Duration::from_millis(1500);

pub enum News {
    /// What to, as the end of the sentence "attached to …".
    Attached(String),
    Records(Vec<Record>),
    /// No later record names these.
    Forgotten(Vec<EntityRef>),
    EndOfFile,
    /// All that there is so far has been given.
    Pause,
    /// One that is in no record.
    Warning(String),
    Terminal(Event),
    Ended(Result<Outcome>),
}

impl News {
    fn records(&self) -> usize {
        if let Self::Records(records) = self { records.len() } else { 0 }
    }
}

/// The thread's end of a feed. Once the view has gone, what is sent is dropped.
#[derive(Clone)]
pub struct Sender {
    news: SyncSender<News>,
    stop: Arc<AtomicBool>,
    records_under_way: Arc<AtomicUsize>,
}

impl Sender {
    pub fn send(&self, news: News) {
        self.records_under_way.fetch_add(news.records(), Ordering::Relaxed);
        _ = self.news.send(news);
    }

    /// Sends without waiting. Gives whether there was room.
    fn offer(&self, news: News) -> bool {
        self.records_under_way.fetch_add(news.records(), Ordering::Relaxed) < MOST_RECORDS_UNDER_WAY
            && self.news.try_send(news).is_ok()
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
    /// A view of an overloaded host would otherwise hardly get to draw.
    _priority: Option<Priority>,
}

impl Feed {
    fn start(kind: Kind, run: impl FnOnce(&Sender) -> Result<Outcome> + Send + 'static) -> Self {
        let (news, receiver) =
            sync_channel(if kind == Kind::Probes { LIVE_NEWS_UNDER_WAY } else { NEWS_UNDER_WAY });
        let sender = Sender { news, stop: Arc::default(), records_under_way: Arc::default() };
        let (own, _priority) = (sender.clone(), (kind == Kind::Probes).then(Priority::raise));
        thread::spawn(move || {
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(&own)));
            own.send(News::Ended(
                outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("an internal error ended the input"))),
            ));
        });
        Self { kind, sender, receiver, stopped: None, _priority }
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
        let news = self.receiver.recv_timeout(NAP).ok()?;
        self.sender.records_under_way.fetch_sub(news.records(), Ordering::Relaxed);
        Some(news)
    }
}
