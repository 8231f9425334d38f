//! What differs between versions, as Luca Canali, Frits Hoogland, Christoph Lutz and Tanel Poder published
//! it. A version whose registers nobody published has no entry.

use waitscope_model::probe::{Register, Slot};

/// How a probe gets from a wait's mark to the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Slot(Slot),
    /// The caller leaves an address this far past the session in r13, at a wait's end and maybe its beginning.
    R13 {
        past: i64,
        at_beginning: bool,
    },
}

pub struct Version {
    /// Of `kskthbwt`. That of `kskthewt` is always rsi.
    pub event_register: Register,
    r13_past_session: Option<i64>,
    thread_local_slots: &'static [i64],
    /// Whether the arguments of `kcbgtcr` and `kcbgcur` are known, and those of the steps of a read.
    pub knows_gets: bool,
    pub knows_reads: bool,
}

impl Version {
    pub fn of(number: &str) -> Option<Self> {
        let older = |past, knows_reads| Self {
            event_register: Register::Rdx,
            r13_past_session: Some(past),
            thread_local_slots: &[],
            knows_gets: true,
            knows_reads,
        };
        let newer = |thread_local_slots, knows_gets| Self {
            event_register: Register::Rsi,
            r13_past_session: None,
            thread_local_slots,
            knows_gets,
            knows_reads: false,
        };
        match number.split('.').map(str::parse::<u32>).map_while(Result::ok).collect::<Vec<_>>()[..] {
            [11, 2, ..] => Some(older(7912, true)),
            [12, 1, ..] => Some(older(3928, true)),
            [12, 2, ..] => Some(older(4672, false)),
            [19, ..] => Some(newer(&[-0xff78], true)),
            [23, update, ..] if update < 26 => Some(newer(&[-0xf350, -0xf410], false)),
            _ => None,
        }
    }

    /// The best first: a slot serves also between marks. `own_slot` is the one that a symbol gives.
    pub fn ways(&self, own_slot: Option<Slot>) -> Vec<Way> {
        let slots =
            own_slot.into_iter().chain(self.thread_local_slots.iter().copied().map(Slot::ThreadLocal));
        let by_r13 = |past| [true, false].map(|at_beginning| Way::R13 { past, at_beginning });
        let mut ways: Vec<_> =
            slots.map(Way::Slot).chain(self.r13_past_session.into_iter().flat_map(by_r13)).collect();
        ways.dedup();
        ways
    }
}
