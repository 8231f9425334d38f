//! The tables of a comparison, described once for the terminal and the page.

use serde_json::{Value, json};
use waitscope_analysis::diff::{
    Basis, Case, Comparison, Diff, Piece, Presence, Ratio, StatementChange, Verdict, in_one_unit, percent,
    signed_seconds,
};
use waitscope_analysis::estimate::Estimate;

use crate::columns::{Column, Unit, column};
use crate::sheets::{Sheet, sheet};
use crate::text::findings::one_line;
use crate::units::{bytes, count, plural, seconds, share, shortened, three_digits};

const MOST_CHARACTERS_OF_SQL: usize = 400;
const LEAST_ROWS: usize = 12;

const fn figure(key: &'static str, title: &'static str, help: &'static str) -> Column {
    column(key, title, Unit::Figure, help)
}

const fn named(title: &'static str) -> Column {
    column("name", title, Unit::Text, "")
}

const A: Column = figure("a", "A", "Before");
const B: Column = figure("b", "B", "After");
const CHANGE: Column = figure("change", "Change", "B less A");
const MARK: Column = figure("mark", "", "* marks a change beyond the noise");
const INTERVAL: Column = figure("interval", "95% interval", "Of the change");
const MARGIN: Column = figure("margin", "Noise", "Half of the change's 95% interval");
const BAR: Column = column("share", "", Unit::Bar, "");
const ID: Column = column("id", "Id", Unit::Text, "It is what --statement takes");

const fn pieces_of(title: &'static str) -> [Column; 7] {
    [named(title), A, B, CHANGE, MARK, MARGIN, BAR]
}

const RATIOS: &[Column] = &[named("Figure"), A, B, CHANGE, MARK, INTERVAL];
const CASES: &[Column] = &[named("Case"), A, B, CHANGE, INTERVAL, figure("verdict", "Verdict", "")];
const ROWS: &[Column] = &pieces_of("Activity");
const FUNCTIONS: &[Column] = &pieces_of("Function");
const LAYERS: &[Column] = &pieces_of("Layer");
const FACTORS: &[Column] = &pieces_of("Factor");
const STATEMENTS: &[Column] = &pieces_of("Statement");
const WITHIN: &[Column] = &[
    named("Statement"),
    figure("a", "Each in A", "Its own DB time per execution"),
    figure("b", "In B", "Its own DB time per execution"),
    CHANGE,
    MARK,
    figure("blocks", "Blocks", "The change in blocks per execution"),
    figure("per_block", "Per block", "The change in time per block"),
    figure("rate", "Execs/s", "The change in executions a second"),
];
const ALONE: &[Column] = &[named("Statement"), ID, figure("presence", "", ""), A, B];
const DIFFERENCES: &[Column] =
    &[named("What"), column("a", "A", Unit::Text, "Before"), column("b", "B", Unit::Text, "After")];
const RUNS: &[Column] = &[named("Side"), column("runs", "Runs, in the order given", Unit::Text, "")];

fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        ..0.01 => format!("{value:.1e}"),
        ..1000.0 => three_digits(value),
        size => format!("{}{}", if value < 0.0 { "-" } else { "" }, count(size.round())),
    }
}

fn mark(is_different: Option<bool>) -> Option<&'static str> {
    is_different.filter(|&it| it).map(|_| "*")
}

fn relative(ratio: Option<Ratio>) -> Option<String> {
    ratio?.relative.map(|it| percent(it.value))
}

fn ratio_item(name: &str, ratio: Ratio, unit: fn(f64) -> String) -> Value {
    let (change, interval) = ratio.relative.map(in_one_unit).unzip();
    json!({
        "name": name, "a": unit(ratio.a), "b": unit(ratio.b), "change": change,
        "mark": mark(ratio.different), "interval": interval,
    })
}

fn capitalised(text: &str) -> String {
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

fn sql(statement: &StatementChange) -> String {
    shortened(&one_line(&statement.text), MOST_CHARACTERS_OF_SQL)
}

struct Tables<'a> {
    of: &'a Comparison,
    /// Starts each title.
    case: String,
    most: usize,
}

impl Tables<'_> {
    fn amount(&self, value: f64) -> String {
        if self.of.basis == Basis::Share { share(value) } else { seconds(value) }
    }

    fn title(&self, title: &str) -> String {
        if self.case.is_empty() { capitalised(title) } else { format!("{}: {title}", self.case) }
    }

    fn totals(&self) -> Option<Sheet> {
        let it = self.of;
        let is_lab = it.basis == Basis::Operation;
        let blocks = match it.basis {
            Basis::Execution => "Blocks per execution",
            Basis::Second => "Blocks a second",
            _ => "Blocks",
        };
        let is_news = |other: &Ratio| (other.a, other.b) != (it.time.a, it.time.b);
        let has_several = it.statements.iter().filter(|it| it.executions_per_s.is_some()).count() > 1;
        type Spelling = fn(f64) -> String;
        let lines: [(&str, _, Spelling); 6] = [
            (&capitalised(it.measure), Some(it.time).filter(|_| it.basis != Basis::Share), seconds),
            ("Same statements, in one mix", it.same_statements.filter(|_| has_several), seconds),
            (if is_lab { "Operations a second" } else { "Executions a second" }, it.executions_per_s, number),
            ("Average active sessions", it.average_active_sessions.filter(is_news), number),
            (blocks, it.blocks, number),
            ("DB time per block", it.per_block_s, seconds),
        ];
        let items = lines.into_iter().filter_map(|(name, ratio, unit)| Some(ratio_item(name, ratio?, unit)));
        sheet(self.title("in all"), RATIOS, items)
    }

    fn runs(&self) -> Option<Sheet> {
        let side = |(name, runs): (&str, &Vec<Option<f64>>)| {
            let values: Vec<_> =
                runs.iter().flatten().take(self.most.max(LEAST_ROWS)).map(|&it| seconds(it)).collect();
            json!({ "name": name, "runs": values.join("  ") + if values.len() < runs.len() { " …" } else { "" } })
        };
        let is_repeated = self.of.runs.iter().any(|runs| runs.len() > 1) && self.of.basis != Basis::Share;
        let sides = ["A", "B"].into_iter().zip(&self.of.runs).filter(|_| is_repeated);
        sheet(self.title(&format!("{} of each run", self.of.measure)), RUNS, sides.map(side))
    }

    /// Those that are left out make one line, so that the lines still sum to the change.
    fn pieces(&self, by: &str, columns: &'static [Column], all: &[Piece], most: usize) -> Option<Sheet> {
        let (shown, rest) = all.split_at(if all.len() > most + 1 { most } else { all.len() });
        let sum = |name: String, pieces: &[Piece]| Piece {
            name,
            class: None,
            a: pieces.iter().map(|it| it.a).sum(),
            b: pieces.iter().map(|it| it.b).sum(),
            change: Estimate::without_interval(pieces.iter().map(|it| it.change.value).sum()),
            different: None,
            remainder: false,
        };
        let rest = (!rest.is_empty()).then(|| sum(format!("{} more", count(rest.len() as f64)), rest));
        let largest = shown.iter().chain(&rest).map(|it| it.change.value.abs()).fold(0.0, f64::max);
        // Against the whole, so that noise is not drawn as large as a real change.
        let scale = largest.max(self.of.time.a.min(self.of.time.b) / 4.0);
        let item = |piece: &Piece, has_bar: bool| {
            let is_shared = all.iter().any(|other| other.name == piece.name && other.class != piece.class);
            let class =
                piece.class.as_ref().filter(|_| is_shared).map_or(String::new(), |it| format!(" ({it})"));
            let Estimate { value, high, .. } = piece.change;
            json!({
                "name": format!("{}{class}", piece.name),
                "a": piece.a.map(|it| self.amount(it)),
                "b": piece.b.map(|it| self.amount(it)),
                "change": if self.of.basis == Basis::Share { percent(value) } else { signed_seconds(value) },
                "mark": mark(piece.different),
                "margin": high.map(|high| format!("±{}", self.amount(high - value))),
                "share": (has_bar && scale > 0.0).then(|| value.abs() / scale),
                // The kinds of row that are drawn red and blue.
                "kind": if value > 0.0 { "lock" } else { "read" },
            })
        };
        let total = (all.len() > 1 && self.of.basis != Basis::Share)
            .then(|| item(&sum("Sum".to_owned(), all), false));
        let items = shown.iter().chain(&rest).map(|piece| item(piece, true)).chain(total);
        sheet(self.title(&format!("{}, by {by}", self.of.measure)), columns, items)
    }

    fn statements(&self) -> [Option<Sheet>; 3] {
        let all = &self.of.statements;
        let piece = |it: &StatementChange| {
            let StatementChange { a, b, different, remainder, .. } = *it;
            Some(Piece { name: sql(it), class: None, a, b, change: it.change?, different, remainder })
        };
        let pieces: Vec<_> = all.iter().filter_map(piece).collect();
        let within = all.iter().filter_map(|it| {
            let mut item = ratio_item(&sql(it), it.per_execution_s?, seconds);
            item["blocks"] = json!(relative(it.blocks_per_execution));
            item["per_block"] = json!(relative(it.per_block_s));
            item["rate"] = json!(relative(it.executions_per_s));
            Some(item)
        });
        let alone: Vec<_> = all.iter().filter(|it| it.presence != Presence::Both).collect();
        let alone_item = |it: &&StatementChange| {
            let [a, b] = [it.a, it.b].map(|side| side.filter(|&it| it != 0.0).map(seconds));
            let id = it.sql_id.as_ref().or(it.id.as_ref());
            json!({ "name": sql(it), "id": id, "presence": it.presence, "a": a, "b": b })
        };
        let title = match alone.len() > self.most {
            true => format!("The largest of {} on one side only", plural(alone.len(), "statement")),
            false => "Statements on one side only".to_owned(),
        };
        [
            self.pieces("statement", STATEMENTS, &pieces, self.most),
            sheet("What changed in each statement", WITHIN, within.take(self.most)),
            sheet(title, ALONE, alone.iter().take(self.most).map(alone_item)),
        ]
    }

    fn figures(&self) -> Option<Sheet> {
        let is_lab = self.of.basis == Basis::Operation;
        let items = self.of.figures.iter().take(self.most).map(|it| {
            let (name, unit): (_, fn(f64) -> String) = match it.name.strip_suffix("_s") {
                _ if !is_lab => return ratio_item(&it.name, it.ratio, number),
                Some(name) if name.ends_with("_per") => (format!("{name} second"), number),
                Some(name) => (name.to_owned(), seconds),
                None => (it.name.clone(), if it.name.ends_with("bytes") { bytes } else { number }),
            };
            ratio_item(&name.replace('_', " "), it.ratio, unit)
        });
        let whose = if is_lab { "the lab's own figures, for one repeat" } else { "the source's own figures" };
        sheet(self.title(whose), RATIOS, items)
    }

    fn all(&self) -> impl Iterator<Item = Sheet> + use<> {
        let (it, most_rows) = (self.of, self.most.max(LEAST_ROWS));
        let (row, columns) = if it.is_of_stacks { ("function", FUNCTIONS) } else { ("profile row", ROWS) };
        let first = [
            self.totals(),
            self.runs(),
            self.pieces(row, columns, &it.profile, most_rows),
            self.pieces("CPU layer", LAYERS, &it.layers, most_rows),
            self.pieces("what changed", FACTORS, &it.factors, most_rows),
        ];
        first.into_iter().chain(self.statements()).chain([self.figures()]).flatten()
    }
}

fn case_item(case: &Case) -> Value {
    let mut item = ratio_item(&case.name, case.comparison.time, seconds);
    item["verdict"] = match case.verdict {
        Verdict::NoMeasurableDifference => json!("in the noise"),
        other => json!(other),
    };
    item
}

/// Lists have at `most` so many lines. Of a lab's cases, those that `has_details` picks get tables of their own.
pub(super) fn all(diff: &Diff, most: usize, has_details: impl Fn(&Case) -> bool) -> Vec<Sheet> {
    let differences = diff.setting.differences.iter().map(|it| {
        let [a, b] = [&it.a, &it.b].map(|side| side.as_deref().unwrap_or("(none)"));
        json!({ "name": it.name, "a": a, "b": b })
    });
    let cases = diff.cases.iter().filter(|case| has_details(case)).take(most);
    let tables = (diff.whole.iter().map(|of| Tables { of, case: String::new(), most }))
        .chain(cases.map(|case| Tables { of: &case.comparison, case: case.name.clone(), most }));
    let first = [
        sheet("What differs between the sides", DIFFERENCES, differences),
        sheet("Time per operation, by case", CASES, diff.cases.iter().map(case_item)),
    ];
    first.into_iter().flatten().chain(tables.flat_map(|tables| tables.all())).collect()
}
