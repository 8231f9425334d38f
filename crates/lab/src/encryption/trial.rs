//! One run: bringing the table and the cache into the state that it needs, measuring it, and checking its answer.

use std::{collections::BTreeMap, time::Instant};

use waitscope_analysis::lab::{
    Run,
    encryption::{Cache, Scheme, Step, Trial, figure},
};

use super::dialect::{MEASURED, Statements, run_all};
use super::oracle::CPU_MICROSECONDS;
use crate::experiment::{Error, Measured, Session, Stage};

pub struct Runner<'a> {
    pub stage: &'a mut Stage,
    pub statements: Statements<'a>,
    /// For all that is not measured.
    pub helper: &'a mut Session,
}

fn number(text: Option<String>) -> Option<f64> {
    text?.trim().parse().ok()
}

impl Runner<'_> {
    pub fn run(&mut self, trial: Trial) -> Result<Measured, Error> {
        let Trial { scheme, step, cache } = trial;
        let mut session = self.stage.session()?;
        run_all(&mut session, &self.statements.dialect.settings())?;
        session.run(&self.statements.first_value(scheme))?;
        let (mut measured, answer) = match cache {
            Some(cache) => self.query(session, scheme, step, cache)?,
            None => self.change(session, scheme, step)?,
        };
        let expected = self.statements.data.answer(step) as f64;
        if answer != Some(expected) {
            return Err(Error::Cannot(format!(
                "with the scheme {}, the {} gave {}, and the data's answer is {expected}, so its time would mean \
                 nothing. Run the statements of --print-sql to see where they part",
                scheme.name(),
                step.name(),
                answer.map_or("no number".to_owned(), |answer| answer.to_string())
            )));
        }
        let figures = [(figure::ANSWER, expected), (figure::ROWS, self.statements.data.rows as f64)];
        measured.run.figures.extend(figures.map(|(name, value)| (name.to_owned(), value)));
        Ok(measured)
    }

    fn query(
        &mut self,
        mut session: Session,
        scheme: Scheme,
        step: Step,
        cache: Cache,
    ) -> Result<(Measured, Option<f64>), Error> {
        let Statements { dialect, .. } = self.statements;
        if cache == Cache::Cold {
            dialect.evict(self.stage, self.helper, scheme)?;
        } else {
            // The count reads the same blocks as any other scan, and far sooner.
            let is_scan = step == Step::Aggregate || step == Step::Range && scheme.is_column();
            session.run(&self.statements.query(
                scheme,
                if is_scan { Step::Count } else { step },
                "warming",
            ))?;
        }
        run_all(&mut session, &dialect.before_query(scheme, cache))?;
        let query = [self.statements.query(scheme, step, MEASURED)];
        self.measure(session, scheme, &query, MEASURED, true)
    }

    /// Whichever of the two steps is measured, the table ends as it began.
    fn change(
        &mut self,
        session: Session,
        scheme: Scheme,
        step: Step,
    ) -> Result<(Measured, Option<f64>), Error> {
        let (Statements { dialect, .. }, load) = (self.statements, self.statements.load(scheme));
        self.helper.run(&self.statements.empty(scheme))?;
        let (mut measured, _) = match dialect.write(scheme).filter(|_| step == Step::Write) {
            None => self.measure(session, scheme, &load, MEASURED, false)?,
            Some(writing) => {
                run_all(self.helper, &load)?;
                let words = if writing.in_background { "checkpoint" } else { "for export" };
                let mut written = self.measure(session, scheme, &writing.statements, words, true)?;
                let in_background = f64::from(u8::from(writing.in_background));
                written.0.run.figures.insert(figure::IN_BACKGROUND.to_owned(), in_background);
                written
            }
        };
        run_all(self.helper, &dialect.settle(scheme))?;
        let size = number(self.helper.value(&dialect.size(scheme))?);
        measured.run.figures.extend(size.map(|size| (figure::SIZE.to_owned(), size)));
        Ok((measured, number(self.helper.value(&self.statements.query(scheme, step, "loaded"))?)))
    }

    /// Also gives the last statement's value. `words` are in the text of these statements alone.
    fn measure(
        &mut self,
        session: Session,
        scheme: Scheme,
        statements: &[String],
        words: &str,
        counts_blocks: bool,
    ) -> Result<(Measured, Option<f64>), Error> {
        let (sessions, counters) = (&mut [session], self.statements.dialect.counters(scheme));
        let before = read(&mut sessions[0], counters.as_deref())?;
        let mut answer = None;
        let mut measured = self.stage.measure(sessions, Some(words), |sessions| {
            let start = Instant::now();
            for statement in statements {
                match statement.starts_with("SELECT") {
                    true => answer = number(sessions[0].value(statement)?),
                    false => sessions[0].run(statement)?,
                }
            }
            Ok(Run { operations: 1, response_s: start.elapsed().as_secs_f64(), ..Run::default() })
        })?;
        for (name, total) in read(&mut sessions[0], counters.as_deref())? {
            // A counter that has been reset meanwhile tells nothing.
            let Some(grown) = before.get(&name).map(|it| total - it).filter(|&it| it >= 0.0) else {
                continue;
            };
            if name == CPU_MICROSECONDS {
                measured.run.cpu_s = Some(grown / 1e6);
            } else if counts_blocks {
                measured.run.figures.insert(name, grown);
            }
        }
        Ok((measured, answer))
    }
}

fn read(session: &mut Session, counters: Option<&str>) -> Result<BTreeMap<String, f64>, Error> {
    let rows = counters.map(|query| session.rows(query)).transpose()?.unwrap_or_default();
    let counter = |row: Vec<Option<String>>| Some((row.first()?.clone()?, number(row.get(1)?.clone())?));
    Ok(rows.into_iter().filter_map(counter).collect())
}
