//! The change by statement.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::comparison::{Basis, Splitter};
use super::factors::Split;
use super::noise::{Family, Piece, Ratio};
use super::runs::{Run, Wording};
use super::tally::{Tally, Work};
use crate::statements::statement_id;

/// Statements that hold less of both sides' time say too little of them.
const LEAST_SHARED: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Presence {
    Both,
    New,
    Vanished,
    /// Some report does not list it, so its change is unknown, and lies in the remainder.
    Unlisted,
}

#[derive(Clone, Debug, Serialize)]
pub struct StatementChange {
    /// `None` for the remainder.
    pub id: Option<String>,
    pub sql_id: Option<String>,
    pub text: String,
    pub presence: Presence,
    /// It stands for time outside any known statement.
    pub placeholder: bool,
    pub remainder: bool,
    pub a: Option<f64>,
    pub b: Option<f64>,
    pub change: Option<crate::estimate::Estimate>,
    pub different: Option<bool>,
    pub executions_per_s: Option<Ratio>,
    /// Without the statements that ran within it.
    pub per_execution_s: Option<Ratio>,
    pub blocks_per_execution: Option<Ratio>,
    pub per_block_s: Option<Ratio>,
    pub split: Option<Split>,
}

impl From<Piece> for StatementChange {
    fn from(Piece { name, a, b, change, different, remainder, .. }: Piece) -> Self {
        Self {
            id: None,
            sql_id: None,
            text: name,
            presence: Presence::Both,
            placeholder: false,
            remainder,
            a,
            b,
            change: Some(change),
            different,
            executions_per_s: None,
            per_execution_s: None,
            blocks_per_execution: None,
            per_block_s: None,
            split: None,
        }
    }
}

#[derive(Default)]
pub(super) struct Statements {
    pub list: Vec<StatementChange>,
    pub factors: Vec<Piece>,
    pub same_statements: Option<Ratio>,
    pub same_mix: Option<Ratio>,
}

pub(super) struct Matcher<'a> {
    pub split: &'a Splitter<'a>,
    sides: [&'a [&'a Run]; 2],
    wordings: BTreeMap<u64, &'a Wording>,
    /// Those that a run which lists only some leaves out.
    unlisted: BTreeSet<u64>,
}

pub(super) fn compare(split: &Splitter, a: &[&Run], b: &[&Run]) -> Statements {
    let runs = || a.iter().chain(b);
    if runs().any(|run| run.whole.statements.is_empty() && run.whole.all.seconds != 0.0) {
        return Statements::default();
    }
    let wordings: BTreeMap<_, _> = runs().flat_map(|run| &run.wordings).map(|(&id, it)| (id, it)).collect();
    let unlisted =
        wordings.keys().copied().filter(|&id| !a.iter().chain(b).all(|run| lists(run, id))).collect();
    let matcher = Matcher { split, sides: [a, b], wordings, unlisted };
    let mut statements = Statements { list: matcher.list(), ..Statements::default() };
    if split.basis == Basis::Execution {
        let (pair, family) = (split.pair, split.pair.family(1));
        let shared = matcher.shared(&pair.a.whole, &pair.b.whole).1;
        statements.factors = matcher.factors();
        if [&pair.a, &pair.b]
            .iter()
            .zip(shared)
            .any(|(side, it)| it.seconds > LEAST_SHARED * side.whole.all.seconds)
        {
            statements.same_statements = family.ratio_of_both(|a, b| matcher.in_one_mix(a, b, false));
            statements.same_mix = family.ratio_of_both(|a, b| matcher.in_one_mix(a, b, true));
        }
    }
    statements
}

fn lists(run: &Run, id: u64) -> bool {
    !run.lists_some || run.whole.statements.contains_key(&id)
}

impl Matcher<'_> {
    fn list(&self) -> Vec<StatementChange> {
        let Splitter { pair, basis, time, .. } = self.split;
        let family = pair.family(self.wordings.len());
        let is_there =
            |id: &u64| [&pair.a, &pair.b].iter().any(|side| !side.whole.statement(*id).is_nothing());
        let ids: Vec<_> = self.wordings.keys().copied().filter(is_there).collect();
        let left = |tally: &Tally| {
            let listed =
                ids.iter().filter(|id| !self.unlisted.contains(id)).map(|&id| tally.statement(id).seconds);
            (tally.all.seconds - listed.sum::<f64>()) / basis.divisor(tally)
        };
        let name = if self.lists_some() { "(the rest of DB time)" } else { "(no statement)" };
        let rest = Some(Piece { remainder: true, ..family.piece(name, time, left) });
        let rest = rest.filter(|rest| self.split.is_anything(rest)).map(StatementChange::from);
        let mut list: Vec<_> = ids.iter().map(|&id| self.statement(family, id)).chain(rest).collect();
        let size = |it: &StatementChange| it.change.map(|it| it.value).or(it.b).or(it.a).unwrap_or(0.0).abs();
        list.sort_by(|x, y| size(y).total_cmp(&size(x)));
        list
    }

    pub fn lists_some(&self) -> bool {
        self.sides.concat().iter().any(|run| run.lists_some)
    }

    fn statement(&self, family: Family, id: u64) -> StatementChange {
        let (Splitter { pair, basis, time, .. }, wording) = (self.split, self.wordings[&id]);
        let piece =
            family.piece(&wording.text, time, |tally| tally.statement(id).seconds / basis.divisor(tally));
        let named = StatementChange {
            id: Some(statement_id(id)),
            sql_id: wording.sql_id.clone(),
            placeholder: wording.is_placeholder,
            ..piece.into()
        };
        if self.unlisted.contains(&id) {
            let [in_a, in_b] = self.sides.map(|runs| runs.iter().all(|run| lists(run, id)));
            let (a, b) = (named.a.filter(|_| in_a), named.b.filter(|_| in_b));
            return StatementChange {
                presence: Presence::Unlisted,
                a,
                b,
                change: None,
                different: None,
                ..named
            };
        }
        let [a, b] = [&pair.a, &pair.b].map(|side| side.whole.statement(id));
        let ratio = |figure: fn(Work) -> f64| family.ratio(|tally| figure(tally.statement(id)));
        StatementChange {
            presence: self.presence(id, a, b),
            executions_per_s: (family.ratio(|tally| tally.statement(id).executions / tally.duration))
                .filter(|it| it.a > 0.0 || it.b > 0.0),
            per_execution_s: ratio(Work::per_execution),
            blocks_per_execution: ratio(Work::blocks_per_execution),
            per_block_s: ratio(Work::per_block),
            split: Split::of(a, b, [&pair.a, &pair.b].map(|side| basis.divisor(&side.whole))),
            ..named
        }
    }

    pub fn presence(&self, id: u64, a: Work, b: Work) -> Presence {
        match (a.is_nothing(), b.is_nothing()) {
            _ if self.unlisted.contains(&id) => Presence::Unlisted,
            _ if self.wordings.get(&id).is_some_and(|it| it.is_placeholder) => Presence::Both,
            (true, false) => Presence::New,
            (false, true) => Presence::Vanished,
            _ => Presence::Both,
        }
    }
}
