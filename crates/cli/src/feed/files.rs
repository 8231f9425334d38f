//! Feeding from files and pipes.

use std::sync::{Arc, Mutex, PoisonError};

use waitscope_import::Resolution;
use waitscope_model::{Interval, Need, Record, Source};

use super::{Feed, Kind, News, Sender};
use crate::{
    exit::Outcome,
    inputs::{Inputs, Piece},
};

const BATCH: usize = 1024;

pub type OwnFocus = Box<dyn Fn(&Source, Interval) -> Need + Send + Sync>;

struct Batches {
    sender: Sender,
    records: Mutex<Vec<Record>>,
}

impl Batches {
    pub fn new(sender: &Sender) -> Self {
        Self { sender: sender.clone(), records: Mutex::default() }
    }

    pub fn add(&self, record: Record) {
        let mut records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        // A reader's focus is known only once the view has the source.
        let is_source = matches!(record, Record::Source(_));
        records.push(record);
        if is_source || records.len() >= BATCH {
            self.sender.send(News::Records(std::mem::take(&mut records)));
        }
    }

    pub fn send_before(&self, news: News) {
        let mut records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        self.sender.send(News::Records(std::mem::take(&mut records)));
        self.sender.send(news);
    }
}

impl Feed {
    pub fn of_files(mut inputs: Inputs, focus: Option<OwnFocus>) -> Self {
        let kind = if inputs.are_streams() { Kind::Pipe } else { Kind::Files };
        inputs.shows_progress &= kind == Kind::Files;
        Self::start(kind, move |sender| {
            let batches = Arc::new(Batches::new(sender));
            let shared = Arc::clone(&batches);
            inputs.paused = Some(Box::new(move || shared.send_before(News::Pause)));
            inputs.read(
                Resolution::Finest,
                focus.as_deref().map(|it| it as _),
                false,
                |piece| match piece {
                    Piece::Record(record) => batches.add(record),
                    Piece::EndOfFile => batches.send_before(News::EndOfFile),
                },
            )?;
            inputs.warnings.into_iter().for_each(|warning| sender.send(News::Warning(warning)));
            Ok(Outcome::Done)
        })
    }
}
