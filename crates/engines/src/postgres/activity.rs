//! What one process is running, as `pg_stat_activity` would say.

use std::time::{SystemTime, UNIX_EPOCH};

use waitscope_host::{Memory, Process};
use waitscope_model::{
    Nanos,
    probe::{Plan, StatusBlock},
};

use crate::Activity;

/// More than the probes take of any statement. It is copied for each of thousands of waiters.
const LONGEST_TEXT: usize = 16 << 10;

/// PostgreSQL counts microseconds from the year 2000.
pub fn now() -> u64 {
    const EPOCH_MICROSECONDS: u64 = 946_684_800_000_000;
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    (since_1970.as_micros() as u64).saturating_sub(EPOCH_MICROSECONDS)
}

pub fn age(now: u64, stamp: u64) -> Option<Nanos> {
    (stamp != 0).then(|| now.saturating_sub(stamp).saturating_mul(1000))
}

/// With whether it is cut.
pub fn text(memory: &Memory, address: u64, block: &StatusBlock) -> Option<(Vec<u8>, bool)> {
    let capacity = (block.text_capacity as usize).min(LONGEST_TEXT);
    let text = memory.text(address, capacity).filter(|text| !text.is_empty())?;
    let is_cut = text.len() + 1 == capacity;
    Some((text, is_cut))
}

pub fn read(process: &Process, plan: &Plan) -> Option<Activity> {
    let (memory, block) = (process.memory().ok()?, &plan.status);
    let status = memory.pointer(block.pointer)?;
    let member = |offset: u16| status.wrapping_add(offset.into());
    let version = memory.u32(member(block.version)).filter(|version| version % 2 == 0)?;
    let state = 1 << (memory.u32(member(block.state))? % 32);
    let (text, text_is_cut) = text(&memory, memory.pointer(member(block.text))?, block)?;
    let [began, changed] =
        [block.statement_stamp, block.call_stamp].map(|at| age(now(), memory.u64(member(at))?));
    let wait = memory.pointer(plan.wait_pointer).and_then(|word| memory.u32(word)).unwrap_or(0);
    let ended = changed.filter(|_| state & block.idle_states != 0);
    let is_sound = memory.u32(member(block.version))? == version
        && state & (block.blind_states | block.starting_states) == 0;
    is_sound.then_some(Activity { text, text_is_cut, age: began?, ended, wait })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_cut_whatever_room_the_server_claims() {
        let memory = waitscope_host::Host::local().process(std::process::id()).memory().unwrap();
        let endless = vec![b'x'; 1 << 20];
        let block = StatusBlock { text_capacity: u32::MAX, ..StatusBlock::default() };
        let (read, is_cut) = text(&memory, endless.as_ptr().expose_provenance() as u64, &block).unwrap();
        assert_eq!((read.len(), is_cut), (16_383, true));
    }
}
