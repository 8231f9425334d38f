//! Plans, from `STAT` lines.

use memchr::memchr;
use waitscope_model::{PlanStep, QueryPlan};

use super::line::{after, field};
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

/// The number of `key=` at the start of `text`, which it moves on. Failing that, anywhere in `whole`.
#[inline(always)]
fn next(text: &mut &[u8], key: &str, whole: &[u8]) -> Option<u64> {
    let Some((value, rest)) = after(text, key.as_bytes()) else {
        return field(whole, key.trim_matches([' ', '(', '=']));
    };
    *text = rest;
    Some(value)
}

/// What a step's operation has in parentheses after it. 9i names some figures differently.
fn read_statistics(whole: &[u8], step: &mut PlanStep) {
    let text = &mut &whole[..];
    let Some(query) = next(text, "(cr=", whole) else { return };
    let disk = next(text, " pr=", whole).or_else(|| field(whole, "r"));
    let written = next(text, " pw=", whole).or_else(|| field(whole, "w"));
    step.blocks = Some([query, disk.unwrap_or(0), written.unwrap_or(0)]);
    step.starts = if text.starts_with(b" time=") { None } else { next(text, " str=", whole) };
    step.nanos = next(text, " time=", whole).map(|microseconds| microseconds.saturating_mul(1000));
    *text = text.strip_prefix(b" us").unwrap_or(text);
    if *text != b")" {
        step.estimates = (|| {
            Some([next(text, " cost=", whole)?, next(text, " size=", whole)?, next(text, " card=", whole)?])
        })();
    }
}

impl PlanLines {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Whether the line starts another plan than the one being gathered.
    pub fn is_ended_by(&self, cursor: u64, line: &[u8]) -> bool {
        let id = next(&mut &line[..], " id=", line);
        self.steps.last().is_some_and(|&(last, ..)| cursor != self.cursor || id <= Some(last))
    }

    pub fn add(&mut self, cursor: u64, line: &[u8]) {
        let Some(quote) = memchr(b'\'', line).filter(|_| self.steps.len() < MOST_STEPS) else { return };
        let text = &line[quote + 1..];
        let text = &text[..memchr::memrchr(b'\'', text).unwrap_or(text.len())];
        let (operation, statistics) = text.split_at(
            memchr::memrchr(b'(', text).filter(|&at| text[at..].starts_with(b"(cr=")).unwrap_or(text.len()),
        );
        let (whole, text) = (&line[..quote], &mut &line[..quote]);
        let (id, rows) = (next(text, " id=", whole).unwrap_or(0), next(text, " cnt=", whole).unwrap_or(0));
        let (parent, _) = (next(text, " pid=", whole).unwrap_or(0), next(text, " pos=", whole));
        let object = next(text, " obj=", whole).and_then(|it| u32::try_from(it).ok()).filter(|&it| it != 0);
        let mut step = PlanStep { rows, first_rows: rows, most_rows: rows, object, ..PlanStep::default() };
        read_statistics(statistics, &mut step);
        step.depth =
            self.steps.iter().rfind(|(known, ..)| *known == parent).map_or(0, |(.., above)| above.depth + 1);
        self.operations.extend(operation.strip_suffix(b" ").unwrap_or(operation));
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
