//! One call's sleeps with their causes, in bounded memory however long the call is.

use waitscope_model::{Interval, LabelId, MILLISECOND, Nanos, StatementId};

use super::table::Steps;

const MOST_STRETCHES: usize = 48;
/// Further causes of a stretch are left unknown.
const MOST_CAUSES: usize = 24;

/// The statement, which may be nested, and the wait event.
pub type Subject = (Option<StatementId>, Option<LabelId>);

pub struct Caused {
    pub steps: Steps,
    pub nanos: Nanos,
    pub exact: bool,
}

/// Sleeps of one kind that lie close together.
pub struct Stretch {
    pub during: Interval,
    pub subject: Subject,
    pub causes: Vec<Caused>,
}

impl Stretch {
    fn add(&mut self, caused: Caused) {
        let has_room = self.causes.len() < MOST_CAUSES;
        match self.causes.iter_mut().find(|known| known.steps == caused.steps) {
            Some(known) => {
                (known.nanos, known.exact) = (known.nanos + caused.nanos, known.exact && caused.exact)
            }
            None if has_room => self.causes.push(caused),
            None => {}
        }
    }
}

#[derive(Default)]
pub struct Trace {
    pub stretches: Vec<Stretch>,
    /// The widest gap within a stretch.
    grain: Nanos,
}

impl Trace {
    pub fn add(&mut self, during: Interval, subject: Subject, steps: &Steps, nanos: Nanos, exact: bool) {
        self.merge(Stretch { during, subject, causes: vec![Caused { steps: steps.clone(), nanos, exact }] });
        while self.stretches.len() > MOST_STRETCHES {
            if self.grain > self.stretches.iter().fold(during, |all, it| all.hull(it.during)).duration() {
                // They all differ in kind.
                self.stretches.pop();
                break;
            }
            self.grain = (self.grain * 2).max(MILLISECOND / 4);
            std::mem::take(&mut self.stretches).into_iter().for_each(|stretch| self.merge(stretch));
        }
    }

    /// Sampled sleeps come after the others, so a new one may lie before some that are known.
    fn merge(&mut self, new: Stretch) {
        let is_near = |known: &&mut Stretch| {
            known.subject == new.subject
                && new.during.start <= known.during.end + self.grain
                && known.during.start <= new.during.end + self.grain
        };
        match self.stretches.iter_mut().rfind(is_near) {
            Some(known) => {
                known.during = known.during.hull(new.during);
                new.causes.into_iter().for_each(|caused| known.add(caused));
            }
            None => self.stretches.push(new),
        }
    }
}

#[cfg(test)]
mod tests {
    use waitscope_model::Step;

    use super::*;

    #[test]
    fn a_long_call_keeps_all_its_time_in_few_stretches() {
        let (mut trace, steps) = (Trace::default(), Steps::from([Step::Timer]));
        for index in 0..10_000 {
            let during = Interval::new(index * MILLISECOND, index * MILLISECOND + 100);
            trace.add(during, (None, Some(LabelId(index as u32 % 3))), &steps, 100, true);
        }
        assert!(trace.stretches.len() <= MOST_STRETCHES);
        assert_eq!(
            trace.stretches.iter().flat_map(|it| &it.causes).map(|it| it.nanos).sum::<Nanos>(),
            1_000_000
        );
    }
}
