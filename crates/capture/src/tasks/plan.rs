//! Writing a plan in the probes' own form.

use std::ops::Range;

use waitscope_model::probe::{Field, Plan};

use super::layout::{IDENTITY_FIELDS, types};
use types::limit;

/// Copying this many more bytes is cheaper than another read.
const WIDEST_GAP: u64 = 96;

/// How much of a status block's text is read, with its NUL.
pub(super) fn text_capacity(plan: &Plan) -> usize {
    plan.status.text_capacity.min(limit::TEXT_BYTES.0) as usize
}

pub(super) fn encode(plan: &Plan, encoded: &mut types::plan) {
    assert!(plan.identity.len() <= IDENTITY_FIELDS && u32::from(plan.status.size) <= limit::STATUS_BYTES.0);
    let status = &plan.status;
    *encoded = types::plan::default();
    encoded.wait_pointer = plan.wait_pointer;
    encoded.client_wait = plan.client_wait;
    encoded.lock_class = plan.lock_class.into();
    encoded.lock_word = plan.lock_word;
    (encoded.lock_stamp_pointer, encoded.lock_stamp_at) = (plan.lock_stamp.0, plan.lock_stamp.1.into());
    if let Some(nesting) = plan.nesting {
        encoded.nest_top = nesting.top;
        encoded.nest_function = nesting.statement_function;
        encoded.cursor_pointer = nesting.cursor;
        encoded.cursor_text_at = nesting.cursor_text.into();
    }
    if let Some(reply) = plan.reply {
        (encoded.reply_pointer, encoded.reply_length) = (reply.pointer, reply.length);
    }
    encoded.client_descriptor = plan.client_descriptor;
    encoded.own_pid = plan.own_pid;
    encoded.role = plan.role;
    encoded.long_text_pointer = plan.long_text_pointer;
    encoded.status_pointer = status.pointer;
    encoded.status_size = status.size;
    encoded.version_at = status.version;
    encoded.pid_at = status.pid;
    encoded.state_at = status.state;
    encoded.statement_stamp_at = status.statement_stamp;
    encoded.call_stamp_at = status.call_stamp;
    encoded.transaction_stamp_at = status.transaction_stamp;
    encoded.engine_id_at = status.engine_id;
    encoded.application_at = status.application;
    encoded.text_at = status.text;
    encoded.text_capacity = text_capacity(plan) as u32;
    encoded.idle_states = status.idle_states;
    encoded.transaction_states = status.transaction_states;
    encoded.starting_states = status.starting_states;
    encoded.blind_states = status.blind_states;
    encoded.marks = plan.marks.as_ref().map(crate::marks::encode).unwrap_or_default();
    for (slot, field) in encoded.fields.iter_mut().zip(&plan.identity) {
        *slot = encode_field(field);
    }

    let extent = |address: u64, size: u32| address..address.saturating_add(size.into());
    let mut wanted: Vec<_> = plan.counters.iter().map(|&counter| extent(counter, 8)).collect();
    if let Some(request) = plan.request {
        let head = extent(request.bytes, limit::REQUEST_HEAD_BYTES.0);
        wanted.extend([extent(request.consumed, 4), extent(request.received, 4), head]);
    }
    let windows = windows(wanted);
    encoded.windows[..windows.len()].copy_from_slice(&windows);
    let copy_of = |address: u64| {
        let window = windows.iter().rfind(|window| window.address <= address).expect("a window holds it");
        (u64::from(window.at) + (address - window.address)) as u16
    };
    encoded.counters_at = plan.counters.map(copy_of);
    if let Some(request) = plan.request {
        encoded.request_bytes = request.bytes;
        encoded.request_head_at = copy_of(request.bytes);
        encoded.request_consumed_at = copy_of(request.consumed);
        encoded.request_received_at = copy_of(request.received);
        encoded.text_message = request.text_message;
    }
}

fn encode_field(field: &Field) -> types::field {
    let mut hops = [0; limit::HOPS.0 as usize];
    hops[..field.hops.len()].copy_from_slice(&field.hops);
    let hop_count = field.hops.len() as u16;
    types::field { address: field.address, hops, hop_count, size: field.size, is_text: field.text.into() }
}

/// The fewest reads that cover `wanted`, by address.
fn windows(mut wanted: Vec<Range<u64>>) -> Vec<types::window> {
    wanted.sort_by_key(|range| range.start);
    wanted.dedup_by(|next, merged| {
        let near = next.start <= merged.end.saturating_add(WIDEST_GAP);
        if near {
            merged.end = merged.end.max(next.end);
        }
        near
    });
    let mut used = 0;
    let place = |range: Range<u64>| {
        let window = types::window { address: range.start, at: used, size: (range.end - range.start) as u32 };
        used += window.size.next_multiple_of(8);
        window
    };
    wanted.into_iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_share_a_read() {
        let windows = windows(vec![5000..5004, 1040..1048, 1000..1008, 5036..5164]);
        let found: Vec<_> = windows.iter().map(|window| (window.address, window.size, window.at)).collect();
        assert_eq!(found, [(1000, 48, 0), (5000, 164, 48)]);
    }
}
