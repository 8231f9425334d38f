//! The headings and the rows of `perf report`.

use waitscope_model::Frame;

use super::graph::Graph;
use crate::stacks::frames::{Name, module_of};
use crate::stacks::output::Task;

/// Before a symbol: user, kernel, guest kernel, guest user, hypervisor.
const LEVELS: [&str; 5] = ["[.] ", "[k] ", "[g] ", "[u] ", "[H] "];
pub const INLINED: &str = " (inlined)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Children,
    Own,
    Samples,
    OtherFigure,
    Command,
    PidAndCommand,
    Object,
    Symbol,
    OtherText,
}

/// From a line such as `# Overhead  Command  Shared Object  Symbol`.
pub fn columns(line: &str) -> Option<Vec<Column>> {
    let line = line.trim_start_matches([' ', '#']).replace("Shared Object", "Object");
    let column = |title| match title {
        "Children" => Column::Children,
        "Self" | "Overhead" => Column::Own,
        "Samples" => Column::Samples,
        "Period" | "sys" | "usr" | "guest" | "Latency" => Column::OtherFigure,
        "Command" => Column::Command,
        "Pid:Command" => Column::PidAndCommand,
        "Object" => Column::Object,
        "Symbol" => Column::Symbol,
        _ => Column::OtherText,
    };
    let columns: Vec<_> = line.split_whitespace().map(column).collect();
    let is_known = |it: &Column| *it != Column::OtherText;
    let starts_well = matches!(columns[..], [Column::Own, _, ..] | [Column::Children, Column::Own, _, ..]);
    (starts_well && columns[1..].iter().any(is_known)).then_some(columns)
}

/// As a fraction.
pub fn percentage(word: &str) -> Option<f64> {
    let number = word.strip_suffix('%').filter(|it| it.starts_with(|digit: char| digit.is_ascii_digit()))?;
    number.replace(',', ".").parse::<f64>().ok().filter(|it| it.is_finite()).map(|it| it / 100.0)
}

fn level_at(text: &str) -> Option<usize> {
    LEVELS.iter().filter_map(|level| text.find(level)).min()
}

/// For rows that were pasted without their heading.
fn guess_columns(line: &str) -> Option<Vec<Column>> {
    let words: Vec<_> = line[..level_at(line)?].split_whitespace().collect();
    let shares = words.iter().take_while(|word| percentage(word).is_some()).count();
    let has_count = words.get(shares).is_some_and(|word| word.parse::<u64>().is_ok());
    let texts = words.len() - shares - usize::from(has_count);
    let present = [
        (shares == 2, Column::Children),
        (true, Column::Own),
        (has_count, Column::Samples),
        (texts > 1, Column::Command),
        (texts > 0, Column::Object),
        (true, Column::Symbol),
    ];
    (1..=2).contains(&shares).then(|| present.into_iter().filter(|it| it.0).map(|it| it.1).collect())
}

#[derive(Default)]
pub struct Entry {
    pub own: f64,
    pub children: Option<f64>,
    pub samples: Option<u64>,
    pub task: Task,
    pub module: Option<String>,
    pub symbol: Option<String>,
    pub graph: Graph,
}

/// A cell for each of `columns`, even if a paste has lost the gaps between them.
fn cells<'a>(text: &'a str, columns: &[Column]) -> Option<Vec<&'a str>> {
    let cells: Vec<_> = text.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
    let symbol = columns.iter().position(|&it| it == Column::Symbol);
    let is_aligned = |at: usize| cells.get(at).is_some_and(|cell| level_at(cell) == Some(0));
    if symbol.map_or(cells.len() == columns.len(), is_aligned) {
        return Some(cells);
    }
    let (before, last) = text.split_at(if symbol.is_some() { level_at(text)? } else { text.len() });
    // Only the first may hold spaces, which is where the command is.
    let mut cells: Vec<_> =
        before.trim().rsplitn(symbol.unwrap_or(columns.len()), ' ').map(str::trim).collect();
    cells.reverse();
    cells.extend(symbol.and_then(|_| last.split("  ").next()));
    (cells.len() == symbol.map_or(columns.len(), |at| at + 1)).then_some(cells)
}

impl Entry {
    pub fn of(line: &str, columns: Option<&[Column]>) -> Option<Self> {
        // The interactive report marks the rows that open.
        let mut rest = line.trim().trim_start_matches(['+', '-']).trim_start();
        percentage(rest.split(' ').next()?)?;
        let columns = columns.map(<[_]>::to_vec).or_else(|| guess_columns(rest))?;
        let is_figure = |it: &Column| {
            matches!(it, Column::Children | Column::Own | Column::Samples | Column::OtherFigure)
        };
        let (figures, texts) = columns.split_at(columns.iter().take_while(|it| is_figure(it)).count());
        let mut entry = Self::default();
        for column in figures {
            let (word, after) = rest.split_once(' ')?;
            rest = after.trim_start();
            match column {
                Column::Children => entry.children = Some(percentage(word)?),
                Column::Own => entry.own = percentage(word)?,
                Column::Samples => entry.samples = Some(word.parse().ok()?),
                _ => {}
            }
        }
        let mut is_in_kernel = false;
        for (column, cell) in texts.iter().zip(cells(rest, texts)?) {
            match column {
                Column::Command => entry.task.command = Some(cell.to_owned()),
                Column::PidAndCommand => {
                    let (pid, command) = cell.split_once(':')?;
                    entry.task =
                        Task { command: Some(command.to_owned()), process: None, thread: pid.parse().ok() };
                }
                Column::Object => entry.module = module_of(cell).map(str::to_owned),
                Column::Symbol => {
                    is_in_kernel = cell.starts_with(LEVELS[1]);
                    entry.symbol =
                        Some(cell.get(LEVELS[0].len()..)?.trim().trim_end_matches(INLINED).to_owned());
                }
                _ => {}
            }
        }
        entry.module = is_in_kernel.then(|| Frame::KERNEL.to_owned()).or(entry.module);
        Some(entry)
    }

    /// `None` for a row of a whole command.
    pub fn name(&self) -> Option<Name> {
        let function = self.symbol.as_deref().or(self.module.as_ref().map(|_| Frame::UNKNOWN))?;
        Some(Name::new(function, self.module.as_deref()))
    }

    /// The share that its graph divides.
    pub fn whole(&self) -> f64 {
        self.children.filter(|_| self.symbol.is_some()).unwrap_or(self.own)
    }
}
