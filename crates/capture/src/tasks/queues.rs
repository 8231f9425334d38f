//! Why traced tasks queued for a CPU.

use libbpf_rs::{MapCore, MapFlags};
use waitscope_model::Nanos;

use super::{
    layout::{Plain, types},
    sleeps::ProgramName,
};

#[derive(Clone, Debug, Default)]
pub struct Queues {
    /// Another task was running.
    pub contended: Nanos,
    /// How often a clock tick found each program running while a traced task queued. `None` is
    /// another traced task.
    pub rivals: Vec<(Option<ProgramName>, u64)>,
    /// The CPU was idle.
    pub waking: Nanos,
    pub throttled: Nanos,
    /// The latest task that a quota held back.
    pub throttled_pid: Option<u32>,
    /// The task had a CPU, and the scheduler did not count it as running: a hypervisor or interrupts did.
    pub taken: Nanos,
}

impl Queues {
    /// `before` holds each CPU's totals as of the last time.
    pub(super) fn take(
        cpu_states: &impl MapCore,
        rivals: &impl MapCore,
        before: &mut Vec<types::queue_totals>,
    ) -> Self {
        let mut queues = Self::default();
        let states = cpu_states.lookup_percpu(&0u32.to_ne_bytes(), MapFlags::ANY).ok().flatten();
        let states = states.unwrap_or_default();
        before.resize(states.len(), types::queue_totals::default());
        for (state, before) in states.iter().zip(before) {
            let Some(now) = types::queue_totals::take(&mut &state[..]) else { continue };
            queues.contended += now.contended_ns - before.contended_ns;
            queues.waking += now.waking_ns - before.waking_ns;
            queues.throttled += now.throttled_ns - before.throttled_ns;
            queues.taken += now.taken_ns - before.taken_ns;
            if now.throttled_ns > before.throttled_ns {
                queues.throttled_pid = Some(now.throttled_pid as u32);
            }
            *before = now;
        }
        let names: Vec<_> = rivals.keys().collect();
        let rival = |key: Vec<u8>| {
            let counts = rivals.lookup_percpu(&key, MapFlags::ANY).ok()??;
            rivals.delete(&key).ok()?;
            let name = ProgramName(key.try_into().ok()?);
            Some((
                (name.0[0] != 0).then_some(name),
                counts.into_iter().filter_map(|it| it.try_into().ok().map(u64::from_ne_bytes)).sum(),
            ))
        };
        queues.rivals = names.into_iter().filter_map(rival).collect();
        queues
    }
}
