//! What the guard's probes tell.

use waitscope_model::{Nanos, probe::Field};

use super::types::{guard_limit, sighting, sighting_flag};
use crate::plain::Plain;

// SAFETY: the probe declares it with integers alone, each at its natural alignment.
unsafe impl Plain for sighting {}

pub enum News {
    /// This process has started the server's program.
    Birth(u32),
    Statement(Sighting),
}

/// A statement that passed the sieve.
pub struct Sighting {
    /// With the process, this names it.
    pub at: Nanos,
    pub pid: u32,
    pub gate: usize,
    /// Its process was sent the signal.
    pub is_held: bool,
    /// If it was taken, and was not known to be harmless.
    pub shape: Option<u64>,
    pub fields: Vec<Option<Vec<u8>>>,
    pub text: Vec<u8>,
}

impl News {
    pub(super) fn read(mut bytes: &[u8], fields: &[Field]) -> Option<Self> {
        let head = sighting::take(&mut bytes)?;
        let has = |flag: sighting_flag| u32::from(head.flags) & flag.0 != 0;
        if has(sighting_flag::IS_BIRTH) {
            return Some(Self::Birth(head.pid));
        }
        let value = |(at, field): (usize, &Field)| {
            let bytes = head
                .fields
                .chunks(guard_limit::FIELD_BYTES.0 as usize)
                .nth(at)?
                .iter()
                .take(field.size.into())
                .copied();
            (head.fields_read >> at & 1 == 1)
                .then(|| bytes.take_while(|&it| it != 0 || !field.text).collect())
        };
        Some(Self::Statement(Sighting {
            at: head.at,
            pid: head.pid,
            gate: head.gate.into(),
            is_held: has(sighting_flag::IS_HELD),
            shape: Some(head.shape).filter(|&shape| shape != 0),
            fields: fields.iter().enumerate().map(value).collect(),
            text: bytes.get(..head.length as usize)?.to_vec(),
        }))
    }
}
