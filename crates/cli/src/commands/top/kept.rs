//! The seconds that `top` keeps, and which of them are whole.

use std::ops::Range;

use anyhow::Result;
use waitscope_analysis::{
    Filter, Fold,
    heat::{Choice, HeatOptions},
};
use waitscope_format::History;
use waitscope_model::{Dimension, Record, SECOND, Source};
use waitscope_render::top::Past;

use crate::{
    exit::{Outcome, Usage},
    feed::{Kind, News},
    view,
};

pub const LIVE_SECONDS: i64 = 15 * 60;
pub const MOST_BYTES: usize = 256 << 20;
const MOST_WARNINGS: usize = 20;

pub struct Kept {
    pub filter: Filter,
    pub kind: Kind,
    pub history: History,
    /// A recording writes the last of a second's time with the next, so the latest is not whole.
    whole_until: i64,
    /// Whether the very first second is shown before it is whole.
    pub is_eager: bool,
    pub ending: Option<Outcome>,
    pub warnings: Vec<String>,
    /// It sees all of a file, and so whether the filter names anything in it.
    checker: Option<Fold>,
}

impl Kept {
    pub fn new(filter: Filter, kind: Kind) -> Self {
        let options =
            HeatOptions { choice: Choice::Series(Vec::new()), width: None, most_columns: 1, scrolls: true };
        let checker = (kind == Kind::Files).then(|| Fold::for_heat_map(filter.clone(), options));
        let (history, ending, warnings) = Default::default();
        Self { filter, kind, history, whole_until: i64::MIN, is_eager: false, ending, warnings, checker }
    }

    /// Whether it is a recording's, whose seconds come in order.
    pub fn is_in_order(&self) -> bool {
        self.history.first_source().is_some_and(|source| source.knows(Dimension::State))
    }

    pub fn take(&mut self, news: News) -> Result<()> {
        match news {
            News::Records(records) => records.into_iter().try_for_each(|record| self.add(record))?,
            News::Forgotten(entities) => entities.into_iter().for_each(|entity| self.history.forget(entity)),
            News::EndOfFile => self.checker.iter_mut().for_each(Fold::next_input),
            News::Pause => self.pause(),
            News::Warning(warning) => self.warn(warning),
            News::Ended(outcome) => {
                self.ending = Some(outcome?);
                self.checker
                    .take()
                    .map(|fold| fold.finish_heat_map(true))
                    .transpose()
                    .map_err(view::refusal)?;
            }
            News::Attached(_) | News::Terminal(_) => {}
        }
        Ok(())
    }

    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn add(&mut self, record: Record) -> Result<()> {
        match &record {
            Record::Source(source) => self.check(source)?,
            Record::Loss(loss) => loss.note.iter().for_each(|note| self.warn(note.clone())),
            _ => {}
        }
        if let Some(checker) = self
            .checker
            .as_mut()
            .filter(|_| matches!(record, Record::Source(_) | Record::Entity(_) | Record::Total(_)))
        {
            checker.add(record.clone());
        }
        Ok(self.history.add(record)?)
    }

    fn check(&mut self, source: &Source) -> Result<()> {
        if !source.knows(Dimension::Time) || !source.knows(Dimension::Session) {
            return Err(Usage(format!(
                "top steps through seconds and sessions, which the {} input ({}) does not tell apart. Use `waitscope report`",
                source.engine, source.method
            ))
            .into());
        }
        let offsets = self.filter.offsets(source).map_err(view::refusal)?;
        if self.history.first_source().is_none() {
            let second = |offset: i128| {
                (offset + i128::from(SECOND) / 2).div_euclid(SECOND.into()).clamp(-1 << 60, 1 << 60) as i64
            };
            self.history.keep_only(second(offsets.start)..second(offsets.end));
        }
        Ok(())
    }

    fn pause(&mut self) {
        let (Range { start, end }, before) = (self.history.extent(), self.whole_until);
        self.whole_until = if self.is_in_order() { end - 1 } else { end };
        if self.kind == Kind::Probes && start < self.whole_until - LIVE_SECONDS {
            self.history.forget_before(self.whole_until - LIVE_SECONDS);
            if before / 60 != self.whole_until / 60 {
                self.history.forget_unused_entities();
            }
        }
    }

    /// A stream loses its oldest seconds, and a file its last.
    pub fn keep_in_bounds(&mut self) {
        let Range { start, end } = self.history.extent();
        if self.history.bytes() > MOST_BYTES && self.kind != Kind::Files {
            self.history.forget_before((start + 1 + (end - start) / 20).min(end - 2));
            self.warn(format!("The oldest seconds were dropped, to keep within {} MiB.", MOST_BYTES >> 20));
        } else if self.history.bytes() > MOST_BYTES {
            self.history.keep_only(start..end);
            self.whole_until = end - 2;
            self.warn(format!(
                "Only the first {} s fit in {} MiB. For later ones, give --from.",
                end - 2 - start,
                MOST_BYTES >> 20
            ));
        }
    }
}

impl Past for Kept {
    fn extent(&self) -> Range<i64> {
        let Range { start, end } = self.history.extent();
        match self.kind {
            Kind::Files if self.whole_until > i64::MIN => start..self.whole_until,
            _ if self.ending.is_some() || self.kind == Kind::Files => start..end,
            _ => {
                start
                    ..self
                        .whole_until
                        .max(start + i64::from(self.is_eager && self.whole_until > i64::MIN))
                        .min(end)
            }
        }
    }

    fn seconds(&self, range: Range<i64>) -> Vec<(i64, u64)> {
        self.history.seconds(range).collect()
    }

    fn nearest(&self, second: i64, is_forward: bool) -> Option<i64> {
        let found = match is_forward {
            true => self.history.seconds(second..i64::MAX).next(),
            false => self.history.seconds(i64::MIN..second + 1).next_back(),
        };
        found.map(|(number, _)| number)
    }

    fn replay(&self, range: Range<i64>, take: &mut dyn FnMut(&Record)) {
        self.history.replay(range, take);
    }
}

#[cfg(test)]
mod tests {
    use waitscope_model::{Entity, Interval, Session, SessionId, State, Subject, Total, TotalKey};
    use waitscope_render::top::report;

    use super::*;

    #[test]
    fn the_last_15_minutes_are_kept_whole_and_no_more() {
        let mut kept = Kept::new(Filter::default(), Kind::Probes);
        let dimensions = vec![Dimension::Time, Dimension::Session, Dimension::State];
        kept.take(News::Records(vec![Source { dimensions, ..Source::default() }.into()])).unwrap();
        let mut sizes = Vec::new();
        for second in 0..3000 {
            let id = SessionId(second as u32);
            let key = TotalKey {
                subject: Subject { session: Some(id), ..Subject::default() },
                state: Some(State::OnCpu),
                ..TotalKey::default()
            };
            let interval = Interval::new(second * SECOND, (second + 1) * SECOND);
            let totals = vec![Record::Total(Total { interval, key, nanos: 1, count: None }); 300];
            let session =
                Entity::Session(Session { id, connection: id.0, pid: Some(id.0), ..Session::default() });
            kept.take(News::Records([vec![session.into()], totals].concat())).unwrap();
            kept.take(News::Forgotten(vec![waitscope_format::EntityRef::Session(id)])).unwrap();
            kept.take(News::Pause).unwrap();
            sizes.push(kept.history.bytes());
        }
        assert_eq!(kept.extent(), 2099..2999);
        let all = report(&kept, 0..2999, &kept.filter).unwrap();
        assert_eq!(all.db_time_s.0, 900 * 300);
        assert_eq!(
            all.sessions.iter().filter_map(|it| it.pid).collect::<Vec<_>>(),
            Vec::from_iter(2099..2999)
        );
        assert!(sizes[2999] < sizes[1000] * 101 / 100);
    }
}
