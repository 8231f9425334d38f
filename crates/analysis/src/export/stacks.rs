//! A report's DB time as stacks: the statement, the row, and its parts down to the cause.

use crate::units::shortened;
use crate::{Part, Report, Row, Seconds};

const CHARACTERS_OF_TEXT: usize = 200;

/// Its frames, outermost first, and its weight.
pub type WeightedStack = (Vec<String>, i128);

fn descend(way: &[String], name: &str, time: Seconds, parts: &[Part], all: &mut Vec<WeightedStack>) {
    let way = [way, &[name.to_owned()]].concat();
    parts.iter().for_each(|part| descend(&way, &part.name, part.seconds, &part.parts, all));
    if parts.is_empty() && time.0 != 0 {
        all.push((way, time.0));
    }
}

/// In nanoseconds. They sum to DB time.
pub fn db_time_stacks(report: &Report) -> Vec<WeightedStack> {
    let mut all = Vec::new();
    let mut add = |way: &[String], rows: &[Row]| {
        rows.iter().for_each(|row| descend(way, &row.name, row.seconds, &row.parts, &mut all));
    };
    if report.statements_sum_to_db_time {
        for statement in &report.statements {
            add(&[shortened(&statement.text, CHARACTERS_OF_TEXT)], &statement.profile);
        }
    } else {
        add(&[], &report.profile);
    }
    all
}
