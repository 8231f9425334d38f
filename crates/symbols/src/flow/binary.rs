//! A module whose functions are to be probed.

use std::{
    cell::OnceCell,
    fs::File,
    ops::Range,
    os::{fd::AsRawFd, unix::fs::FileExt},
    path::{Path, PathBuf},
};

use super::{Body, Code, Doubt, Linkage, Naming, Outline, walk};
use crate::{DebugSearch, Error, Module, module::open_ordinary};

pub struct Binary {
    pub module: Module,
    file: File,
    linkage: OnceCell<Linkage>,
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

impl Binary {
    pub fn open(path: &Path, name: &str, search: &DebugSearch) -> Result<Self, Error> {
        const MACHINE_AT: u64 = 18;
        const X86_64: [u8; 2] = [62, 0];
        let (file, mut machine) = (open_ordinary(path).map_err(|error| Error(error.to_string()))?, [0; 2]);
        if file.read_exact_at(&mut machine, MACHINE_AT).is_err() || machine != X86_64 {
            return Err(Error("it is not for x86-64".to_owned()));
        }
        Ok(Self { module: Module::open(&path_of(&file), name, search)?, file, linkage: OnceCell::new() })
    }

    /// To the very file that was read, for as long as this lives.
    pub fn path(&self) -> PathBuf {
        path_of(&self.file)
    }

    pub fn linkage(&self) -> &Linkage {
        self.linkage.get_or_init(|| Linkage::read(&self.file).unwrap_or_default())
    }

    /// Of the function that starts there. It fails if not even the entry can be probed.
    pub fn outline(&self, start: u64) -> Result<Outline, Doubt> {
        walk::outline(self, self.body_at(start).filter(|it| it.extent.start == start).ok_or(Doubt::NoSize)?)
    }
}

impl Code for Binary {
    fn bytes(&self, address: u64, size: u64) -> Option<Vec<u8>> {
        self.module.bytes(address, size)
    }

    fn body_at(&self, address: u64) -> Option<Body> {
        let function = self.module.function_at(address)?;
        let naming = match function.symbol {
            Some(name) if name.split('.').skip(1).any(|ending| ending == "cold") => Naming::Cold,
            Some(_) => Naming::Named,
            None => Naming::Nameless,
        };
        Some(Body { extent: function.start..function.start.checked_add(function.size)?, naming })
    }

    fn slot_of_stub(&self, address: u64) -> Option<u64> {
        self.linkage().stubs.get(&address).map(|&(_, slot)| slot)
    }

    fn is_slot(&self, address: u64) -> bool {
        self.linkage().imports.contains_key(&address)
    }

    fn landing_pads(&self, start: u64) -> Vec<u64> {
        self.module.landing_pads(start).unwrap_or_default()
    }

    fn pointers_into(&self, extent: &Range<u64>) -> Vec<u64> {
        self.linkage().pointers_into(extent).to_vec()
    }
}
