//! The table of processes that the probes have stopped, which another process can open by its id.

use libbpf_rs::{MapCore, MapFlags, MapHandle};

pub use super::types::hold as Hold;
use crate::{Error, error::Step, plain::Plain};

// SAFETY: the probe declares it with integers alone, each at its natural alignment.
unsafe impl Plain for Hold {}

pub struct Holds {
    map: MapHandle,
    pub id: u32,
}

impl Holds {
    pub fn open(id: u32) -> Result<Self, Error> {
        Ok(Self { map: MapHandle::from_map_id(id).step("open a map")?, id })
    }

    pub fn of(&self, pid: u32) -> Option<Hold> {
        Hold::take(&mut &self.map.lookup(&pid.to_ne_bytes(), MapFlags::ANY).ok()??[..])
    }

    pub fn forget(&self, pid: u32) {
        // It fails only if there is none.
        let _ = self.map.delete(&pid.to_ne_bytes());
    }

    pub fn clear(&self) {
        let keys: Vec<_> = self.map.keys().collect();
        keys.iter().for_each(|key| drop(self.map.delete(key)));
    }
}
