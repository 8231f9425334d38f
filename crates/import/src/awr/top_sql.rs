//! The statements of a report, joined over its lists of top SQL.

use rustc_hash::FxHashMap;

use super::table::Document;

#[derive(Default)]
pub struct TopStatement {
    /// Its `sql_id`, or in Statspack its old hash value.
    pub id: String,
    pub text: String,
    pub is_cut: bool,
    figures: Figures,
}

/// Times are in seconds, and percentages of the elapsed time.
#[derive(Clone, Copy)]
pub enum Measure {
    Elapsed,
    Cpu,
    Io,
    Executions,
    Gets,
    Reads,
    CpuPercent,
    IoPercent,
    /// Of DB time, which only the list by elapsed time gives.
    Share,
}

/// By [`Measure`].
type Figures = [Option<f64>; 9];

const HEADERS: [&[&str]; 9] = [
    &["elap"],
    &["cputime", "cpu(s"],
    &["useri/otime", "iowait(s"],
    &["exec"],
    &["buffergets", "gets"],
    &["physicalreads", "reads"],
    &["%cpu"],
    &["%io"],
    &["%total"],
];

impl TopStatement {
    pub fn get(&self, measure: Measure) -> Option<f64> {
        self.figures[measure as usize]
    }

    /// Where its elapsed time overflowed the column.
    pub fn implied_elapsed(&self, db_time: f64) -> Option<f64> {
        let whole =
            |part, percent| Some(100.0 * self.get(part)? / self.get(percent).filter(|&it| it >= 10.0)?);
        let by_share = || Some(self.get(Measure::Share)? * db_time / 100.0);
        whole(Measure::Io, Measure::IoPercent).or(whole(Measure::Cpu, Measure::CpuPercent)).or_else(by_share)
    }
}

const ORDERS: [&str; 6] = ["Elapsed", "CPU", "User I/O", "Gets", "Reads", "Executions"];

pub fn of(document: &Document) -> Vec<TopStatement> {
    let (mut all, mut positions) = (Vec::<TopStatement>::new(), FxHashMap::default());
    let titles = ORDERS.map(|order| format!("SQL ordered by {order}"));
    for title in &titles {
        // One cursor may have a row in each container, or for each plan. Those of one list add up.
        let mut listed = FxHashMap::<usize, Figures>::default();
        for table in document.titled(title) {
            let id = table.column(|header| header.ends_with("sqlid") || header.ends_with("hashvalue"));
            let total = |starts: &[&str]| {
                table.column(|header| {
                    starts.iter().any(|start| header.starts_with(start)) && !header.contains("perexec")
                })
            };
            let mut columns = HEADERS.map(total);
            columns[Measure::Share as usize].take_if(|_| !title.ends_with("Elapsed"));
            for row in table.rows.iter().filter(|row| !row.text(id).is_empty()) {
                let position = *positions.entry(row.text(id)).or_insert(all.len());
                if position == all.len() {
                    let text = row.text(table.starting(&["sqltext"]));
                    let (id, text) =
                        (row.text(id).to_owned(), text.strip_suffix("...").unwrap_or(text).to_owned());
                    all.push(TopStatement { id, text, is_cut: row.is_cut, ..TopStatement::default() });
                }
                let figures = columns.map(|column| document.value(row, column));
                listed.entry(position).and_modify(|sums| add(sums, figures)).or_insert(figures);
            }
        }
        for (position, figures) in listed {
            let known = &mut all[position].figures;
            // A later list may hold only some of the rows that an earlier one added up.
            if known[0].zip(figures[0]).is_none_or(|(first, now)| (first - now).abs() <= 1.0) {
                known.iter_mut().zip(figures).for_each(|(field, value)| *field = field.or(value));
            }
        }
    }
    for table in document.titled("Complete List of SQL Text") {
        for row in &table.rows {
            if let Some(&position) = positions.get(row.text(Some(0))) {
                (all[position].text, all[position].is_cut) = (row.text(Some(1)).to_owned(), false);
            }
        }
    }
    all
}

/// The two percentages are of the first.
fn add(sums: &mut Figures, more: Figures) {
    let weights = sums[0].zip(more[0]).filter(|(a, b)| a + b > 0.0);
    for (at, (sum, more)) in sums.iter_mut().zip(more).enumerate() {
        *sum = sum.zip(more).and_then(|(a, b)| {
            if !(6..8).contains(&at) { Some(a + b) } else { weights.map(|(x, y)| (a * x + b * y) / (x + y)) }
        });
    }
}
