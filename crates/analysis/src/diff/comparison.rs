//! The figures of two sides, and the pieces of the change between them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::noise::{Method, Pair, Piece, Ratio};
use super::runs::{Kind, Run};
use super::statements::{self, StatementChange};
use super::tally::{Tally, UNKNOWN, known};

/// What time is divided by, so that sides of different lengths compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Execution,
    /// Of a lab.
    Operation,
    /// The source counts no executions, so this is the load, and says nothing of speed.
    Second,
    /// Neither executions nor a period of the whole instance are known, as in a piece of a trace.
    Run,
    /// Of stacks without times. Its figures are fractions, not seconds.
    Share,
}

impl Basis {
    fn of(runs: &[&Run]) -> Self {
        let has_periods = runs.iter().all(|run| run.whole.duration > 0.0 && !run.is_trace);
        match runs[0].kind {
            Kind::Lab(_) => Self::Operation,
            _ if runs.iter().all(|run| run.whole.all.executions > 0.0) => Self::Execution,
            _ if has_periods => Self::Second,
            Kind::Stacks => Self::Share,
            Kind::DbTime => Self::Run,
        }
    }

    pub(super) fn divisor(self, tally: &Tally) -> f64 {
        match self {
            Self::Execution | Self::Operation => tally.all.executions,
            Self::Second => tally.duration,
            Self::Run => tally.runs,
            Self::Share => tally.all.seconds,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub basis: Basis,
    /// What `time` is, in words.
    pub measure: &'static str,
    pub method: Method,
    /// How many runs, boots or batches of A and of B the intervals come from.
    pub units: [usize; 2],
    /// Seconds for each unit of the basis. Each list of pieces sums to its change.
    pub time: Ratio,
    /// The same for each run of A and of B.
    pub runs: [Vec<Option<f64>>; 2],
    /// Time per execution of the statements that both sides ran, in one mix for both.
    pub same_statements: Option<Ratio>,
    /// The same with all other time added, that of new statements too.
    pub same_mix: Option<Ratio>,
    pub executions_per_s: Option<Ratio>,
    pub average_active_sessions: Option<Ratio>,
    /// For each unit of the basis.
    pub blocks: Option<Ratio>,
    pub per_block_s: Option<Ratio>,
    /// For another tool's stacks, functions by their own time.
    pub profile: Vec<Piece>,
    pub layers: Vec<Piece>,
    pub factors: Vec<Piece>,
    pub statements: Vec<StatementChange>,
    pub figures: Vec<Figure>,
    #[serde(skip)]
    pub is_of_stacks: bool,
}

/// One of the source's own, as a mean over its runs.
#[derive(Clone, Debug, Serialize)]
pub struct Figure {
    pub name: String,
    #[serde(flatten)]
    pub ratio: Ratio,
}

impl Comparison {
    /// It is one of so many `cases`, which share the risk of a false verdict.
    pub(super) fn of(a: &[&Run], b: &[&Run], cases: usize) -> Self {
        let runs = [a, b].concat();
        let (basis, is_of_stacks) = (Basis::of(&runs), runs[0].kind == Kind::Stacks);
        let pair = Pair::new(a, b, basis != Basis::Run);
        let alone = pair.family(cases);
        let per_unit = |tally: &Tally| tally.all.seconds / basis.divisor(tally);
        let time = alone.ratio(per_unit).unwrap_or(Ratio { a: 0.0, b: 0.0, relative: None, different: None });
        let split = Splitter { pair: &pair, basis, time, cases };
        let has_rows = runs.iter().all(|run| !run.whole.rows.is_empty() || run.whole.all.seconds == 0.0);
        let profile = split.by(
            |tally| &tally.rows,
            Clone::clone,
            if is_of_stacks { "Other functions" } else { "Outside DB time" },
        );
        let layers =
            split.by(|tally| &tally.layers, |name| (name.clone(), None), "Waits, queueing and the rest");
        let has_layers = runs.iter().all(|run| run.has_layers) && layers.iter().any(|piece| !piece.remainder);
        let is_counted = matches!(basis, Basis::Execution | Basis::Operation);
        let has_blocks = runs.iter().all(|run| run.whole.all.blocks > 0.0);
        let of_statements = statements::compare(&split, a, b);
        Self {
            basis,
            measure: match basis {
                Basis::Execution => "DB time per execution",
                Basis::Operation => "time per operation",
                Basis::Second if is_of_stacks => "CPU time a second",
                Basis::Second => "DB time a second",
                Basis::Run => "DB time",
                Basis::Share => "share of the samples",
            },
            method: pair.method,
            units: [pair.a.units, pair.b.units],
            time,
            runs: [a, b].map(|side| side.iter().map(|run| known(per_unit(&run.whole))).collect()),
            same_statements: of_statements.same_statements,
            same_mix: of_statements.same_mix,
            executions_per_s: alone.ratio(|it| it.all.executions / it.duration).filter(|_| is_counted),
            average_active_sessions: (alone.ratio(|it| it.all.seconds / it.duration))
                .filter(|_| matches!(basis, Basis::Execution | Basis::Second) && !is_of_stacks),
            blocks: alone.ratio(|it| it.all.blocks / basis.divisor(it)).filter(|_| has_blocks),
            per_block_s: alone.ratio(|it| it.all.per_block()).filter(|_| has_blocks),
            profile: if has_rows { profile } else { Vec::new() },
            layers: if has_layers { layers } else { Vec::new() },
            factors: of_statements.factors,
            statements: of_statements.list,
            figures: figures(&pair, cases),
            is_of_stacks,
        }
    }

    pub fn change(&self) -> f64 {
        self.time.b - self.time.a
    }
}

pub(super) struct Splitter<'a> {
    pub pair: &'a Pair,
    pub basis: Basis,
    pub time: Ratio,
    pub cases: usize,
}

impl Splitter<'_> {
    fn by<K: Ord>(
        &self,
        list: impl Fn(&Tally) -> &BTreeMap<K, f64>,
        name: impl Fn(&K) -> (String, Option<String>),
        rest: &str,
    ) -> Vec<Piece> {
        let Self { pair, basis, time, cases } = self;
        let keys: BTreeSet<_> = list(&pair.a.whole).keys().chain(list(&pair.b.whole).keys()).collect();
        let family = pair.family(keys.len() * cases);
        let piece = |key: &K| {
            let (name, class) = name(key);
            let seconds = |tally: &Tally| list(tally).get(key).unwrap_or(&0.0) / basis.divisor(tally);
            Piece { class, ..family.piece(&name, time, seconds) }
        };
        let left =
            |tally: &Tally| (tally.all.seconds - list(tally).values().sum::<f64>()) / basis.divisor(tally);
        let rest = Piece { remainder: true, ..family.piece(rest, time, left) };
        let mut pieces: Vec<_> = keys.into_iter().map(piece).chain([rest]).collect();
        pieces.retain(|piece| self.is_anything(piece));
        pieces.sort_by(|x, y| y.change.value.abs().total_cmp(&x.change.value.abs()));
        pieces
    }

    /// Whether it is more than what rounding leaves over.
    pub fn is_anything(&self, piece: &Piece) -> bool {
        let least = 1e-12 * self.time.a.max(self.time.b);
        [piece.a, piece.b, Some(piece.change.value)].iter().flatten().any(|value| value.abs() > least)
    }
}

fn figures(pair: &Pair, cases: usize) -> Vec<Figure> {
    let family = pair.family(pair.a.whole.figures.len() * cases);
    let figure = |name: &String| {
        let ratio =
            family.ratio(|tally| tally.figures.get(name).map_or(UNKNOWN, |(sum, runs)| sum / runs))?;
        (ratio.a != 0.0 || ratio.b != 0.0).then(|| Figure { name: name.clone(), ratio })
    };
    let mut figures: Vec<_> = pair.a.whole.figures.keys().filter_map(figure).collect();
    let size = |figure: &Figure| (figure.ratio.b / figure.ratio.a).abs().ln().abs();
    figures.sort_by(|x, y| size(y).total_cmp(&size(x)));
    figures
}
