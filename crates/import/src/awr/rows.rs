//! Puts the words of a text table's line into its columns.

use std::ops::Range;

use super::{
    figures::{Locale, is_figure, is_overflow},
    table::Table,
};

/// The words of a line, each with its place in characters.
pub fn words(line: &str) -> Vec<(Range<usize>, &str)> {
    let mut at = 0;
    let placed = line.split(' ').map(|word| {
        let place = at..at + word.chars().count();
        at = place.end + 1;
        (place, word)
    });
    placed.filter(|(_, word)| !word.is_empty()).collect()
}

/// Each word goes to the column that holds its middle, or is nearest to it.
pub fn sliced(line: &str, columns: &[Range<usize>]) -> Vec<String> {
    let mut cells = vec![String::new(); columns.len()];
    for (place, word) in words(line) {
        let cell = &mut cells[column_at(&place, columns)];
        cell.extend((!cell.is_empty()).then_some(' '));
        cell.push_str(word);
    }
    cells
}

fn column_at(place: &Range<usize>, columns: &[Range<usize>]) -> usize {
    columns.partition_point(|column| column.end * 2 < place.start + place.end).min(columns.len() - 1)
}

/// Whether its figures still stand under their headers.
pub fn is_aligned(line: &str, columns: &[Range<usize>]) -> bool {
    let words = words(line);
    let fits = |(position, (place, word)): (usize, &(Range<usize>, &str))| {
        let at = column_at(place, columns);
        let goes_on = words
            .get(position + 1)
            .is_some_and(|(next, _)| next.start == place.end + 1 && column_at(next, columns) == at);
        !is_figure(word)
            || goes_on
            || place.end.abs_diff(columns[at].end) <= 1
            || at == 0 && words[0].0.start == columns[0].start && position > 0
    };
    let figures_are_placed =
        words.iter().any(|(place, word)| is_figure(word) && column_at(place, columns) > 0);
    line.contains("  ") && figures_are_placed && words.iter().enumerate().all(fits)
}

/// For a line that lost its spaces, where a blank cell leaves no trace. `None` if it is no row, or
/// there is no telling which cells are blank.
pub fn in_order(line: &str, table: &Table, locale: Locale) -> Option<Vec<String>> {
    let mut words: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        match words.last_mut() {
            Some(last) if word == "s" && is_figure(last) => last.push('s'),
            _ => words.push(word.to_owned()),
        }
    }
    let width = table.headers.len();
    if table.starting(&["sqlid", "hashvalue"]) == Some(width - 1) {
        if let Some(at) =
            table.starting(&["perexec"]).filter(|&at| words.len() + 1 == width && at < words.len())
        {
            words.insert(at, String::new());
        }
        return (words.len() == width && words[..width - 1].iter().all(|it| it.is_empty() || is_figure(it)))
            .then_some(words);
    }
    let last = words.iter().rposition(|word| is_figure(word))?;
    let first = words[..last].iter().rposition(|word| !is_figure(word)).map_or(0, |at| at + 1);
    let (name, after) = (words[..first].join(" "), words[last + 1..].join(" "));
    let mut cells: Vec<_> =
        (first > 0).then_some(name).into_iter().chain(words[first..=last].iter().cloned()).collect();
    let class = table.starting(&["class"]);
    let missing = (width - usize::from(class.is_some())).checked_sub(cells.len())?;
    let [time, share, timeouts] = ["time(s)", "%dbtime", "%timeouts"].map(|header| table.starting(&[header]));
    match (&cells[..], &table.headers[0][..]) {
        ([name, seconds, percent], "event") if name.contains("CPU") => {
            let placed = |at| {
                [(Some(0), name), (time, seconds), (share, percent)].into_iter().find(|it| it.0 == Some(at))
            };
            cells = (0..width).map(|at| placed(at).map_or(String::new(), |it| it.1.clone())).collect();
        }
        (_, "statisticname") => {}
        _ if missing == 0 => {}
        ([_, waits, figures @ ..], "event") if timeouts.is_some() && missing <= 2 => {
            // The reading in which the waits and their mean give the total is the right one.
            let error = |at: usize| {
                if is_overflow(figures.get(at)?) {
                    return Some(0.0);
                }
                let [waits, total, mean] =
                    [waits, figures.get(at)?, figures.get(at + 1)?].map(|cell| locale.read(cell));
                let (product, total) = (
                    waits?.value * mean?.seconds_or_milliseconds(),
                    total.filter(|it| !it.is_time && it.step >= 1.0)?.value,
                );
                Some((product - total).abs() / total.max(1.0))
            };
            if missing == 2 || error(0).is_some_and(|without| error(1).is_none_or(|with| without < with)) {
                cells.insert(2, String::new());
            }
        }
        _ => return None,
    }
    cells.resize(width, String::new());
    match class {
        Some(at) => cells[at] = after,
        None if !after.is_empty() => return None,
        None => {}
    }
    Some(cells)
}
