//! The call graph under a row, as it is drawn. What its figures and its direction mean is decided later.

use waitscope_model::Frame;

use super::table::percentage;

/// Bounds the recursion over it.
const DEEPEST: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A lone first branch has no figure.
    All,
    Share(f64),
    Count(f64),
}

/// A run of frames without a fork.
pub struct Branch {
    pub value: Value,
    pub frames: Vec<String>,
    /// Positions in the graph.
    pub branches: Vec<usize>,
}

impl Branch {
    pub fn is_hidden(&self) -> bool {
        self.frames.first().is_some_and(|name| name == Frame::HIDDEN)
    }
}

#[derive(Default)]
pub struct Graph {
    pub all: Vec<Branch>,
    pub first: Vec<usize>,
    /// A space follows the dashes, as it did while perf's default was callee order, before Linux 4.4.
    pub is_old: bool,
    /// Runs of spaces were made one, so that the depth of a branch is unknown.
    pub has_lost_shape: bool,
    /// The way to the latest branch, each with the column that it begins in.
    open: Vec<(usize, usize)>,
}

fn value(word: &str) -> Option<Value> {
    percentage(word).map(Value::Share).or_else(|| Some(Value::Count(word.parse::<u64>().ok()? as f64)))
}

impl Graph {
    /// Gives whether the line belongs to a graph.
    pub fn take(&mut self, line: &str) -> bool {
        let text = line.trim_start_matches([' ', '|']).trim_end();
        let (column, undashed) =
            (line.len() - line.trim_start_matches([' ', '|']).len(), text.trim_start_matches('-'));
        self.has_lost_shape |= line[..column].contains("| |");
        if undashed.is_empty() {
            return true;
        }
        if undashed.len() < text.len() {
            let figured = undashed
                .split_once('-')
                .and_then(|(word, name)| Some((value(word)?, name.trim_start_matches('-'))));
            let (value, name) = figured.unwrap_or((Value::All, undashed));
            self.is_old |= name.starts_with(' ');
            self.has_lost_shape |= column < 3 && value == Value::All;
            // With every indentation gone, a last branch has no bar before it.
            self.add(column.max(2), value, vec![name.trim().to_owned()]);
            return true;
        }
        // `-g flat` has a figure above its frames, and `-g folded` one before them.
        let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
        match (value(first), self.open.last()) {
            (Some(value @ Value::Share(_)), _) if rest.is_empty() => self.add(column, value, Vec::new()),
            (Some(value), _)
                if column == 0 && !rest.is_empty() && (rest.contains(';') || !rest.contains(' ')) =>
            {
                self.add(0, value, rest.split(';').map(str::to_owned).collect());
            }
            (_, Some(&(start, latest))) if column > start => self.all[latest].frames.push(text.to_owned()),
            (_, Some(&(start, _))) if !text.contains(' ') && (column > 0 || start <= 2) => {
                self.has_lost_shape = true
            }
            _ => return false,
        }
        true
    }

    fn add(&mut self, column: usize, value: Value, frames: Vec<String>) {
        self.open.truncate(self.open.partition_point(|&(start, _)| start < column));
        let position = self.all.len();
        self.all.push(Branch { value, frames, branches: Vec::new() });
        match self.open.last() {
            // It stays hidden.
            Some(_) if self.open.len() >= DEEPEST => {}
            Some(&(_, parent)) => self.all[parent].branches.push(position),
            None => self.first.push(position),
        }
        self.open.push((column, position));
    }

    pub fn branches<'a>(&'a self, positions: &'a [usize]) -> impl Iterator<Item = &'a Branch> {
        positions.iter().map(|&at| &self.all[at])
    }

    /// The frames at which its ways end.
    pub fn tips(&self) -> impl Iterator<Item = &str> {
        let ends = self.all.iter().filter(|branch| branch.branches.is_empty());
        ends.filter_map(|branch| Some(&branch.frames.last()?[..]))
    }

    pub fn roots(&self) -> impl Iterator<Item = &str> {
        self.branches(&self.first).filter_map(|branch| Some(&branch.frames.first()?[..]))
    }
}
