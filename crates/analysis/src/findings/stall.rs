//! A device that stood still, which its average hides.

use waitscope_model::{MILLISECOND, Step};

use super::{
    Facts,
    group::{Group, time},
};
use crate::{Row, Seconds};

const SHORTEST: i128 = 250 * MILLISECOND as i128;
/// A stall is this many times the mean wait.
const FACTOR: i128 = 20;

pub(super) const NEXT: &str = "Find what stopped the device then: the kernel's log, a frozen or failing-over volume, or another user of it.";

/// Such as `where one wait took 3.05 s, 2.10 s after the start`, if a slow call shows such a wait for `place`.
pub(super) fn of(group: &Group, place: &Step, mean: Seconds, facts: &Facts) -> Option<String> {
    let device = facts.name(place);
    // A row with several waits shows only their mean, which the longest of them is at least.
    let each = |row: &Row| {
        let blocked = row.parts.iter().flat_map(|state| &state.parts).find(|part| part.name == device)?;
        group
            .0
            .iter()
            .any(|slice| slice.row.name == row.name)
            .then(|| Seconds(blocked.seconds.0 / i128::from(row.count.unwrap_or(0).max(1))))
    };
    let waits = facts
        .report
        .slow_calls
        .iter()
        .flat_map(|call| call.profile.iter().filter_map(move |row| Some((each(row)?, call))));
    let waits: Vec<_> = waits.filter(|(length, _)| length.0 >= SHORTEST).collect();
    // A hiccup of a device that is slow all along is not the news.
    let is_much = waits.iter().map(|(length, _)| length.0).sum::<i128>() * 3
        >= group.time_where(|slice| slice.head().is_none()).0;
    let &(length, call) = waits.iter().max_by_key(|(length, _)| length).filter(|_| is_much)?;
    if call.unfinished && length.0 >= 4 * SHORTEST {
        return Some(format!("where a wait had not ended after {}", time(length)));
    }
    (length.0 >= FACTOR * mean.0).then(|| {
        format!(
            "where one wait took {}, in a call that began {} after the start",
            time(length),
            time(call.offset_s)
        )
    })
}
