//! `top` on a terminal: its keys, its clock and its restoring.

use std::{
    io::{self, BufWriter, Stdout},
    panic,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use ratatui::{
    Terminal,
    backend::CrosstermBackend,
    crossterm::{
        cursor::Show,
        event::{self, Event},
        execute,
        terminal::{self, EnterAlternateScreen, LeaveAlternateScreen},
    },
};
use waitscope_render::top::{Past, Request, Top};

use super::kept::Kept;
use crate::{
    exit::{Outcome, say, shell_word},
    feed::{Feed, Kind, News},
    live::Interrupt,
    output::{Output, free_name},
    view,
};

const TICK: Duration = Duration::from_secs(1);

struct Screen(Terminal<CrosstermBackend<BufWriter<Stdout>>>);

/// A terminal that has hung up cannot be restored, and needs not be.
fn restore() {
    _ = terminal::disable_raw_mode();
    _ = execute!(io::stdout(), LeaveAlternateScreen, Show);
}

impl Screen {
    fn open(feed: &Feed) -> Result<Self> {
        terminal::enable_raw_mode()
            .context("cannot read keys from the terminal. For plain blocks, give --format text")?;
        let report_panic = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            report_panic(panic);
        }));
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let screen = Terminal::new(backend).map(Self).inspect_err(|_| restore())?;
        execute!(io::stdout(), EnterAlternateScreen, terminal::Clear(terminal::ClearType::All))?;
        let sender = feed.sender.clone();
        thread::spawn(move || {
            std::iter::from_fn(|| event::read().ok()).for_each(|event| sender.send(News::Terminal(event)))
        });
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        _ = self.0.show_cursor();
        restore();
    }
}

/// On a thread, since the disk may be what hangs. Gives a sentence.
fn save(kept: &Kept) -> JoinHandle<String> {
    let (history, extent) = (kept.history.clone(), kept.extent());
    let path = free_name(&jiff::ZonedDateTime::now().strftime("waitscope-%Y%m%d-%H%M%S").to_string(), "wsc");
    thread::spawn(move || {
        match Output::File(path.clone()).write(|out| history.save(i64::MIN..extent.end, out)) {
            Ok(()) => {
                format!("Saved {} s as {}", extent.end - extent.start, shell_word(&path.to_string_lossy()))
            }
            Err(error) => format!("Not saved: {error}"),
        }
    })
}

struct Session<'a> {
    top: Top,
    kept: &'a mut Kept,
    saving: Option<JoinHandle<String>>,
    /// To be said again once the screen is gone.
    saved: Vec<String>,
    is_stale: bool,
}

impl Session<'_> {
    /// Gives whether to go on.
    fn take(&mut self, news: News) -> Result<bool> {
        let warnings = self.kept.warnings.len();
        let is_pause = matches!(news, News::Pause);
        self.is_stale |= !is_pause && !matches!(news, News::Records(_) | News::Forgotten(_));
        match news {
            News::Terminal(Event::Key(key)) => match self.top.press(key, self.kept) {
                Some(Request::Quit) => return Ok(false),
                Some(Request::Save) if !self.kept.extent().is_empty() => {
                    self.saving.get_or_insert_with(|| save(self.kept));
                    self.top.message = Some("Saving…".to_owned());
                }
                _ => {}
            },
            news => self.kept.take(news)?,
        }
        self.kept.keep_in_bounds();
        self.is_stale |= is_pause && !self.top.is_resting(self.kept);
        self.top.message = self.kept.warnings.get(warnings).cloned().or(self.top.message.take());
        self.top.is_live &= self.kept.ending.is_none();
        // After a failure the screen stays, so that what led to it can be looked at and saved.
        Ok(self.kept.kind != Kind::Probes || self.kept.ending != Some(Outcome::Done))
    }

    fn finish_saving(&mut self, waits: bool) {
        if let Some(sentence) =
            self.saving.take_if(|it| waits || it.is_finished()).and_then(|it| it.join().ok())
        {
            (self.top.message, self.is_stale) = (Some(sentence.clone()), true);
            self.saved.push(sentence);
        }
    }

    fn run(&mut self, feed: &mut Feed, interrupt: &Interrupt) -> Result<()> {
        let (mut screen, mut next_tick) = (None, Instant::now() + TICK);
        while !interrupt.came() && feed.next(false).map_or(Ok(true), |news| self.take(news))? {
            self.finish_saving(false);
            if Instant::now() >= next_tick {
                next_tick = (next_tick + TICK).max(Instant::now());
                let is_reading = self.kept.kind == Kind::Files && self.kept.ending.is_none();
                self.is_stale |= is_reading || self.top.tick(self.kept);
            }
            // Until there is a source, an error is likely, and belongs on the ordinary screen.
            if self.kept.history.first_source().is_some() && std::mem::take(&mut self.is_stale) {
                let Screen(terminal) = match &mut screen {
                    Some(screen) => screen,
                    none => none.insert(Screen::open(feed)?),
                };
                terminal.draw(|frame| self.top.draw(frame, self.kept))?;
            }
        }
        Ok(())
    }
}

pub fn run(mut feed: Feed, kept: &mut Kept, length: i64, interrupt: &Interrupt) -> Result<Outcome> {
    kept.is_eager = true;
    let top =
        Top::new(kept.filter.clone(), length, feed.kind != Kind::Files, view::has_color(&Output::Standard));
    let mut session = Session { top, kept, saving: None, saved: Vec::new(), is_stale: false };
    let outcome = session.run(&mut feed, interrupt);
    session.finish_saving(true);
    session.saved.iter().for_each(|sentence| say(format_args!("waitscope: {sentence}")));
    outcome.map(|()| session.kept.ending.unwrap_or(Outcome::Done))
}
