//! Plans, from `STAT` lines.

use memchr::{memchr, memmem};
use waitscope_model::{PlanStep, QueryPlan};

use super::line::{field, number};
use crate::text::decoded;

const MOST_STEPS: usize = 5000;

/// Gathers the lines of one plan at a time, with no new memory for a plan that was seen before.
#[derive(Default)]
pub struct PlanLines {
    pub cursor: u64,
    /// Each with its id, and the end of its operation in `operations`.
    steps: Vec<(u64, usize, PlanStep)>,
    operations: Vec<u8>,
}

/// Reads `key=number` pairs in their order, and passes over any other words.
fn figures(mut text: &[u8], mut take: impl FnMut(&[u8], u64)) {
    while let Some(equals) = memchr(b'=', text) {
        let key = text[..equals].rsplit(|byte| !byte.is_ascii_lowercase()).next().unwrap_or_default();
        text = &text[equals + 1..];
        if let Some((value, rest)) = number(text) {
            take(key, value);
            text = rest;
        }
    }
}

impl PlanLines {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether the line starts another plan than the one being gathered.
    pub fn is_ended_by(&self, cursor: u64, line: &[u8]) -> bool {
        let id = line.strip_prefix(b" id=").and_then(number).map(|(id, _)| id).or_else(|| field(line, "id"));
        self.steps.last().is_some_and(|&(last, ..)| cursor != self.cursor || id <= Some(last))
    }

    pub fn add(&mut self, cursor: u64, line: &[u8]) {
        let Some(quote) = memchr(b'\'', line).filter(|_| self.steps.len() < MOST_STEPS) else { return };
        let text = &line[quote + 1..];
        let text = &text[..memchr::memrchr(b'\'', text).unwrap_or(text.len())];
        let (operation, statistics) = text.split_at(
            memchr::memrchr(b'(', text)
                .filter(|&at| memmem::find(&text[at..], b"cr=") == Some(1))
                .unwrap_or(text.len()),
        );
        let (mut step, mut id, mut parent) = (PlanStep::default(), 0, 0);
        figures(&line[..quote], |key, value| match key {
            b"id" => id = value,
            b"pid" => parent = value,
            b"cnt" => (step.rows, step.first_rows, step.most_rows) = (value, value, value),
            b"obj" => step.object = u32::try_from(value).ok().filter(|&object| object != 0),
            _ => {}
        });
        figures(statistics, |key, value| match key {
            b"cr" => step.blocks.get_or_insert_default()[0] = value,
            b"pr" | b"r" => step.blocks.get_or_insert_default()[1] = value,
            b"pw" | b"w" => step.blocks.get_or_insert_default()[2] = value,
            b"time" => step.nanos = Some(value.saturating_mul(1000)),
            b"str" => step.starts = Some(value),
            b"cost" => step.estimates.get_or_insert_default()[0] = value,
            b"size" => step.estimates.get_or_insert_default()[1] = value,
            b"card" => step.estimates.get_or_insert_default()[2] = value,
            _ => {}
        });
        step.depth =
            self.steps.iter().rfind(|(known, ..)| *known == parent).map_or(0, |(.., above)| above.depth + 1);
        self.operations.extend(operation.trim_ascii_end());
        self.steps.push((id, self.operations.len(), step));
        self.cursor = cursor;
    }

    /// The same for plans with the same steps.
    pub fn shape(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64_with_seed(&self.operations, self.steps.len() as u64)
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Adds it to `plan`, which has this shape or is empty.
    pub fn add_to(&self, plan: &mut QueryPlan) {
        plan.captures += 1;
        if !plan.steps.is_empty() {
            return plan.steps.iter_mut().zip(&self.steps).for_each(|(sum, (.., step))| sum.add(step));
        }
        let mut start = 0;
        for (_, end, step) in &self.steps {
            plan.steps.push(PlanStep { operation: decoded(&self.operations[start..*end]), ..step.clone() });
            start = *end;
        }
    }

    pub fn clear(&mut self) {
        self.steps.clear();
        self.operations.clear();
    }
}
