//! Summing samples of active sessions in the groups that were asked for.

use std::{cmp::Reverse, collections::BTreeMap, rc::Rc};

use waitscope_analysis::{
    RowKind, Seconds,
    snap::{Attribute, Group, Grouping, Samples},
};
use waitscope_model::{Nanos, Statement, Work};

use crate::{presence::Presence, statements::id_of};

/// Of one grouping. Later ones are summed as one.
const MOST_GROUPS: usize = 20_000;
const OTHERS: &str = "(others)";

/// A session that was seen at work.
pub struct Active<'a> {
    pub session: &'a Presence,
    pub work: Work,
    pub statement: Option<Rc<Statement>>,
}

struct Tally {
    by: Vec<Attribute>,
    work: Work,
    groups: BTreeMap<Vec<Option<String>>, Group>,
}

pub struct Sampled {
    looks: u64,
    /// The time that the looks stand for.
    covered: Nanos,
    db_time: Nanos,
    tallies: Vec<Tally>,
}

impl Active<'_> {
    fn value(&self, attribute: Attribute) -> Option<String> {
        let wait = self.session.wait.as_ref();
        match attribute {
            Attribute::Wait => Some(wait.map_or("CPU", |wait| &wait.name).to_owned()),
            Attribute::Class => Some(wait.map_or("CPU", |wait| &wait.class).to_owned()),
            Attribute::Statement => self.statement.as_deref().map(id_of),
            _ => self.session.attributes.get(&attribute).cloned(),
        }
    }

    fn group(&self, by: &[Attribute], values: &[Option<String>]) -> Group {
        let known = by.iter().zip(values).filter_map(|(attribute, value)| Some((*attribute, value.clone()?)));
        let mut group = Group {
            attributes: known.collect(),
            statement_id: None,
            kind: None,
            samples: 0,
            seconds: Seconds(0),
            active_sessions: 0.0,
            share: 0.0,
        };
        if values.is_empty() {
            group.attributes.insert(by[0], OTHERS.to_owned());
            return group;
        }
        if let Some(statement) = self.statement.as_ref().filter(|_| by.contains(&Attribute::Statement)) {
            group.statement_id = group.attributes.insert(Attribute::Statement, statement.text.clone());
        }
        if by.iter().any(|it| matches!(it, Attribute::Wait | Attribute::Class)) {
            group.kind = Some(self.session.wait.as_ref().map_or(RowKind::Cpu, |wait| wait.kind.into()));
        }
        group
    }
}

impl Sampled {
    /// Background processes are grouped apart, by their role and the first grouping.
    pub fn new(groupings: &[Vec<Attribute>]) -> Self {
        let with_role = |by: &Vec<Attribute>| {
            let others = by.iter().copied().filter(|it| *it != Attribute::Role);
            ([Attribute::Role].into_iter().chain(others).collect(), Work::Background)
        };
        let all = groupings.iter().map(|by| (by.clone(), Work::Call)).chain(groupings.first().map(with_role));
        let tallies = all.map(|(by, work)| Tally { by, work, groups: BTreeMap::new() }).collect();
        Self { looks: 0, covered: 0, db_time: 0, tallies }
    }

    /// One look, which stands for `nanos`.
    pub fn add(&mut self, actives: &[Active], nanos: Nanos) {
        self.looks += 1;
        self.covered += nanos;
        for active in actives {
            self.db_time += if active.work == Work::Call { nanos } else { 0 };
            for Tally { by, groups, .. } in self.tallies.iter_mut().filter(|it| it.work == active.work) {
                let mut values: Vec<_> = by.iter().map(|attribute| active.value(*attribute)).collect();
                if groups.len() >= MOST_GROUPS && !groups.contains_key(&values) {
                    values.clear();
                }
                let group = groups.entry(values).or_insert_with_key(|values| active.group(by, values));
                group.samples += 1;
                group.seconds.0 += i128::from(nanos);
            }
        }
    }

    pub fn finish(self) -> Option<Samples> {
        let covered = Seconds(self.covered.into());
        let grouping = |Tally { by, work, groups }| {
            let mut groups: Vec<_> = groups.into_values().collect();
            let whole = groups.iter().map(|group| group.seconds).sum();
            for group in &mut groups {
                group.active_sessions = group.seconds.share_of(covered).unwrap_or(0.0);
                group.share = group.seconds.share_of(whole).unwrap_or(0.0);
            }
            groups.sort_by_key(|group| Reverse(group.seconds));
            Grouping { by, background: work == Work::Background, groups }
        };
        let db_time_s = Seconds(self.db_time.into());
        Some(Samples {
            count: self.looks,
            db_time_s,
            average_active_sessions: db_time_s.share_of(covered)?,
            groupings: self.tallies.into_iter().map(grouping).collect(),
        })
    }
}
