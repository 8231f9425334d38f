//! What a blocker is doing and how to end it, as `pg_stat_activity` and `pg_prepared_xacts` would say.

use std::{cell::OnceCell, collections::HashMap};

use waitscope_model::{Nanos, probe::Plan};
use waitscope_symbols::Reference;

use super::{MOST_STEPS, Members, table::Proc};
use crate::{
    Blocker, Image,
    postgres::{activity, versions::Version},
};

const MOST_ENTRIES: usize = 20_000;

pub struct Holders<'a> {
    image: &'a Image,
    version: &'a Version,
    plan: &'a Plan,
    now: u64,
    described: HashMap<u64, Option<Blocker>>,
    /// By pid.
    statuses: OnceCell<HashMap<u32, Members>>,
    /// The addresses of prepared transactions, by id.
    prepared: OnceCell<HashMap<u32, u64>>,
}

impl<'a> Holders<'a> {
    pub fn new(image: &'a Image, version: &'a Version, plan: &'a Plan) -> Self {
        Self {
            image,
            version,
            plan,
            now: activity::now(),
            described: HashMap::new(),
            statuses: OnceCell::new(),
            prepared: OnceCell::new(),
        }
    }

    pub fn age(&self, stamp: u64) -> Option<Nanos> {
        activity::age(self.now, stamp)
    }

    pub fn statement_age(&self, status: u64) -> Option<Nanos> {
        self.age(self.image.memory.u64(status.wrapping_add(self.plan.status.statement_stamp.into()))?)
    }

    /// Takes the address of a `PGPROC`.
    pub fn describe(&mut self, address: u64) -> Option<Blocker> {
        if !self.described.contains_key(&address) {
            let blocker =
                Proc::read(&self.image.memory, address, self.version).and_then(|proc| match proc.pid {
                    0 => self.prepared(&proc),
                    pid => Some(self.session(pid)),
                });
            self.described.insert(address, blocker);
        }
        self.described[&address].clone()
    }

    /// The array has no exported name. Of the variables that `pgstat_beinit` uses, it is the one whose
    /// entries point to texts that lie side by side.
    fn read_statuses(&self) -> Option<HashMap<u32, Members>> {
        let (memory, block) = (&self.image.memory, &self.plan.status);
        let count = (self.image.u32("MaxBackends")? as usize).min(MOST_ENTRIES);
        let size = self.version.status_size;
        let is_array = |first: &u64| {
            let text_of = |index: usize| {
                memory.u64(first.wrapping_add((index * size + usize::from(block.text)) as u64))
            };
            text_of(0)
                .zip(text_of(1))
                .is_some_and(|(a, b)| b.wrapping_sub(a) == u64::from(block.text_capacity))
        };
        let variables = self.image.references("pgstat_beinit").into_iter().map(Reference::address);
        let first = variables.filter_map(|variable| memory.pointer(variable)).find(is_array)?;
        let entries = memory.bytes(first, count * size)?;
        let entries = entries.chunks(size).map(|bytes| Members(bytes.to_vec()));
        Some(entries.map(|entry| (entry.u32(block.pid.into()), entry)).collect())
    }

    fn session(&self, pid: u32) -> Blocker {
        let mut blocker = Blocker { pid: Some(pid), ..Blocker::default() };
        let block = &self.plan.status;
        let statuses = self.statuses.get_or_init(|| self.read_statuses().unwrap_or_default());
        // Other processes, such as a standby's replay, cannot be ended by SQL.
        let Some(status) = statuses.get(&pid) else { return blocker };
        blocker.command = Some(format!("SELECT pg_terminate_backend({pid});"));
        let state = 1 << (status.u32(block.state.into()) % 32);
        if state & (block.blind_states | block.starting_states) != 0 {
            return blocker;
        }
        let name = match (state & block.transaction_states, state & block.idle_states) {
            (0, 0) => "active",
            (0, _) => "idle",
            _ => "idle in transaction",
        };
        let (text, is_cut) = activity::text(&self.image.memory, status.u64(block.text.into()), block).unzip();
        Blocker {
            state: Some(name.to_owned()),
            state_age: self.age(status.u64(block.call_stamp.into())),
            transaction_age: self.age(status.u64(block.transaction_stamp.into())),
            text_is_cut: is_cut == Some(true),
            text,
            ..blocker
        }
    }

    /// `TwoPhaseState` has no exported name either, so every variable that may be it is read.
    fn read_prepared(&self) -> Option<HashMap<u32, u64>> {
        const XID: u64 = 40;
        let memory = &self.image.memory;
        let most = (self.image.u32("max_prepared_xacts")? as usize).min(MOST_ENTRIES);
        let entries = |variable: Reference| {
            let state = Members(memory.bytes(memory.pointer(variable.address())?, 16 + 8 * most)?);
            let count = Some(state.u32(8) as usize).filter(|&count| count <= most)?;
            Some((0..count).map(move |index| state.u64(16 + 8 * index)))
        };
        let all = self.image.references("TwoPhaseShmemInit").into_iter().filter_map(entries).flatten();
        let mut by_id = HashMap::new();
        for address in all.take(MOST_STEPS) {
            if let Some(id @ 1..) = memory.u32(address.wrapping_add(XID)) {
                by_id.entry(id).or_insert(address);
            }
        }
        Some(by_id)
    }

    /// An entry is believed if it has the transaction's id.
    fn prepared(&self, proc: &Proc) -> Option<Blocker> {
        const PREPARED_AT: u64 = 16;
        const NAME: u64 = 55;
        const NAME_BYTES: usize = 200;
        let memory = &self.image.memory;
        let entry = self.prepared.get_or_init(|| self.read_prepared().unwrap_or_default()).get(&proc.xid)?;
        let name = memory.text(entry.wrapping_add(NAME), NAME_BYTES)?;
        let prepared_at = memory.u64(entry.wrapping_add(PREPARED_AT))?;
        let name = String::from_utf8_lossy(&name).into_owned();
        Some(Blocker {
            state: Some("prepared".to_owned()),
            state_age: self.age(prepared_at),
            command: Some(format!("ROLLBACK PREPARED {};", literal(&name))),
            prepared: Some(name),
            ..Blocker::default()
        })
    }
}

/// Means the same whatever `standard_conforming_strings` is, and holds nothing that a terminal acts on.
fn literal(text: &str) -> String {
    let is_plain = |letter: char| letter != '\\' && (letter == ' ' || letter.is_ascii_graphic());
    let text = text.replace('\'', "''");
    if text.chars().all(is_plain) {
        return format!("'{text}'");
    }
    let spell =
        |letter: char| if is_plain(letter) { letter.into() } else { format!("\\U{:08x}", u32::from(letter)) };
    format!("E'{}'", text.chars().map(spell).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_its_literal() {
        assert_eq!(literal("it's; DROP"), "'it''s; DROP'");
        assert_eq!(literal("\\'\n"), r"E'\U0000005c''\U0000000a'");
    }
}
